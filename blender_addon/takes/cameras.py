"""A take's two cameras: the one that it was designed with, and the one that was solved from its frames."""

import dataclasses

import bpy
import msgspec
import numpy as np

from shotwright_protocol.scores import SolvedCameras
from shotwright_stage.action.placing import catmull_rom
from shotwright_stage.blender_camera import to_blender_matrix
from shotwright_stage.conform import Size, nearest_frames, sample_times
from shotwright_stage.rotations import continuous, nearest_rotation, to_quaternions

from ..curves import Channel, new_action, play
from ..framing import lenses_of, pose_summary
from ..moves.baking import bake_camera
from ..selection import select_only
from ..worker.filmed import View
from ..worker.records import Take
from .library import SOLVED_CAMERAS, name_of, record_of


def add_designed_camera(scene: bpy.types.Scene, name: str, take: Take, view: View) -> bpy.types.Object:
    """The scene has the take's frame range and shape. Its frames lie between the model's."""
    times = sample_times(scene.frame_start, scene.frame_end, take.delivery.fps)
    if np.allclose(take.last_camera, pose_summary(view.K[-1], view.w2c[-1]), atol=1e-5):
        # It stood still past the scene's end. A key there would undo the artist's next change to the last frame.
        times = np.unique(np.minimum(times, scene.frame_end))
    frames = np.arange(scene.frame_start, max(np.floor(times[-1]), scene.frame_end) + 1)
    K, poses = (
        catmull_rom(times, each[: len(times)].reshape(len(times), -1), frames).reshape(-1, *each.shape[1:])
        for each in (view.K, np.linalg.inv(view.w2c))
    )
    poses[:, :3, :3] = nearest_rotation(poses[:, :3, :3])
    return bake_camera(scene, f"{name} Camera", poses, lenses_of(scene, K, Size(*view.size)), take.camera_keys)


def add_solved_camera(scene: bpy.types.Scene, set_: bpy.types.Object, clip: bpy.types.MovieClip) -> bpy.types.Object:
    """Each of a take's frames shows the nearest of the model's, so the camera moves in the same steps."""
    solved = msgspec.json.decode(clip[SOLVED_CAMERAS], type=SolvedCameras)
    known = np.flatnonzero([each is not None for each in solved.w2c])
    shown = nearest_frames(clip.frame_duration, record_of(clip).delivery.fps, len(solved.w2c))
    shown = known[np.searchsorted((known[:-1] + known[1:]) / 2, shown)]
    in_set = np.array(solved.photo_w2c) @ np.linalg.inv([solved.w2c[at] for at in shown])
    poses = to_blender_matrix(np.eye(4)) @ to_blender_matrix(in_set)
    lenses = lenses_of(scene, np.array(solved.K)[shown], Size(*solved.size))

    name = f"{name_of(clip)} Solved Camera"
    camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    set_.users_collection[0].objects.link(camera)
    camera.parent, camera.rotation_mode = set_, "QUATERNION"
    if scene.camera and scene.camera.type == "CAMERA":
        camera.data.clip_start, camera.data.clip_end = scene.camera.data.clip_start, scene.camera.data.clip_end
    for field, value in dataclasses.asdict(lenses[0]).items():
        setattr(camera.data, field, value)
    moves = [
        Channel("location", "Camera", poses[:, :3, 3]),
        Channel("rotation_quaternion", "Camera", continuous(to_quaternions(poses[:, :3, :3]))),
    ]
    play(camera.animation_data_create(), new_action(name, clip.frame_start, moves))
    optics = [
        Channel(field, "Lens", np.array([[getattr(each, field)] for each in lenses]))
        for field in ("lens", "shift_x", "shift_y")
    ]
    play(camera.data.animation_data_create(), new_action(f"{name} Lens", clip.frame_start, optics, "CAMERA"))

    background = camera.data.background_images.new()
    background.source, background.clip = "MOVIE_CLIP", clip
    background.alpha, background.frame_method, camera.data.show_background_images = 1, "STRETCH", True
    select_only(scene, camera)
    return camera
