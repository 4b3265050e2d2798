"""Reads the scene at other times than the artist's."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import TypeVar

import bpy
import numpy as np

from shotwright_protocol.progress import Progress

from .lookup import find_scene

_SLICE_SECONDS = 0.03

Value = TypeVar("Value")


def sample(
    scene_id: int, times: np.ndarray, stage: str, read: Callable[[bpy.types.Scene], Value]
) -> Generator[Progress, None, list[Value]]:
    """A heavy scene is read in slices, with the artist's frame put back after each."""
    values: list[Value] = []
    while True:
        scene, started = find_scene(scene_id), time.monotonic()
        with _keeping_frame(scene):
            for moment in times[len(values) :]:
                scene.frame_set(math.floor(moment), subframe=moment % 1)
                values.append(read(scene))
                if time.monotonic() - started > _SLICE_SECONDS:
                    break
        if len(values) == len(times):
            return values
        yield Progress(stage, len(values), len(times))


@contextmanager
def at_frame(scene: bpy.types.Scene, frame: int) -> Iterator[None]:
    with _keeping_frame(scene):
        scene.frame_set(frame)
        yield


@contextmanager
def _keeping_frame(scene: bpy.types.Scene) -> Iterator[None]:
    frame, subframe = scene.frame_current, scene.frame_subframe
    try:
        yield
    finally:
        scene.frame_set(frame, subframe=subframe)
