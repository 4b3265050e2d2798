"""How far the nearest points are, across a camera's view."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from .action.action import Part
from .action.pulling import moved
from .cameras import unproject
from .conform import Size

CELL = 2  # pixels
_WIDEST = 12  # cells to either side of a point


class Surfaces:
    """Depth maps as points a cell apart. Each map comes with its intrinsics, and is one part of the set."""

    def __init__(self, maps: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self._points = [unproject(depth, K)[::CELL, ::CELL][depth[::CELL, ::CELL] > 0] for depth, K in maps]
        self._widths = [
            each[:, 2] * np.float32(CELL / K[0, 0]) for each, (_, K) in zip(self._points, maps, strict=True)
        ]

    def depths(self, parts: Sequence[Part], K: np.ndarray, w2c: np.ndarray, size: Size, first: int = 0) -> np.ndarray:
        """One for each cell of the view, infinite where nothing is. Parts before the `first` are left out."""
        buffer = np.full((math.ceil(size.height / CELL), math.ceil(size.width / CELL)), np.inf, np.float32)
        for points, widths, part in list(zip(self._points, self._widths, parts, strict=True))[first:]:
            add_points(buffer, moved(points, part), widths * np.float32(np.linalg.norm(part.pose[:3, :3], 2)), K, w2c)
        return buffer


def to_pixels(buffer: np.ndarray, size: Size) -> np.ndarray:
    return buffer.repeat(CELL, axis=0).repeat(CELL, axis=1)[: size.height, : size.width]


def add_points(buffer: np.ndarray, points: np.ndarray, widths: np.ndarray, K: np.ndarray, w2c: np.ndarray) -> None:
    """Each point is a square, `widths` metres across, so that a surface stays closed as the camera comes near."""
    _splat(buffer, points, widths, (np.diag([1 / CELL, 1 / CELL, 1]) @ K @ w2c[:3]).astype(np.float32), K[0, 0] / CELL)


@njit(nogil=True, cache=True, error_model="numpy")
def _splat(buffer: np.ndarray, points: np.ndarray, widths: np.ndarray, p: np.ndarray, focal: float) -> None:
    rows, columns = buffer.shape
    for at in range(len(points)):
        a, b, c = points[at, 0], points[at, 1], points[at, 2]
        z = p[2, 0] * a + p[2, 1] * b + p[2, 2] * c + p[2, 3]
        x = (p[0, 0] * a + p[0, 1] * b + p[0, 2] * c + p[0, 3]) / z - 0.5
        y = (p[1, 0] * a + p[1, 1] * b + p[1, 2] * c + p[1, 3]) / z - 0.5
        if not (z > 0 and -_WIDEST < x < columns + _WIDEST and -_WIDEST < y < rows + _WIDEST):
            continue
        half = min(max(0.6 * widths[at] * focal / z, 0.5), _WIDEST)
        for row in range(max(math.ceil(y - half), 0), min(math.floor(y + half) + 1, rows)):
            for column in range(max(math.ceil(x - half), 0), min(math.floor(x + half) + 1, columns)):
                buffer[row, column] = min(buffer[row, column], z)
