"""People in previs: clay figures, lit from their depth alone, hidden by the set and shading the ground they touch."""

import math

import numpy as np
from numba import njit

_CLAY = (226.0, 205.0, 184.0)
_LIGHT = (-0.37, -0.6, -0.71)  # from above the camera's left shoulder
_IN_FRONT = 1.02  # A figure wins a near tie, so that a rough floor does not swallow its feet.
_FACET_METRES = 0.015
_SHADOW_METRES, _SHADOW_DARKNESS = 0.3, 0.45


@njit(nogil=True, cache=True, error_model="numpy")
def draw_clay(
    depth: np.ndarray, nearness: np.ndarray, to_ray: np.ndarray, picture: np.ndarray, seen: np.ndarray
) -> None:
    """`nearness` is the set's inverse depth. Figures are marked in `seen` as far from any pixel of the photo."""
    shadow, facets = _contact_shadow(depth, nearness, to_ray), np.zeros_like(depth)
    for y, x in np.argwhere(depth):
        facets[y, x] = _brightness(depth, to_ray, x, y)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if depth[y, x] > 0 and depth[y, x] * nearness[y, x] < _IN_FRONT:
                brightness = _smoothed(facets, depth, to_ray, x, y)
                for channel in range(3):
                    picture[y, x, channel] = np.uint8(_CLAY[channel] * brightness)
                seen[y, x, 0] = seen[y, x, 1] = -1e4
            elif shadow[y, x] > 0:
                for channel in range(3):
                    picture[y, x, channel] = np.uint8(
                        picture[y, x, channel] * (1 - _SHADOW_DARKNESS * shadow[y, x] ** 2)
                    )


@njit(inline="always")
def _point(to_ray: np.ndarray, x: int, y: int, z: float) -> tuple[float, float, float]:
    u, v = x + 0.5, y + 0.5
    return (to_ray[0, 0] * u + to_ray[0, 1] * v + to_ray[0, 2]) * z, (to_ray[1, 1] * v + to_ray[1, 2]) * z, z


@njit(inline="always")
def _slope(depth: np.ndarray, x: int, y: int, right: int, down: int) -> float:
    """Of the depth, on whichever side does not cross an outline."""
    height, width = depth.shape
    ahead = depth[min(y + down, height - 1), min(x + right, width - 1)] - depth[y, x]
    behind = depth[y, x] - depth[max(y - down, 0), max(x - right, 0)]
    if max(abs(ahead), abs(behind)) < 0.01 * depth[y, x]:
        return (ahead + behind) / 2
    return ahead if abs(ahead) < abs(behind) else behind


@njit(inline="always")
def _brightness(depth: np.ndarray, to_ray: np.ndarray, x: int, y: int) -> float:
    z = depth[y, x]
    across, down = _slope(depth, x, y, 1, 0) / (z * to_ray[0, 0]), _slope(depth, x, y, 0, 1) / (z * to_ray[1, 1])
    per_length = 1 / math.sqrt(across**2 + down**2 + 1)
    facing = (across * _LIGHT[0] + down * _LIGHT[1] - _LIGHT[2]) * per_length
    return 0.3 + 0.2 * per_length + 0.5 * max(facing, 0)


@njit(inline="always")
def _smoothed(facets: np.ndarray, depth: np.ndarray, to_ray: np.ndarray, x: int, y: int) -> float:
    """Depth shows the mesh's flat triangles, so the light is averaged over about one of them."""
    step = min(max(round(_FACET_METRES / 2 / (depth[y, x] * to_ray[0, 0])), 1), 8)
    total = weights = 0.0
    for down in range(-1, 2):
        for right in range(-1, 2):
            v, u = min(max(y + down * step, 0), depth.shape[0] - 1), min(max(x + right * step, 0), depth.shape[1] - 1)
            weight = (abs(depth[v, u] - depth[y, x]) < 0.01 * depth[y, x]) * (2 - abs(down)) * (2 - abs(right))
            total, weights = total + weight * facets[v, u], weights + weight
    return total / weights


@njit(nogil=True, cache=True, error_model="numpy")
def _contact_shadow(depth: np.ndarray, nearness: np.ndarray, to_ray: np.ndarray) -> np.ndarray:
    """0..1: how close each pixel of the set is to a figure."""
    height, width = depth.shape
    shadow = np.zeros((height, width), np.float32)
    for x in range(0, width, 2):
        for y in range(height - 1):
            z = depth[y, x]
            # Only undersides that nearly touch the set cast one.
            if z == 0 or depth[y + 1, x] > 0 or abs(1 / nearness[y, x] - z) > 4 * _SHADOW_METRES:
                continue
            a, b, c = _point(to_ray, x, y, z)
            reach = min(int(_SHADOW_METRES / (z * to_ray[0, 0])), 60)
            radius = reach * z * to_ray[0, 0]
            for v in range(max(y - reach, 0), min(y + reach + 1, height)):
                for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                    p, q, r = _point(to_ray, u, v, 1 / nearness[v, u])
                    squared = (p - a) ** 2 + (q - b) ** 2 + (r - c) ** 2
                    if squared < radius**2:
                        shadow[v, u] = max(shadow[v, u], 1 - math.sqrt(squared) / radius)
    return shadow
