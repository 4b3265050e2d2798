import statistics
import time
from collections.abc import Callable

import numpy as np
import skimage.data
from PIL import Image

from shotwright_stage.photo_set import PhotoSet


def median_seconds(work: Callable[[], object], runs: int = 3, warm_up: bool = True) -> float:
    if warm_up:
        work()
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def enlarged(photo: np.ndarray, megapixels: float) -> Image.Image:
    """With a sensor's grain, or it would compress and decode far too well."""
    scale = (megapixels * 1e6 / (photo.shape[0] * photo.shape[1])) ** 0.5
    pixels = np.array(Image.fromarray(photo).resize((round(photo.shape[1] * scale), round(photo.shape[0] * scale))))
    return Image.fromarray(
        pixels.clip(0, 247) + np.random.default_rng(0).integers(8, size=pixels.shape, dtype=np.uint8)
    )


def motorcycle() -> PhotoSet:
    """Middlebury 2014's motorcycle with its measured depth, from the calibration in scikit-image's documentation."""
    photo, _, disparity = skimage.data.stereo_motorcycle()
    depth = np.nan_to_num(994.978 * 0.193001 / (disparity + 31.086)).astype(np.float32)
    return PhotoSet(photo, depth, np.array([[994.978, 0, 311.193], [0, 994.978, 254.877], [0, 0, 1]]))
