import statistics
import time
from collections.abc import Callable

import numpy as np
import skimage.data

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


def motorcycle() -> PhotoSet:
    """Middlebury 2014's motorcycle with its measured depth, from the calibration in scikit-image's documentation."""
    photo, _, disparity = skimage.data.stereo_motorcycle()
    depth = np.nan_to_num(994.978 * 0.193001 / (disparity + 31.086)).astype(np.float32)
    return PhotoSet(photo, depth, np.array([[994.978, 0, 311.193], [0, 994.978, 254.877], [0, 0, 1]]))
