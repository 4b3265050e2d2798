"""Long work on Blender's data, a slice at a time, and reading the scene at other times than the artist's."""

import collections
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import bpy
import numpy as np

from shotwright_protocol.progress import Progress
from shotwright_stage.errors import InputError

from .lookup import find_scene
from .session import current

_SLICE_SECONDS = 0.03

Value = TypeVar("Value")


def in_slices(
    stage: str, work: Generator[bool | None, None, Value], must_finish: bool = False
) -> Generator[Progress, None, Value]:
    """`work` yields where it may be paused, and True where it must.

    It holds Blender's data, so it cannot go on after an undo. If it `must_finish`, or leave something half made, then
    cancelling only does the rest at once.
    """
    rewinds, started = current.rewinds, -math.inf
    while True:
        if time.monotonic() - started > _SLICE_SECONDS:
            try:
                yield Progress(stage)
            except GeneratorExit:
                with suppress(ReferenceError, InputError):
                    collections.deque(work if must_finish and current.rewinds == rewinds else (), maxlen=0)
                raise
            started = time.monotonic()
        if current.rewinds != rewinds:
            raise InputError("An undo, or opening a file, broke this off. Try again.")
        try:
            started = -math.inf if next(work) else started
        except StopIteration as finished:
            return finished.value
        except ReferenceError as error:
            raise InputError("What was being built was deleted meanwhile. Try again.") from error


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
