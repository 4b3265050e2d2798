import functools
import math

import numpy as np

from .depth import lower_median

_STANDS_OUT = 1.2
_MIN_SHARE = 0.05
_WIDEST = 1400


def foreground(depth: np.ndarray) -> np.ndarray:
    """What stands free: pixels with something well behind them on both sides. Floors and side walls do not."""
    # Only a wide stretch counts as being behind, so that a sensor's speckle does not.
    reach = depth.shape[1] // 30
    padded = np.pad(depth, ((0, 0), (reach, reach)))
    wide = functools.reduce(np.minimum, (padded[:, at : at + depth.shape[1]] for at in range(2 * reach + 1)))
    left = np.maximum.accumulate(wide, axis=1)
    right = np.maximum.accumulate(wide[:, ::-1], axis=1)[:, ::-1]
    free = (depth > 0) & (np.minimum(left, right) > _STANDS_OUT * depth)
    # Distant things stand out against the sky too, but they are not what a shot turns about.
    return free & (depth <= np.quantile(depth[depth > 0], 0.6))


def pivot_distance(depth: np.ndarray) -> float:
    """The foreground's median depth; as in Uni3C, the whole picture's where the foreground is under 5% of it."""
    step = math.ceil(depth.shape[1] / _WIDEST)
    depth = depth[::step, ::step] if depth[::step, ::step].any() else depth
    subject = foreground(depth)
    return float(lower_median(depth[subject if subject.mean() >= _MIN_SHARE else depth > 0]))
