"""Stand-ins as a camera sees them, and as a path meets them."""

import math

import numpy as np
from numba import njit

from .cameras import NEAREST_METRES
from .conform import Size
from .stand_ins import Drawn, StandIns

# A stand-in for something that the photo shows must not flicker through it, so the set wins a near tie.
# More would show where it meets the floor: this hides its lowest 3 cm from a standing photographer.
_SET_WINS = np.float32(1.02)
_LIGHT = (-0.37, -0.6, -0.71)  # from above the left shoulder of the photo's camera

Vector = tuple[float, float, float]


def draw_stand_ins(stand_ins: StandIns, frame: int, K: np.ndarray, w2c: np.ndarray, size: Size) -> Drawn:
    colours, nearness = np.zeros((size.height, size.width, 3), np.uint8), np.zeros(size[::-1], np.float32)
    _draw(
        stand_ins.triangles, stand_ins.colours, stand_ins.owners, stand_ins.poses[frame], K @ w2c[:3], colours, nearness
    )
    with np.errstate(divide="ignore"):
        return Drawn(colours, _SET_WINS / nearness)


def are_crossed(stand_ins: StandIns, ends: np.ndarray, frames: list[int]) -> bool:
    """Whether a face lies between two points, [2,3], each of which is taken at its own frame."""
    before, now = (np.linalg.pinv(stand_ins.poses[at]) @ (*point, 1) for at, point in zip(frames, ends, strict=True))
    return _any_crossed(stand_ins.triangles, stand_ins.owners, before[:, :3].copy(), now[:, :3].copy())


@njit(inline="always")
def _through(m: np.ndarray, p: Vector) -> Vector:
    return (
        m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3],
        m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3],
        m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3],
    )


@njit(inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(inline="always")
def _less(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit(nogil=True, cache=True, error_model="numpy")
def _draw(
    triangles: np.ndarray,
    colours: np.ndarray,
    owners: np.ndarray,
    poses: np.ndarray,
    projection: np.ndarray,
    picture: np.ndarray,
    nearness: np.ndarray,
) -> None:
    """In homogeneous coordinates, where a floor or wall that reaches behind the camera needs no clipping."""
    height, width = nearness.shape
    for face in range(len(triangles)):
        own, pose = triangles[face], poses[owners[face]]
        p, q, r = _through(pose, own[0]), _through(pose, own[1]), _through(pose, own[2])
        a, b, c = _through(projection, p), _through(projection, q), _through(projection, r)
        volume = _dot(a, _cross(b, c))
        if max(a[2], b[2], c[2]) < NEAREST_METRES or volume == 0:
            continue
        left, top, right, bottom = 0.0, 0.0, float(width), float(height)
        if min(a[2], b[2], c[2]) > NEAREST_METRES:
            xs, ys = (a[0] / a[2], b[0] / b[2], c[0] / c[2]), (a[1] / a[2], b[1] / b[2], c[1] / c[2])
            left, top, right, bottom = max(min(xs), left), max(min(ys), top), min(max(xs), right), min(max(ys), bottom)
        if not (left < right and top < bottom):
            continue
        normal = _cross(_less(q, p), _less(r, p))
        facing = -math.copysign(1, volume) * _dot(normal, _LIGHT) / math.sqrt(_dot(normal, normal))
        of_a, of_b, of_c, per_volume = _cross(b, c), _cross(c, a), _cross(a, b), 1 / volume
        for y in range(math.ceil(top - 0.5), math.ceil(bottom - 0.5)):
            for x in range(math.ceil(left - 0.5), math.ceil(right - 0.5)):
                ray = (x + 0.5) * per_volume, (y + 0.5) * per_volume, per_volume
                shares = _dot(of_a, ray), _dot(of_b, ray), _dot(of_c, ray)
                near = shares[0] + shares[1] + shares[2]
                if min(shares) >= 0 and nearness[y, x] < near < 1 / NEAREST_METRES:
                    nearness[y, x] = near
                    for channel in range(3):
                        picture[y, x, channel] = np.uint8(colours[face, channel] * (0.7 + 0.29 * facing))


@njit(nogil=True, cache=True)
def _any_crossed(triangles: np.ndarray, owners: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> bool:
    for face in range(len(triangles)):
        own, start = triangles[face], starts[owners[face]]
        a, b, c = _less(own[0], start), _less(own[1], start), _less(own[2], start)
        step, volume = _less(ends[owners[face]], start), _dot(a, _cross(b, c))
        if volume != 0:
            shares = (
                _dot(step, _cross(b, c)) / volume,
                _dot(step, _cross(c, a)) / volume,
                _dot(step, _cross(a, b)) / volume,
            )
            if min(shares) >= 0 and shares[0] + shares[1] + shares[2] >= 1:
                return True
    return False
