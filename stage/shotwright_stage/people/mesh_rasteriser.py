"""The body and hand videos that RealisDance reads: the pictures that Uni3C's PyTorch3D settings give."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from ..conditions import Figures
from ..conform import Size

_BODY_LIGHT, _HAND_LIGHT = (0.4, 0.3), (0.3, 0.75)  # ambient and diffuse
_SPECULAR = 0.2  # With the shininess of 0 that the weights were trained on, it is the same everywhere.
_HAND_COLOURS = np.array([(0, 0, 0), (0.5, 1, 0.5), (1, 0.5, 0.5)], np.float32)
_NEAREST_METRES = 1e-3


class Surface(NamedTuple):
    """All that is fixed about the meshes of a shot's people."""

    faces: np.ndarray  # [M,3] int32
    colours: np.ndarray  # [V,3] float32
    is_hand: np.ndarray  # [M] bool
    hand_colours: np.ndarray  # [V,3] float32

    @classmethod
    def of(cls, faces: np.ndarray, colours: np.ndarray, hands: np.ndarray) -> "Surface":
        """`hands` is 1 on a left hand's vertices and 2 on a right's."""
        is_hand = (hands[faces] > 0).all(axis=1)
        return cls(np.array(faces, np.int32), np.array(colours, np.float32), is_hand, _HAND_COLOURS[hands])


def light_for(w2c: np.ndarray) -> np.ndarray:
    """Towards the light, for a camera in the model's world. It is not quite a headlight, and was not in training."""
    return w2c[:3, 2] * (1, 1, -1)


def draw_figures(surface: Surface, vertices: np.ndarray, K: np.ndarray, w2c: np.ndarray, size: Size) -> Figures:
    """One frame, with everything in the model's world. It releases the GIL."""
    body, hands = np.zeros((2, size.height, size.width, 3), np.uint8)
    depth = np.zeros((size.height, size.width), np.float32)
    _draw(*surface, np.ascontiguousarray(vertices, np.float32), K @ w2c[:3], light_for(w2c), body, hands, depth)
    return Figures(body, hands, depth)


@njit(nogil=True, cache=True, error_model="numpy")
def _draw(
    faces: np.ndarray,
    colours: np.ndarray,
    is_hand: np.ndarray,
    hand_colours: np.ndarray,
    vertices: np.ndarray,
    projection: np.ndarray,
    light: np.ndarray,
    body: np.ndarray,
    hands: np.ndarray,
    depth: np.ndarray,
) -> None:
    screen = _project(vertices, projection)
    nearest = _nearest_faces(faces, screen, depth)
    normals, hand_normals = _normals(faces, vertices, np.ones_like(is_hand)), _normals(faces, vertices, is_hand)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if depth[y, x] > 0:
                face = nearest[y, x]
                corners = faces[face, 0], faces[face, 1], faces[face, 2]
                a, b, c = _shares(screen, corners, x, y)
                z = depth[y, x]
                shares = a * screen[corners[0], 2] * z, b * screen[corners[1], 2] * z, c * screen[corners[2], 2] * z
                _shade(corners, shares, colours, normals, light, _BODY_LIGHT, body, x, y)
                if is_hand[face]:
                    _shade(corners, shares, hand_colours, hand_normals, light, _HAND_LIGHT, hands, x, y)


@njit(nogil=True, cache=True, error_model="numpy")
def _project(vertices: np.ndarray, p: np.ndarray) -> np.ndarray:
    """x and y with pixel centres on whole numbers, and the inverse depth, which is 0 behind the camera."""
    screen = np.zeros((len(vertices), 3))
    for at in range(len(vertices)):
        a, b, c = vertices[at, 0], vertices[at, 1], vertices[at, 2]
        z = p[2, 0] * a + p[2, 1] * b + p[2, 2] * c + p[2, 3]
        if _NEAREST_METRES < z < np.inf:
            screen[at, 0] = (p[0, 0] * a + p[0, 1] * b + p[0, 2] * c + p[0, 3]) / z - 0.5
            screen[at, 1] = (p[1, 0] * a + p[1, 1] * b + p[1, 2] * c + p[1, 3]) / z - 0.5
            screen[at, 2] = 1 / z
    return screen


@njit(inline="always", error_model="numpy")
def _shares(screen: np.ndarray, corners: tuple[int, int, int], x: int, y: int) -> tuple[float, float, float]:
    """Barycentric coordinates on the screen."""
    ax, ay = screen[corners[0], 0] - x, screen[corners[0], 1] - y
    bx, by = screen[corners[1], 0] - x, screen[corners[1], 1] - y
    cx, cy = screen[corners[2], 0] - x, screen[corners[2], 1] - y
    a, b, c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    per_area = 1 / (a + b + c)
    return a * per_area, b * per_area, c * per_area


@njit(nogil=True, cache=True, error_model="numpy")
def _nearest_faces(faces: np.ndarray, screen: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Fills `depth`. The result means something only where that is above 0."""
    height, width = depth.shape
    nearest = np.empty((height, width), np.int32)
    for face in range(len(faces)):
        i, j, k = corners = faces[face, 0], faces[face, 1], faces[face, 2]
        if min(screen[i, 2], screen[j, 2], screen[k, 2]) == 0:
            continue
        left = math.ceil(max(min(screen[i, 0], screen[j, 0], screen[k, 0]), 0))
        right = math.floor(min(max(screen[i, 0], screen[j, 0], screen[k, 0]), width - 1))
        top = math.ceil(max(min(screen[i, 1], screen[j, 1], screen[k, 1]), 0))
        bottom = math.floor(min(max(screen[i, 1], screen[j, 1], screen[k, 1]), height - 1))
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                a, b, c = _shares(screen, corners, x, y)
                if a >= 0 and b >= 0 and c >= 0:
                    z = 1 / (a * screen[i, 2] + b * screen[j, 2] + c * screen[k, 2])
                    if depth[y, x] == 0 or z < depth[y, x]:
                        depth[y, x], nearest[y, x] = z, face
    return nearest


@njit(nogil=True, cache=True, error_model="numpy")
def _normals(faces: np.ndarray, vertices: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Of the vertices, from the counted faces, weighted by area."""
    normals = np.zeros((len(vertices), 3), np.float32)
    for face in np.flatnonzero(counted):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis, u, v in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (vertices[j, u] - vertices[i, u]) * (vertices[k, v] - vertices[i, v])
            area -= (vertices[j, v] - vertices[i, v]) * (vertices[k, u] - vertices[i, u])
            normals[i, axis] += area
            normals[j, axis] += area
            normals[k, axis] += area
    for at in range(len(normals)):
        length = math.sqrt(normals[at, 0] ** 2 + normals[at, 1] ** 2 + normals[at, 2] ** 2)
        if length > 0:
            for axis in range(3):
                normals[at, axis] /= length
    return normals


@njit(inline="always")
def _mix(values: np.ndarray, corners: tuple[int, int, int], shares: tuple[float, float, float], axis: int) -> float:
    i, j, k = corners
    return shares[0] * values[i, axis] + shares[1] * values[j, axis] + shares[2] * values[k, axis]


@njit(inline="always")
def _shade(
    corners: tuple[int, int, int],
    shares: tuple[float, float, float],
    colours: np.ndarray,
    normals: np.ndarray,
    light: np.ndarray,
    lighting: tuple[float, float],
    picture: np.ndarray,
    x: int,
    y: int,
) -> None:
    facing = squared = 0.0
    for axis in range(3):
        component = _mix(normals, corners, shares, axis)
        facing, squared = facing + component * light[axis], squared + component**2
    brightness = lighting[0] + lighting[1] * max(facing, 0) / max(math.sqrt(squared), 1e-6)
    for channel in range(3):
        picture[y, x, channel] = np.uint8(
            255 * min(_mix(colours, corners, shares, channel) * brightness + _SPECULAR, 1)
        )
