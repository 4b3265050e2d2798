"""The scene as a shot, in plain arrays for the worker."""

from collections.abc import Generator
from typing import NamedTuple

import bpy
import numpy as np

from shotwright_protocol.progress import Progress
from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.conform import AREAS, sample_times
from shotwright_stage.errors import InputError

from .action.pieces import pieces
from .action.reading import current_matrices, design_of
from .action.screen_lock import follow_camera, is_locked
from .dressing.stand_ins import arrays_of, current_places
from .framing import current_camera, evaluated, frame_rate, shot_size
from .lookup import find_object, find_scene
from .people.reading import current_vertices, performers
from .sampling import sample
from .set_object import read_set, require_set
from .worker.filmed import FilmedShot, StoredSet, View


class Moment(NamedTuple):
    K: np.ndarray
    w2c: np.ndarray
    vertices: list[np.ndarray]
    matrices: np.ndarray
    stand_ins: np.ndarray


def read_moment(scene: bpy.types.Scene, camera_id: int | None = None) -> Moment:
    set_ = require_set(scene)
    camera = current_camera(scene, set_, None if camera_id is None else find_object(camera_id))
    return Moment(*camera, current_vertices(scene, set_), current_matrices(scene, set_), current_places(scene, set_))


def read_shot(scene_id: int, camera_id: int | None = None) -> Generator[Progress, None, tuple[FilmedShot, np.ndarray]]:
    """The scene's frame range, by default through its camera, and the frames at which the model's fall."""
    scene = find_scene(scene_id)
    follow_camera(scene)
    if camera_id is not None and find_object(camera_id) != scene.camera and any(map(is_locked, pieces(scene))):
        raise InputError("Objects that are locked to the screen follow the scene's camera. Generate with that alone.")
    times = sample_times(scene.frame_start, scene.frame_end, frame_rate(scene))
    moments = yield from sample(scene_id, times, "Reading the shot", lambda at: read_moment(at, camera_id))
    yield Progress("Reading the set")
    scene = find_scene(scene_id)
    shot = shot_of(scene, times, moments, read_set(require_set(scene)))
    yield Progress("Reading the set")
    return shot, times


def shot_of(scene: bpy.types.Scene, times: np.ndarray, moments: list[Moment], stored: StoredSet | None) -> FilmedShot:
    K, w2c, vertices, matrices, places = map(list, zip(*moments, strict=True))
    return FilmedShot(
        stored,
        View(np.array(K), np.array(w2c), shot_size(scene), AREAS[scene.shotwright.resolution]),
        performers(scene, times, vertices),
        design_of(scene, matrices),
        _pivot_distance(scene, require_set(scene), first_w2c=w2c[0]),
        arrays_of(scene, places),
    )


def _pivot_distance(scene: bpy.types.Scene, set_: bpy.types.Object, first_w2c: np.ndarray) -> float | None:
    if not set_.shotwright.pivot:
        return None
    in_set = evaluated(scene, set_).matrix_world.inverted() @ evaluated(scene, set_.shotwright.pivot).matrix_world
    return float(np.linalg.norm(first_w2c[:3, :3] @ to_blender_points(np.array(in_set.translation)) + first_w2c[:3, 3]))
