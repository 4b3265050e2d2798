import bpy

from shotwright_stage.steering import Steering, steer

from .action.pieces import objects_and_handles
from .people.character import cast_of


def steering_of(scene: bpy.types.Scene) -> Steering:
    chosen = scene.shotwright
    return steer(chosen.camera_control, bool(cast_of(scene)), any(objects_and_handles(scene)), chosen.follow_tracks)
