"""Reads the animated camera at the model's frame times."""

import math
import time
from collections.abc import Callable, Generator

import bpy
import numpy as np

from shotwright_protocol.arrays import Array
from shotwright_protocol.progress import Progress
from shotwright_stage.conform import AREAS, sample_times

from .framing import current_camera, frame_rate, shot_size
from .set_object import require_set
from .worker.messages import View

_SLICE_SECONDS = 0.03

Camera = tuple[np.ndarray, np.ndarray]


def sample_cameras(find_scene: Callable[[], bpy.types.Scene]) -> Generator[Progress, None, list[Camera]]:
    """A heavy scene is read in slices, with the artist's frame put back after each."""
    scene = find_scene()
    times = sample_times(scene.frame_start, scene.frame_end, frame_rate(scene))
    cameras: list[Camera] = []
    while True:
        scene, started = find_scene(), time.monotonic()
        frame, subframe, set_ = scene.frame_current, scene.frame_subframe, require_set(scene)
        try:
            for moment in times[len(cameras) :]:
                scene.frame_set(math.floor(moment), subframe=moment % 1)
                cameras.append(current_camera(scene, set_))
                if time.monotonic() - started > _SLICE_SECONDS:
                    break
        finally:
            scene.frame_set(frame, subframe=subframe)
        if len(cameras) == len(times):
            return cameras
        yield Progress("Reading the camera", len(cameras), len(times))


def view_of(scene: bpy.types.Scene, cameras: list[Camera]) -> View:
    K, w2c = (Array.pack(np.array(part)) for part in zip(*cameras, strict=True))
    return View(K, w2c, shot_size(scene), AREAS[scene.shotwright.resolution])
