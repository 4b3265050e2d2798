"""A camera from elsewhere, as a new one that starts from the photo's view. The old one is left as it is."""

from pathlib import Path

import bpy
import numpy as np

from shotwright_stage.blender_camera import to_blender_matrix, to_set_frame
from shotwright_stage.moves.borrowed import BorrowedMove, read_move
from shotwright_stage.rotations import transform

from ..framing import current_camera, frame_rate, require_camera
from ..lookup import find_scene, push_undo
from ..sampling import sample
from ..session import Activity
from ..set_builder import add_camera
from ..set_object import require_set, subject_of
from . import keying


def rebase(scene_id: int, scale: float) -> Activity:
    scene = find_scene(scene_id)
    frames, fps, name = np.arange(scene.frame_start, scene.frame_end + 1), frame_rate(scene), require_camera(scene).name
    cameras = yield from sample(scene_id, frames, "Reading the camera", lambda at: current_camera(at, require_set(at)))
    K, w2c = map(np.array, zip(*cameras, strict=True))
    return _film_with(find_scene(scene_id), name, BorrowedMove(np.linalg.inv(w2c), K[:, 0, 0], fps), scale)


def import_camera(scene_id: int, path: str, scale: float) -> Activity:
    yield from ()
    return _film_with(find_scene(scene_id), Path(path).stem[:40], read_move(Path(path)), scale)


def _film_with(scene: bpy.types.Scene, name: str, move: BorrowedMove, scale: float) -> str:
    set_, fps = require_set(scene), frame_rate(scene)
    pivot = float(transform(to_set_frame(np.eye(4), np.array(set_.matrix_world)), subject_of(set_))[2])
    steps = np.arange(round(move.seconds * fps) + 1)
    poses, zooms = move.rebased(steps / fps, pivot, scale)

    camera = add_camera(scene, set_, f"{name} Rebased", pivot)
    units, start = set_.matrix_world.median_scale, to_blender_matrix(np.array(camera.matrix_basis))
    poses[:, :3, 3] *= units
    frames = scene.frame_start + steps.astype(float)
    keying.write_path(camera, frames, start @ poses, camera.data.lens * zooms, pivot * units, ())
    scene.frame_set(scene.frame_current)
    push_undo()
    if any(marker.camera for marker in scene.timeline_markers):
        return f"{camera.name} is ready, but markers choose the scene's camera. Bind them to it."
    return f"The scene's camera is now {camera.name}."
