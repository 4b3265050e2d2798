"""Engines turn conditions into frames. Importing this package loads none of them."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import EngineName, Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_VIDEO_PIXELS, check_size

from ..hardware import gpu_name


class Engine(Protocol):
    def generate(self, conditions: Conditions, settings: Settings, report: Reporter) -> Iterator[np.ndarray]:
        """One [H,W,3] frame for each camera, as bytes or as floats in 0..1."""


def default_engine(backbone: str | None) -> EngineName:
    return "uni3c" if backbone or gpu_name() else "previs"


def check_job(engine: EngineName, conditions: Conditions, settings: Settings) -> None:
    """Refuse what the engine cannot make, before anything is loaded or uploaded."""
    check_engine(engine, settings)
    check_size("The video", *conditions.size, MAX_VIDEO_PIXELS)


def check_engine(engine: EngineName, settings: Settings) -> None:
    if engine == "uni3c" and not settings.backbone and not gpu_name():
        raise InputError("The uni3c engine needs a CUDA GPU, and the backend has none. Use a GPU server, or previs.")


def reads_frames(engine: EngineName, conditions: Conditions) -> bool:
    """Given the set itself, previs draws it afresh, more sharply than points can."""
    return engine != "previs" or conditions.source is None
