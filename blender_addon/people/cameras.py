"""Cameras that come from characters: one that follows, and the one that filmed a performance."""

import dataclasses

import bpy
import numpy as np

from shotwright_stage.blender_camera import lens_of, to_blender_matrix
from shotwright_stage.conform import Size
from shotwright_stage.motions.recording import SolvedCamera
from shotwright_stage.rotations import continuous, to_quaternions

from ..curves import Channel, new_action, play
from .character import FOLLOW

_AIMING = {"TRACK_TO", "DAMPED_TRACK", "LOCKED_TRACK"}


def follow(camera: bpy.types.Object, character: bpy.types.Object, first_frame: int, offsets: np.ndarray) -> None:
    """An Empty's keyed location is added to the camera's, so the camera's own keys and constraints stay as they are."""
    stop_following(camera)
    guide = bpy.data.objects.new(f"{character.name} Follow", None)
    guide.empty_display_size = 0.1
    character.users_collection[0].objects.link(guide)
    play(guide.animation_data_create(), new_action(guide.name, first_frame, [Channel("location", "Follow", offsets)]))
    constraint = camera.constraints.new("COPY_LOCATION")
    constraint.name, constraint.target, constraint.use_offset = FOLLOW, guide, True
    if aiming := [at for at, each in enumerate(camera.constraints) if each.type in _AIMING]:
        camera.constraints.move(len(camera.constraints) - 1, aiming[0])  # It must aim from where it ends up.


def stop_following(camera: bpy.types.Object) -> None:
    if constraint := camera.constraints.get(FOLLOW):
        guide = constraint.target
        camera.constraints.remove(constraint)
        if guide and len(bpy.data.user_map(subset=[guide], value_types={"OBJECT"})[guide]) == 0:
            bpy.data.objects.remove(guide)


def add_solved_camera(
    character: bpy.types.Object, solved: SolvedCamera, first_frame: int, placement: np.ndarray
) -> None:
    """As the character's child, it keeps its view of the performance wherever that is stood."""
    name = f"{character.name} Solved Camera"
    camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    character.users_collection[0].objects.link(camera)
    lens, _ = lens_of(solved.K, Size(*np.round(2 * solved.K[:2, 2]).astype(int)))
    for field, value in dataclasses.asdict(lens).items():
        setattr(camera.data, field, value)
    poses = to_blender_matrix(placement @ solved.c2w)
    channels = [
        Channel("location", "Camera", poses[:, :3, 3]),
        Channel("rotation_quaternion", "Camera", continuous(to_quaternions(poses[:, :3, :3]))),
    ]
    camera.parent, camera.rotation_mode = character, "QUATERNION"
    play(camera.animation_data_create(), new_action(name, first_frame, channels))
