"""The scene as a shot, in plain arrays for the worker."""

from collections.abc import Generator
from typing import NamedTuple

import bpy
import numpy as np

from shotwright_protocol.progress import Progress
from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.conform import AREAS, sample_times

from .action.reading import current_matrices, design_of
from .action.screen_lock import follow_camera
from .framing import current_camera, evaluated, frame_rate, shot_size
from .lookup import find_scene
from .people.reading import current_vertices, performers
from .sampling import sample
from .set_object import read_set, require_set
from .worker.messages import FilmedShot, StoredSet, View


class Moment(NamedTuple):
    K: np.ndarray
    w2c: np.ndarray
    vertices: list[np.ndarray]
    matrices: np.ndarray


def read_moment(scene: bpy.types.Scene) -> Moment:
    set_ = require_set(scene)
    return Moment(*current_camera(scene, set_), current_vertices(scene, set_), current_matrices(scene, set_))


def read_shot(scene_id: int) -> Generator[Progress, None, tuple[FilmedShot, np.ndarray]]:
    """The scene's frame range, and the frames at which the model's fall."""
    scene = find_scene(scene_id)
    follow_camera(scene)
    times = sample_times(scene.frame_start, scene.frame_end, frame_rate(scene))
    moments = yield from sample(scene_id, times, "Reading the shot", read_moment)
    scene = find_scene(scene_id)
    return shot_of(scene, times, moments, read_set(require_set(scene))), times


def shot_of(scene: bpy.types.Scene, times: np.ndarray, moments: list[Moment], stored: StoredSet | None) -> FilmedShot:
    K, w2c, vertices, matrices = map(list, zip(*moments, strict=True))
    return FilmedShot(
        stored,
        View(np.array(K), np.array(w2c), shot_size(scene), AREAS[scene.shotwright.resolution]),
        performers(scene, times, vertices),
        design_of(scene, matrices),
        _pivot_distance(scene, require_set(scene), first_w2c=w2c[0]),
    )


def _pivot_distance(scene: bpy.types.Scene, set_: bpy.types.Object, first_w2c: np.ndarray) -> float | None:
    if not set_.shotwright.pivot:
        return None
    in_set = evaluated(scene, set_).matrix_world.inverted() @ evaluated(scene, set_.shotwright.pivot).matrix_world
    return float(np.linalg.norm(first_w2c[:3, :3] @ to_blender_points(np.array(in_set.translation)) + first_w2c[:3, 3]))
