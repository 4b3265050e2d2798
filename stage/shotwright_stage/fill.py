"""Smooth filling of the unknown parts of an image."""

import numpy as np
from PIL import Image


def fill_smoothly(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[H,W,C] float32: `values` where known, and elsewhere a blend of the nearest known ones (push-pull)."""
    weight = known.astype(np.float32)
    planes = [_push_pull(values[..., channel] * weight, weight) for channel in range(values.shape[2])]
    return np.stack(planes, axis=-1)


def _push_pull(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if weight.min() >= 1 or weight.size == 1:
        return weighted / np.maximum(weight, 1e-12)
    height, width = weight.shape
    half = ((width + 1) // 2, (height + 1) // 2)
    coarse_weighted, coarse_weight = resample(weighted, half), resample(weight, half)
    # A coarse pixel is trusted in full once a quarter of it is known.
    gain = np.minimum(4, 1 / np.maximum(coarse_weight, 1e-6))
    coarse = _push_pull(coarse_weighted * gain, coarse_weight * gain)
    return weighted + (1 - weight) * resample(coarse, (width, height))


def resample(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear, and antialiased when shrinking."""
    return np.asarray(Image.fromarray(plane.astype(np.float32, copy=False)).resize(size, Image.Resampling.BILINEAR))
