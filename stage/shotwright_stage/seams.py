"""Joins a long shot's windows, and keeps their colours from drifting away from the photo's."""

from collections.abc import Sequence

import numpy as np

from .conditions import Frame
from .conform import OVERLAP, Size
from .fill import resample

_CELLS = Size(48, 32)  # Coarse enough that sharpness and small shifts do not count.
_MIN_SHARE = 0.15
_MAX_GAIN, _MAX_SHIFT = 1.25, 0.15


def anchor_colours(frames: np.ndarray, references: Sequence[Frame], settled: int) -> None:
    """Eases float `frames`, after the first `settled`, towards the colours that the point render has at their end.

    The next window starts from that end, so no drift is handed on. Where too little of the set shows, nothing is done.
    """
    cells = np.array(
        [
            [*_coarse(frame), *_coarse(render / np.float32(255)), resample(holes, _CELLS)]
            for frame, (render, holes) in zip(frames[-OVERLAP::4], references[-OVERLAP::4], strict=True)
        ]
    ).swapaxes(0, 1)
    known = cells[6] < 8
    if known.mean() < _MIN_SHARE:
        return
    found, wanted = cells[:3, known], cells[3:6, known]
    gain = np.clip((wanted.std(axis=1) + 0.01) / (found.std(axis=1) + 0.01), 1 / _MAX_GAIN, _MAX_GAIN)
    middle = found.mean(axis=1)
    shift = np.clip(wanted.mean(axis=1) - middle, -_MAX_SHIFT, _MAX_SHIFT)
    full_at = max(len(frames) - OVERLAP // 2, settled + 1)
    for frame, share in zip(frames, np.interp(range(len(frames)), (settled - 1, full_at), (0, 1)), strict=True):
        if share:
            frame += share * ((frame - middle) * (gain - 1) + shift)
            np.clip(frame, 0, 1, out=frame)


def cross_fade(tail: np.ndarray, frames: np.ndarray) -> None:
    """Makes the start of `frames` grow out of the end of the window before, which shows the same moments."""
    for earlier, frame, share in zip(tail, frames, np.linspace(1, 0, len(tail)), strict=False):
        frame += share * (earlier - frame)


def _coarse(picture: np.ndarray) -> list[np.ndarray]:
    return [resample(picture[..., channel], _CELLS) for channel in range(3)]
