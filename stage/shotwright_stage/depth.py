"""Depth maps: float32 metres along the camera's axis, 0 where missing."""

import math

import numpy as np

from .conform import Size
from .fill import fill_smoothly, resample

FAR_MEDIANS = 8
EDGE_GRADIENT = -math.log(0.35) / 10
SAME_SURFACE = 0.02
_AGREEMENT, _MIN_AGREEING = 0.05, 0.25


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


def fit_depth(estimated: np.ndarray, known: np.ndarray) -> tuple[float, float] | None:
    """The scale and shift that take one list of depths to the other, by RANSAC. None if few of them agree on any."""
    random, usable = np.random.default_rng(0), np.flatnonzero(np.isfinite(estimated) & (estimated > 0))
    if len(usable) < 2:
        return None
    chosen = random.choice(usable, 2000)
    x, y = estimated[chosen].astype(float), known[chosen].astype(float)
    first, second = random.integers(len(x), size=(2, 200))
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (y[first] - y[second]) / (x[first] - x[second])
    fits = []
    for scales, terms in (((y / x)[first], 1), (np.where(np.isfinite(slopes), slopes, 0), 2)):
        agreeing = np.abs(scales[:, None] * (x - x[first, None]) + y[first, None] - y) < _AGREEMENT * y
        inliers = agreeing[(agreeing.sum(axis=1) * (scales > 0)).argmax()]
        relative = np.column_stack([x / y, 1 / y])[inliers, :terms]
        scale, *shift = np.linalg.lstsq(relative, np.ones(len(relative)), rcond=None)[0]
        fits.append((inliers.mean() * (scale > 0), float(scale), float(sum(shift))))
    # Over a narrow range of depths, such as one wall's, a shift is noise that would be carried far.
    share, scale, offset = fits[1] if fits[1][0] > 1.1 * fits[0][0] else fits[0]
    return (scale, offset) if share >= _MIN_AGREEING else None
