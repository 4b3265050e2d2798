"""Which way is up, and where the floor is, from depth alone."""

import math

import numpy as np

from .cameras import unproject
from .conform import video_size
from .level import Level
from .photo_set import PhotoSet

CAMERA_UP = np.array([0.0, -1.0, 0.0])
EYE_HEIGHT = 1.6

_SAMPLED_AREA = 160 * 120
_CANDIDATES = 400
_MAX_TILT, _MAX_ROLL = math.radians(65), math.radians(25)
_NORMAL_AGREEMENT = math.cos(math.radians(20))
_THICKNESS_OF_HEIGHT = 0.04
_MIN_SHARE, _CERTAIN_SHARE = 0.03, 0.15


def find_floor(photo_set: PhotoSet) -> Level | None:
    """The plane that best acts as a floor: large, facing up, near the camera, and with little beneath it."""
    points, normals = _surface(photo_set)
    heights = -np.einsum("ij,ij->i", points, normals)
    rolls = np.arctan2(normals[:, 0], -normals[:, 1])
    seeds = np.flatnonzero((np.abs(normals[:, 2]) < math.sin(_MAX_TILT)) & (np.abs(rolls) < _MAX_ROLL))
    if len(seeds) < _MIN_SHARE * _SAMPLED_AREA:
        return None
    seeds = np.random.default_rng(0).choice(seeds, _CANDIDATES)

    def inliers(up: np.ndarray, height: float) -> np.ndarray:
        return (np.abs(points @ up + height) < _THICKNESS_OF_HEIGHT * height) & (normals @ up > _NORMAL_AGREEMENT)

    def score(seed: int) -> float:
        beneath = points @ normals[seed] < -1.25 * heights[seed]
        # A table has the floor beneath it; a hilltop has the valley, but that is far away.
        beneath &= points[:, 2] < 2.5 * points[seed, 2]
        return inliers(normals[seed], heights[seed]).sum() - 2 * beneath.sum()

    best = max(seeds.tolist(), key=score)
    up, height = normals[best], float(heights[best])
    for _ in range(5):
        floor = points[inliers(up, height)]
        if len(floor) < _MIN_SHARE * _SAMPLED_AREA:
            return None
        # A plane is linear in inverse depth, which is also where depth's noise is most even.
        plane = np.linalg.lstsq(floor / floor[:, 2:], -1 / floor[:, 2], rcond=None)[0]
        height = 1 / float(np.linalg.norm(plane))
        up = plane * height
    level = Level.from_up(up, height)
    if len(floor) < _CERTAIN_SHARE * len(points):
        # A small patch of ground may be a slope. Cameras are mostly held level, and the photo's edges can tell.
        upright = Level(level.tilt, 0, height).up
        if _edges_along(photo_set, upright) > 1.1 * _edges_along(photo_set, up):
            return Level(level.tilt, 0, float(np.median(-floor @ upright)))
    return level


def _edges_along(photo_set: PhotoSet, up: np.ndarray) -> float:
    """How much of the photo's outlines runs plumb, or level with the horizon, if this is up."""
    small = photo_set.resized(video_size(*photo_set.size, 16 * _SAMPLED_AREA))
    down, across = np.gradient(small.photo.mean(axis=2, dtype=np.float32))
    # Summing squared gradients over 4x4 blocks leaves their common direction, with its angle doubled.
    squared = ((across + 1j * down) ** 2).reshape(small.size.height // 4, 4, -1, 4).mean((1, 3))
    y, x = 4 * np.indices(squared.shape) + 2
    vanishing = small.K @ up
    plumb = vanishing[0] - x * vanishing[2] + 1j * (vanishing[1] - y * vanishing[2])
    error = np.angle(squared**2 * np.conj(plumb) ** 4) / 4
    return float((np.sqrt(np.abs(squared)) * np.exp(-((error / math.radians(3)) ** 2))).sum())


def level_with(photo_set: PhotoSet, up: np.ndarray) -> Level:
    """With the direction known, the floor is the commonest height of what faces up, or else the lowest point."""
    points, normals = _surface(photo_set)
    drops = -points @ up
    flat = np.sort(drops[(normals @ up > _NORMAL_AGREEMENT) & (drops > 0)])
    if len(flat) < _MIN_SHARE * _SAMPLED_AREA:
        return Level.from_up(up, max(float(np.quantile(drops, 0.98)), 0.0) if len(drops) else EYE_HEIGHT)
    ends = np.searchsorted(flat, flat * (1 + 2 * _THICKNESS_OF_HEIGHT))
    start = int(np.argmax(ends - np.arange(len(flat))))
    return Level.from_up(up, float(np.median(flat[start : ends[start]])))


def _surface(photo_set: PhotoSet) -> tuple[np.ndarray, np.ndarray]:
    """A coarse grid of points, and their unit normals facing the camera."""
    small = photo_set.resized(video_size(*photo_set.size, _SAMPLED_AREA))
    grid = unproject(np.where(small.depth > 0, small.depth, np.nan), small.K).astype(np.float64)
    points = grid[2:-2, 2:-2].reshape(-1, 3)
    normals = np.cross(grid[4:, 2:-2] - grid[:-4, 2:-2], grid[2:-2, 4:] - grid[2:-2, :-4]).reshape(-1, 3)
    lengths = np.linalg.norm(normals, axis=1)
    valid = (lengths > 0) & np.isfinite(points[:, 2])
    return points[valid], normals[valid] / lengths[valid, None]
