"""Batches of rotations. Quaternions are (w, x, y, z), as in Blender."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def inverse(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def turn(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points through one 4x4 matrix, keeping their type."""
    matrix = matrix.astype(points.dtype)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def from_axis_angle(vectors: np.ndarray) -> np.ndarray:
    """Quaternions."""
    half = np.linalg.norm(vectors, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), vectors / 2 * np.sinc(half / np.pi)], axis=-1)


def to_axis_angle(quaternions: np.ndarray) -> np.ndarray:
    w, vectors = quaternions[..., :1], quaternions[..., 1:]
    angles = 2 * np.arctan2(np.linalg.norm(vectors, axis=-1, keepdims=True), np.abs(w))
    return unit(vectors) * np.copysign(angles, w)


def about(axis: int, angles: np.ndarray | float) -> np.ndarray:
    """Matrices that turn about x, y or z."""
    return to_matrices(from_axis_angle(np.multiply.outer(angles, np.eye(3)[axis])))


def to_matrices(quaternions: np.ndarray) -> np.ndarray:
    w, x, y, z = np.moveaxis(quaternions, -1, 0)
    halves = (
        0.5 - y * y - z * z, x * y - w * z, x * z + w * y,
        x * y + w * z, 0.5 - x * x - z * z, y * z - w * x,
        x * z - w * y, y * z + w * x, 0.5 - x * x - y * y,
    )  # fmt: skip
    return 2 * np.stack(halves, axis=-1).reshape(*w.shape, 3, 3)


def to_quaternions(matrices: np.ndarray) -> np.ndarray:
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices, (-2, -1), (0, 1))
    # Each row is the quaternion times one of its own components; the largest is the best conditioned.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    best = np.einsum("kk...->k...", rows).argmax(axis=0)
    return unit(np.moveaxis(np.take_along_axis(rows, np.asarray(best)[None, None], axis=0)[0], 0, -1))


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """With signs chosen so that each step along the first axis takes the short way round."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(flips, axis=0).astype(quaternions.dtype)])


def blend(first: np.ndarray, second: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """Quaternions part of the way from `first` to `second`, at an even pace."""
    cosine = (first * second).sum(-1, keepdims=True)
    angle = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    of_first, of_second = (part * np.sinc(part * angle) for part in (1 - share, share))
    return unit(of_first * first + np.copysign(of_second, cosine) * second)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest turns that take one direction to another."""
    start, end = unit(start), unit(end)
    halfway = unit(start + end + (3e-7, 5e-7, 7e-7))  # Between opposite directions, any way round will do.
    return to_matrices(unit(np.concatenate([(start * halfway).sum(-1, keepdims=True), np.cross(start, halfway)], -1)))


def axes_from(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Matrices whose x axis is along `first`, and whose y axis is as near to `second` as it can be."""
    x = unit(first)
    z = unit(np.cross(x, second))
    return np.stack(np.broadcast_arrays(x, np.cross(z, x), z), axis=-1)


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def umeyama(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """4x4: the scale, rotation and translation that best take one set of points to another (Umeyama, 1991)."""
    weights = weights / weights.sum()
    source_mean, target_mean = weights @ source, weights @ target
    centred = source - source_mean
    covariance = (target - target_mean).T * weights @ centred
    rotation = nearest_rotation(covariance)
    matrix = np.eye(4)
    matrix[:3, :3] = rotation * (rotation * covariance).sum() / (weights @ (centred**2).sum(1))
    matrix[:3, 3] = target_mean - matrix[:3, :3] @ source_mean
    return matrix
