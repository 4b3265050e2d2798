"""Pinhole cameras in OpenCV's axes (x right, y down, z forward), with pixel centres at +0.5."""

import math
from dataclasses import dataclass

import numpy as np

from .conform import Size
from .errors import InputError, is_bounded
from .limits import check_frame_count

MODEL_ELEVATION = math.radians(5)
NEAREST_METRES = 1e-3
_NEXT_TO_NOTHING = 1e-4  # Focal lengths and pivots are divided by.


@dataclass(frozen=True)
class Cameras:
    """One camera for each frame, in float64."""

    K: np.ndarray  # [F,3,3], in pixels
    w2c: np.ndarray  # [F,4,4]

    @classmethod
    def checked(cls, K: np.ndarray, w2c: np.ndarray) -> "Cameras":
        """Cameras from outside; one K may serve all frames, and w2c may lack its last row."""
        if w2c.ndim != 3 or w2c.shape[1:] not in ((4, 4), (3, 4)):
            raise InputError(f"w2c has shape {w2c.shape}; it must be [frames, 4, 4].")
        count = len(w2c)
        check_frame_count(count)
        if K.shape not in ((3, 3), (1, 3, 3), (count, 3, 3)):
            raise InputError(f"K has shape {K.shape}; it must be [3, 3], or [{count}, 3, 3] to match w2c.")
        check_intrinsics(K)
        poses = check_poses("w2c", w2c)
        return cls(np.broadcast_to(K, (count, 3, 3)).astype(np.float64), poses)

    @classmethod
    def still(cls, K: np.ndarray, frames: int) -> "Cameras":
        return cls(np.tile(K, (frames, 1, 1)), np.tile(np.eye(4), (frames, 1, 1)))

    @classmethod
    def posed(cls, K: np.ndarray, poses: np.ndarray, zooms: np.ndarray) -> "Cameras":
        """From camera-to-world `poses`, and factors on the focal length of `K`, which is one or one for each."""
        zoomed = np.broadcast_to(K, (len(poses), 3, 3)).copy()
        zoomed[:, :2, :2] *= zooms[:, None, None]
        return cls(zoomed, np.linalg.inv(poses))

    def __len__(self) -> int:
        return len(self.w2c)

    def take(self, frames: list[int] | np.ndarray) -> "Cameras":
        return Cameras(self.K[frames], self.w2c[frames])

    def resized(self, old: Size, new: Size) -> "Cameras":
        return Cameras(resize_intrinsics(self.K, old, new), self.w2c)

    def relative_to(self, w2c: np.ndarray) -> "Cameras":
        """The same cameras, in a world that is the frame of the camera `w2c`."""
        return Cameras(self.K, self.w2c @ np.linalg.inv(w2c))


def check_poses(name: str, matrices: np.ndarray) -> np.ndarray:
    """[F,4,4] in float64, from matrices that may lack their last row."""
    if matrices.dtype.kind not in "fiu" or not is_bounded(matrices):
        raise InputError(f"{name} must hold finite numbers only.")
    poses = np.tile(np.eye(4), (len(matrices), 1, 1))
    poses[:, : matrices.shape[1]] = matrices
    turns = poses[:, :3, :3]
    rigid = np.isclose(turns @ turns.transpose(0, 2, 1), np.eye(3), atol=1e-2).all((1, 2))
    rigid &= (np.linalg.det(turns) > 0) & np.isclose(poses[:, 3], (0, 0, 0, 1), atol=1e-4).all(1)
    if not rigid.all():
        raise InputError(
            f"{name}[{rigid.argmin()}] is not a rotation and a translation. Is it scaled, mirrored or transposed?"
        )
    return poses


def check_intrinsics(K: np.ndarray) -> None:
    if K.dtype.kind not in "fiu" or not is_bounded(K):
        raise InputError("The intrinsics must hold finite numbers only.")
    if not (np.allclose(K[..., 2, :], (0, 0, 1), atol=1e-5) and np.allclose(K[..., 1, 0], 0, atol=1e-5)):
        raise InputError("The intrinsics must have the rows (fx 0 cx), (0 fy cy), (0 0 1). Are they transposed?")
    if (K[..., 0, 0] < _NEXT_TO_NOTHING).any() or (K[..., 1, 1] < _NEXT_TO_NOTHING).any():
        raise InputError("The intrinsics' focal lengths must be positive.")


def centred_intrinsics(focal_px: float, size: Size) -> np.ndarray:
    return np.array([[focal_px, 0, size.width / 2], [0, focal_px, size.height / 2], [0, 0, 1]])


def resize_intrinsics(K: np.ndarray, old: Size, new: Size) -> np.ndarray:
    return K * np.array([[new.width / old.width], [new.height / old.height], [1]])


def unproject(depth: np.ndarray, K: np.ndarray) -> np.ndarray:
    """[H,W,3] float32: the point that each pixel's centre sees, in the camera's frame."""
    inverse = np.linalg.inv(K)
    across = (np.arange(depth.shape[1]) + 0.5)[:, None] * inverse[:, 0] + inverse[:, 2]
    down = (np.arange(depth.shape[0]) + 0.5)[:, None] * inverse[:, 1]
    return ((across + down[:, None]) * depth[..., None]).astype(np.float32)


def project(points: np.ndarray, K: np.ndarray) -> np.ndarray:
    """[...,2]: the pixels of points that are in the camera's frame."""
    scaled = points @ K.T
    return scaled[..., :2] / scaled[..., 2:]


def pixels_in_view(points: np.ndarray, K: np.ndarray, w2c: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Their pixels, and whether each is ahead of the camera and within its frame."""
    seen = points @ w2c[:3, :3].T + w2c[:3, 3]
    pixels = project(np.maximum(seen, (-np.inf, -np.inf, NEAREST_METRES)), K)
    return pixels, (seen[:, 2] > NEAREST_METRES) & ((pixels >= 0) & (pixels < size)).all(axis=1)


def rotation(axis: tuple[float, float, float] | np.ndarray, angle: float) -> np.ndarray:
    """4x4: a right-handed turn about a unit axis through the origin."""
    cross = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] += math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
    return matrix


def translation(offset: tuple[float, float, float] | np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def first_model_camera(pivot: float) -> np.ndarray:
    """The first w2c in the world that the weights expect: it looks slightly down at an origin `pivot` metres away."""
    return translation((0, 0, pivot)) @ rotation((1, 0, 0), MODEL_ELEVATION)


def model_pivot(w2c: np.ndarray) -> float | None:
    """The pivot distance of a first camera that is already in the model's world."""
    pivot = float(w2c[2, 3])
    fits = np.allclose(w2c, first_model_camera(pivot), atol=1e-5 * max(pivot, 1))
    return pivot if pivot >= _NEXT_TO_NOTHING and fits else None


def to_model_world(first: np.ndarray, pivot: float) -> np.ndarray:
    """The matrix that takes, from the right, any w2c in the world of `first` into the model's."""
    return np.linalg.inv(first) @ first_model_camera(pivot)
