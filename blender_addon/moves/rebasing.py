"""New cameras from old ones: rebased onto the photo's view, or with less of the same move. The old is left as it is."""

import dataclasses
from collections.abc import Generator
from pathlib import Path

import bpy
import numpy as np

from shotwright_protocol.progress import Progress
from shotwright_stage.cameras import Cameras
from shotwright_stage.moves.borrowed import BorrowedMove, read_move
from shotwright_stage.moves.shortening import shortened

from ..framing import current_camera, frame_rate, lenses_of, require_camera, shot_size
from ..lookup import find_scene, push_undo
from ..sampling import sample
from ..session import Activity
from ..set_object import photo_lens, require_set
from .baking import bake_camera, pivot_distance


def rebase(scene_id: int, scale: float) -> Activity:
    name, cameras = yield from _read_camera(scene_id)
    scene = find_scene(scene_id)
    return _film_with(
        scene, name, BorrowedMove(np.linalg.inv(cameras.w2c), cameras.K[:, 0, 0], frame_rate(scene)), scale
    )


def import_camera(scene_id: int, path: str, scale: float) -> Activity:
    yield from ()
    return _film_with(find_scene(scene_id), Path(path).stem[:40], read_move(Path(path)), scale)


def shorten(scene_id: int, share: float) -> Activity:
    name, cameras = yield from _read_camera(scene_id)
    scene, cameras = find_scene(scene_id), shortened(cameras, share)
    lenses = lenses_of(scene, cameras.K, shot_size(scene))
    return _announce(scene, bake_camera(scene, f"{name} {share:.0%}", np.linalg.inv(cameras.w2c), lenses))


def _read_camera(scene_id: int) -> Generator[Progress, None, tuple[str, Cameras]]:
    scene = find_scene(scene_id)
    frames, name = np.arange(scene.frame_start, scene.frame_end + 1), require_camera(scene).name
    cameras = yield from sample(scene_id, frames, "Reading the camera", lambda at: current_camera(at, require_set(at)))
    return name, Cameras(*map(np.array, zip(*cameras, strict=True)))


def _film_with(scene: bpy.types.Scene, name: str, move: BorrowedMove, scale: float) -> str:
    set_, fps = require_set(scene), frame_rate(scene)
    poses, zooms = move.rebased(np.arange(round(move.seconds * fps) + 1) / fps, pivot_distance(set_), scale)
    lens = photo_lens(set_)[0]
    lenses = [dataclasses.replace(lens, lens=lens.lens * zoom) for zoom in zooms]
    return _announce(scene, bake_camera(scene, f"{name} Rebased", poses, lenses))


def _announce(scene: bpy.types.Scene, camera: bpy.types.Object) -> str:
    push_undo()
    if any(marker.camera for marker in scene.timeline_markers):
        return f"{camera.name} is ready, but markers choose the scene's camera. Bind them to it."
    return f"The scene's camera is now {camera.name}."
