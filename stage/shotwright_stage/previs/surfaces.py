"""Splits a depth map into surfaces with clean outlines, and finds what hides what."""

import math

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from ..conform import Size
from ..depth import contract_far, fill_missing, resize_depth
from ..masks import grow, pixel_scale
from ..photo_set import PhotoSet

# Neighbours whose depths differ by more than this factor are on different surfaces.
CUT = 1.1
# A slope this steep, in log depth per pixel of a 480p video, is an estimator's blur of an edge.
_RAMP = 0.012


def sharp_disparity(photo_set: PhotoSet) -> np.ndarray:
    """Complete inverse depth in which each blurred edge has become a step, on the photo's own outline."""
    scale = pixel_scale(photo_set.depth)
    depth = fill_missing(_without_false_readings(contract_far(photo_set.depth), scale))
    slope = np.hypot(*np.gradient(np.log(depth)))
    # Ground near the horizon is steep too, but over a wide band, which this opening measures.
    slope -= _opened(slope, round(10 * scale))
    disparity = 1 / depth
    # A pole is all edge, yet the crest of it is a surface.
    crest = (disparity > CUT**2 * _opened(disparity, round(3 * scale))) & (disparity > 0.99 * grow(disparity, 2))
    unsure = grow(slope > _RAMP / scale, round(2 * scale)) & ~crest
    sharp = _spread(disparity, unsure, photo_set.photo.astype(np.float32), 12 * scale)
    sharp = _smooth_surfaces(sharp, scale)
    # Outline pixels mix both surfaces' colours. On the nearer one they are a thin rim; on the farther, a ghost.
    nearest = grow(sharp, 1)
    return np.where(nearest > CUT * sharp, nearest, sharp)


def _without_false_readings(depth: np.ndarray, scale: float) -> np.ndarray:
    """Around the gaps in a sensor's depth, glare and reflections leave wild values. Make those gaps too."""
    if depth.all():
        return depth
    step = max(round(5 * scale), 1)
    windows = sliding_window_view(np.pad(depth[step // 2 :: step, step // 2 :: step], 5), (11, 11))
    windows = np.sort(windows.reshape(*windows.shape[:2], -1))
    middle = (windows.shape[2] + (windows == 0).sum(axis=2, keepdims=True) - 1) // 2
    typical = resize_depth(np.take_along_axis(windows, middle, axis=2)[..., 0], Size.of(depth))
    wild = grow(depth == 0, 2 * step) & ((depth > 1.15 * typical) | (2 * depth < typical))
    return depth if wild[depth > 0].all() else np.where(wild, np.float32(0), depth)


def _smooth_surfaces(disparity: np.ndarray, scale: float) -> np.ndarray:
    """Melt noise and small steps, which would crack open. Neighbours count in opposite pairs, so planes stay put."""
    for step in (max(round(reach * scale), 1) for reach in (1, 2, 4, 1)):
        for _ in range(2):
            before, here, after = disparity[: -2 * step], disparity[step:-step], disparity[2 * step :]
            joined = np.maximum(np.maximum(before, here), after) < CUT**2 * np.minimum(np.minimum(before, here), after)
            disparity = disparity.copy()
            disparity[step:-step] = np.where(joined, (before + here + after) / 3, here)
            disparity = disparity.T
    return disparity


def _opened(values: np.ndarray, radius: int) -> np.ndarray:
    """Without the peaks and ridges that are narrower than a square."""
    return grow(-grow(-values, radius), radius)


@njit(nogil=True, cache=True)
def _spread(disparity: np.ndarray, unsure: np.ndarray, photo: np.ndarray, reach: float) -> np.ndarray:
    """Each unsure pixel joins the sure surface that it can reach with the least change of colour and depth."""
    height, width = disparity.shape
    result = disparity.copy()
    cost = np.where(unsure, np.float32(np.inf), np.float32(0))
    travelled = np.zeros((height, width), np.float32)
    for step in (1, -1, 1, -1):
        for y in range(height) if step > 0 else range(height - 1, -1, -1):
            for x in range(width) if step > 0 else range(width - 1, -1, -1):
                if not unsure[y, x]:
                    continue
                for v, u in ((y - step, x), (y, x - step)):
                    if not (0 <= v < height and 0 <= u < width) or travelled[v, u] >= reach:
                        continue
                    change = 2 + 30 * abs(math.log(result[v, u] / disparity[y, x]))
                    for channel in range(3):
                        change += abs(photo[v, u, channel] - photo[y, x, channel])
                    if cost[v, u] + change < cost[y, x]:
                        cost[y, x], travelled[y, x] = cost[v, u] + change, travelled[v, u] + 1
                        result[y, x] = result[v, u]
    return result


def occluders(disparity: np.ndarray, focal_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that a moving camera may see behind, and those on the far side of their outlines."""
    hiding, behind = np.zeros(disparity.shape, np.bool_), np.zeros(disparity.shape, np.bool_)
    # Allow for a move sideways of a third of the set's median depth, and half of that up or down.
    parallax = focal_px / float(np.median(disparity)) / 3
    planes = disparity, hiding, behind
    for turned, reach in ((planes, parallax), (tuple(plane.T for plane in planes), parallax / 2)):
        _scan(*(plane[:, ::-1] for plane in turned), reach)
        _scan(*(plane[::-1] for plane in turned), reach)
    return hiding, behind


@njit(nogil=True, cache=True)
def _scan(disparity: np.ndarray, hiding: np.ndarray, behind: np.ndarray, parallax: float) -> None:
    for y in range(disparity.shape[0]):
        far, until = np.float32(0), 0.0
        for x in range(1, disparity.shape[1]):
            here, before = disparity[y, x], disparity[y, x - 1]
            if here > CUT * before:
                behind[y, x - 1] = True
                far = min(far, before) if x < until else before
                until = max(until, x + min(parallax * (here - before), disparity.shape[1] / 4))
            if x < until and here > 1.03 * far and CUT * here > before:
                hiding[y, x] = True
            else:
                until = 0.0
