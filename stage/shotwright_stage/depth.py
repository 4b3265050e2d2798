"""Depth maps: float32 metres along the camera's axis, 0 where missing."""

import math

import numpy as np

from .conform import Size
from .fill import fill_smoothly, resample

FAR_MEDIANS = 8
EDGE_GRADIENT = -math.log(0.35) / 10
SAME_SURFACE = 0.02


def lower_median(values: np.ndarray) -> np.ndarray:
    """The median along the first axis as PyTorch takes it: of two middle values, the lower."""
    middle = (len(values) - 1) // 2
    return np.partition(values, middle, axis=0)[middle]


def contract_far(depth: np.ndarray) -> np.ndarray:
    """Uni3C's far rule: depths past 8 medians are squeezed to end at 16."""
    limit = FAR_MEDIANS * lower_median(depth[depth > 0])
    return np.where(depth > limit, 2 * limit - limit**2 / np.maximum(depth, limit), depth)


def fill_missing(depth: np.ndarray) -> np.ndarray:
    known = depth > 0
    if known.all():
        return depth
    disparity = 1 / np.where(known, depth, 1)  # Planes are linear in it.
    return np.where(known, depth, 1 / fill_smoothly(disparity[..., None], known)[..., 0])


def edge_mask(depth: np.ndarray) -> np.ndarray:
    """Uni3C's edge rule on a complete depth map: true where a point would hang between two surfaces."""
    disparity = 1 / depth
    scaled = np.pad((disparity - disparity.min()) / (np.ptp(disparity) + 1e-6), 1, mode="edge")
    across, down = scaled[:, 2:] - scaled[:, :-2], scaled[2:] - scaled[:-2]
    sobel_x = across[:-2] + 2 * across[1:-1] + across[2:]
    sobel_y = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.hypot(sobel_x, sobel_y) > EDGE_GRADIENT


def resize_depth(depth: np.ndarray, size: Size) -> np.ndarray:
    """Interpolates along surfaces, but never across an edge or into a missing patch."""
    if Size.of(depth) == size:
        return depth
    rows = ((np.arange(size.height) + 0.5) * depth.shape[0] / size.height).astype(int)
    columns = ((np.arange(size.width) + 0.5) * depth.shape[1] / size.width).astype(int)
    nearest, smooth = depth[np.ix_(rows, columns)], resample(depth, size)
    return np.where(np.abs(smooth - nearest) < SAME_SURFACE * nearest, smooth, nearest)
