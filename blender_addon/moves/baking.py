"""A path in the set as a new camera with a few editable keys."""

from collections.abc import Iterable

import bpy
import numpy as np

from shotwright_stage.blender_camera import Lens, to_blender_matrix, to_set_frame
from shotwright_stage.rotations import transform

from ..set_builder import add_camera
from ..set_object import require_set, subject_of
from . import keying


def pivot_distance(set_: bpy.types.Object) -> float:
    return float(transform(to_set_frame(np.eye(4), np.array(set_.matrix_world)), subject_of(set_))[2])


def bake_camera(
    scene: bpy.types.Scene, name: str, poses: np.ndarray, lenses: list[Lens], kept: Iterable[int] = ()
) -> bpy.types.Object:
    """It becomes the scene's. `poses` are in the set's frame, one for each of the scene's from its first."""
    set_, frames = require_set(scene), scene.frame_start + np.arange(len(poses), dtype=float)
    camera = add_camera(scene, set_, name, pivot := pivot_distance(set_))
    units, start = set_.matrix_world.median_scale, to_blender_matrix(np.array(camera.matrix_basis))
    poses = poses.copy()
    poses[:, :3, 3] *= units
    keying.write_path(camera, frames, start @ poses, np.array([each.lens for each in lenses]), pivot * units, kept)
    for field in ("shift_x", "shift_y"):
        keying.write_value(camera.data, field, frames, np.array([getattr(each, field) for each in lenses]))
    scene.frame_set(scene.frame_current)
    return camera
