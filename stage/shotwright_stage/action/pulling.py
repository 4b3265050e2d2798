"""How handles bend the surface around them. The point render, previs and the tracks all go by this."""

import numpy as np
from numba import njit

from .action import Part

f32 = np.float32
_SAME_DEPTH = f32(0.03)  # The cloud, previs and the viewport each smooth the depth in their own way.


def moved(points: np.ndarray, part: Part) -> np.ndarray:
    """[N,3] float32: a part's points, from where the photo has them to where they are now."""
    return _move(points, part.pose.astype(f32), pulls_of(part, np.eye(3), np.eye(3)))


def pulls_of(part: Part, K: np.ndarray, to_output: np.ndarray) -> np.ndarray:
    """For `pull`, to be given places on the image plane of `K` and to answer in the space of `to_output`."""
    depths = part.anchors[:, 2:]
    places, reaches = (part.anchors @ K.T)[:, :2] / depths, part.reaches[:, None]
    pulls = np.hstack([places, depths, depths / reaches / np.diag(K)[:2], 1 / reaches, part.offsets @ to_output.T])
    return pulls[: len(pulls) * bool(part.offsets.any())].astype(f32)


@njit(inline="always")
def pull(u: f32, v: f32, depth: f32, pulls: np.ndarray) -> tuple[f32, f32, f32]:
    """Each handle's weight grows without bound towards its anchor, so there it has its way whatever the others do."""
    x = y = z = f32(0)
    total = f32(1)
    for at in range(len(pulls)):
        apart = max(abs(depth - pulls[at, 2]) - _SAME_DEPTH * pulls[at, 2], f32(0)) * pulls[at, 5]
        across, down = (u - pulls[at, 0]) * pulls[at, 3], (v - pulls[at, 1]) * pulls[at, 4]
        within = f32(1) - across * across - down * down - apart * apart
        if within > 0:
            weight = within * within / (f32(1.000001) - within * within)
            x, y, z = x + weight * pulls[at, 6], y + weight * pulls[at, 7], z + weight * pulls[at, 8]
            total += weight
    return x / total, y / total, z / total


@njit(nogil=True, cache=True, error_model="numpy")
def _move(points: np.ndarray, pose: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    result = np.empty_like(points)
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        offset = pull(x / z, y / z, z, pulls) if len(pulls) else (f32(0), f32(0), f32(0))
        for axis in range(3):
            result[at, axis] = pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z + pose[axis, 3] + offset[axis]
    return result
