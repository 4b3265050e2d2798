"""Fills the unknown parts of a picture with patches of its known parts (PatchMatch, coarse to fine)."""

import numpy as np
from numba import njit

from ..fill import resample
from ..masks import grow

_RADIUS = 3
_NEARNESS = 100_000
_DEPTH_WEIGHT = 150  # A factor of e in depth counts as much as this many levels of colour.
_COARSEST_SIDE = 50
# Finer than this, matches are only scaled up: searching there costs the most and changes the least.
_FINEST_SEARCH = 300_000


def fill_with_patches(guess: np.ndarray, known: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """`guess` [H,W,3] has smooth colours where unknown. Patches come from where `log_depth` [H,W] is alike."""
    return _fill(np.dstack([guess, _DEPTH_WEIGHT * log_depth]).astype(np.float32), known)[0][..., :3]


def _fill(image: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The filled image, and for each pixel the offset to the patch it was filled from."""
    height, width = known.shape
    sources = np.pad(known[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS], _RADIUS)
    if not sources.any():
        return image, None
    targets = grow(~known, 1)
    coarse = None
    if min(height, width) >= 2 * _COARSEST_SIDE:
        half = (width // 2, height // 2)
        small = np.dstack([resample(image[..., channel], half) for channel in range(4)])
        coarse = _fill(small, resample(known, half) > 0.9)[1]

    if coarse is None:
        offsets, rounds = np.zeros((height, width, 2), np.int16), 4
    else:
        rows, columns = (np.minimum(np.arange(side) // 2, side // 2 - 1) for side in (height, width))
        offsets, rounds = 2 * coarse[rows][:, columns], 2 if height * width <= _FINEST_SEARCH else 0
        _vote(image, known, offsets)
    for _ in range(rounds):
        _search(image, targets, sources, np.flatnonzero(sources), offsets)
        _vote(image, known, offsets)
    return image, offsets


@njit(nogil=True, cache=True, fastmath=True)
def _distance(image: np.ndarray, sources: np.ndarray, y: int, x: int, v: int, u: int, best: float) -> float:
    height, width = sources.shape
    if not (0 <= v < height and 0 <= u < width and sources[v, u]):
        return 1e30
    values = image.reshape(-1)
    left, right = max(-_RADIUS, -x), min(_RADIUS, width - 1 - x)
    # Prefer what is near, and on the same rows: most scenes run in horizontal bands.
    total = np.float32(_NEARNESS * (16 * (v - y) ** 2 + (u - x) ** 2) / (height * width))
    for dy in range(max(-_RADIUS, -y), min(_RADIUS, height - 1 - y) + 1):
        here, there = 4 * ((y + dy) * width + x + left), 4 * ((v + dy) * width + u + left)
        for at in range(4 * (right - left + 1)):
            total += (values[np.uint64(here + at)] - values[np.uint64(there + at)]) ** 2
        if total >= best:
            break
    return float(total)


@njit(nogil=True, cache=True)
def _search(
    image: np.ndarray, targets: np.ndarray, sources: np.ndarray, listed: np.ndarray, offsets: np.ndarray
) -> None:
    """Improve each target's match: try its neighbours' offsets, then random ones ever closer to the best."""
    height, width = targets.shape
    np.random.seed(0)
    for step in (1, -1):
        for y in range(height) if step > 0 else range(height - 1, -1, -1):
            for x in range(width) if step > 0 else range(width - 1, -1, -1):
                if not targets[y, x]:
                    continue
                best, best_v, best_u = 1e30, y, x
                for attempt in range(6):
                    if attempt < 3:
                        row = min(max(y - step * (attempt == 1), 0), height - 1)
                        column = min(max(x - step * (attempt == 2), 0), width - 1)
                        v, u = y + offsets[row, column, 0], x + offsets[row, column, 1]
                        if attempt and (v, u) == (best_v, best_u):
                            continue
                    elif attempt == 3:
                        v, u = y + np.random.randint(-4, 5), x + np.random.randint(-width // 4, width // 4)
                        if best == 1e30:
                            v, u = divmod(listed[np.random.randint(len(listed))], width)
                    else:
                        spread = 16 if attempt == 4 else 3
                        v = best_v + np.random.randint(-spread // 3, spread // 3 + 1)
                        u = best_u + np.random.randint(-spread, spread + 1)
                    distance = _distance(image, sources, y, x, v, u, best)
                    if distance < best:
                        best, best_v, best_u = distance, v, u
                offsets[y, x, 0], offsets[y, x, 1] = best_v - y, best_u - x


@njit(nogil=True, cache=True)
def _vote(image: np.ndarray, known: np.ndarray, offsets: np.ndarray) -> None:
    """Each unknown pixel becomes the mean of what the patches around it say it is."""
    height, width = known.shape
    for y in range(height):
        for x in range(width):
            if known[y, x]:
                continue
            red = green = blue = votes = np.float32(0)
            for row in range(max(y - 2, y % 2), min(y + 3, height), 2):
                for column in range(max(x - 2, x % 2), min(x + 3, width), 2):
                    v, u = y + offsets[row, column, 0], x + offsets[row, column, 1]
                    if 0 <= v < height and 0 <= u < width and known[v, u]:
                        red, green, blue = red + image[v, u, 0], green + image[v, u, 1], blue + image[v, u, 2]
                        votes += np.float32(1)
            if votes:
                image[y, x, 0], image[y, x, 1], image[y, x, 2] = red / votes, green / votes, blue / votes
