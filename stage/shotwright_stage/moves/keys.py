"""A few Bezier keys in place of a value on every frame."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Keys(NamedTuple):
    """Each is [K,C,2]: a frame and a value, for each key of each channel. The channels share their frames."""

    points: np.ndarray
    left_handles: np.ndarray
    right_handles: np.ndarray


def fit_keys(frames: np.ndarray, values: np.ndarray, tolerances: np.ndarray, kept: Iterable[float] = ()) -> Keys:
    """`values` is [F,C]. There are keys at both ends, at the `kept` frames, and wherever else the tolerances ask."""
    seeds = sorted({0, len(frames) - 1, *np.flatnonzero(np.isin(frames, list(kept))).tolist()})
    pending, spans = list(itertools.pairwise(seeds))[::-1], []
    while pending:
        first, last = pending.pop()
        handles, errors = _fit_span(frames[first : last + 1], values[first : last + 1])
        if (errors <= tolerances).all():
            spans.append((last, handles))
        else:
            pending += [((first + last) // 2, last), (first, (first + last) // 2)]

    chosen = [0, *(last for last, _ in spans)]
    points = np.stack(np.broadcast_arrays(frames[chosen, None], values[chosen]), axis=-1)
    left, right = points - (1, 0), points + np.array((1, 0))
    for at, (_, handles) in enumerate(spans):
        third = (points[at + 1, 0, 0] - points[at, 0, 0]) / 3
        right[at, :, 0], left[at + 1, :, 0] = points[at, :, 0] + third, points[at + 1, :, 0] - third
        right[at, :, 1], left[at + 1, :, 1] = handles
    return Keys(points, left, right)


def _fit_span(frames: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two inner control values, [2,C], and the largest error that they leave in each channel."""
    time = (frames - frames[0]) / (frames[-1] - frames[0])

    def straight(shares: np.ndarray) -> np.ndarray:
        return values[0] + np.outer(shares, values[-1] - values[0])

    basis = 3 * (time * (1 - time))[:, None] * np.column_stack([1 - time, time])
    bends = np.linalg.lstsq(basis, values - straight(time), rcond=None)[0]
    return straight(np.array([1 / 3, 2 / 3])) + bends, np.abs(straight(time) + basis @ bends - values).max(axis=0)
