import math
from dataclasses import dataclass

import numpy as np

from ..people.body import Body
from ..people.skeleton import pose_joints
from ..rotations import about, blend, continuous, to_matrices, to_quaternions, turn, unit

JOIN_SECONDS = 0.4


@dataclass(frozen=True)
class Motion:
    """A performance in metres, with Z up and the ground at z = 0."""

    rotations: np.ndarray  # [T,55,4]: each joint's turn from rest, within its parent
    root: np.ndarray  # [T,3]: where the pelvis is
    fps: float

    @property
    def seconds(self) -> float:
        return (len(self.root) - 1) / self.fps

    def at(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rotations and root at these times. The first and last poses hold beyond the ends."""
        frames = np.clip(seconds * self.fps, 0, len(self.root) - 1)
        before = frames.astype(int)
        after, share = np.minimum(before + 1, len(self.root) - 1), (frames - before)[:, None].astype(np.float32)
        rotations = blend(self.rotations[before], self.rotations[after], share[:, None])
        return rotations, self.root[before] * (1 - share) + self.root[after] * share

    def resampled(self, fps: float) -> "Motion":
        return Motion(*self.at(np.arange(math.ceil(round(self.seconds * fps, 3)) + 1) / fps), fps)

    def joints(self, body: Body) -> np.ndarray:
        """[T,55,3]."""
        return pose_joints(body.joints, to_matrices(self.rotations), self.root)[1]

    def smoothed(self, seconds: float) -> "Motion":
        frames = seconds * self.fps
        return Motion(unit(smooth(continuous(self.rotations), frames)), smooth(self.root, frames), self.fps)

    def placement_after(self, rotation: np.ndarray, root: np.ndarray) -> np.ndarray:
        """4x4: the turn and shift along the ground that make this start over a pelvis, and facing its way."""
        matrix = np.eye(4)
        matrix[:3, :3] = about(2, heading(to_matrices(rotation) @ to_matrices(self.rotations[0, 0]).T))
        matrix[:2, 3] = (root - matrix[:3, :3] @ self.root[0])[:2]
        return matrix

    def moved(self, matrix: np.ndarray) -> "Motion":
        rotations = self.rotations.copy()
        rotations[:, 0] = to_quaternions(matrix[:3, :3] @ to_matrices(rotations[:, 0]))
        return Motion(rotations, turn(matrix[:3, :3], self.root) + matrix[:3, 3], self.fps)

    def then(self, other: "Motion") -> "Motion":
        """The other starts from where this is a moment before its end, and takes over in that moment."""
        other = other.resampled(self.fps)
        overlap = join_frames(len(self.root), len(other.root), self.fps) + 1
        other = other.moved(other.placement_after(self.rotations[-overlap, 0], self.root[-overlap]))
        share = np.linspace(0, 1, overlap)[:, None]
        share = share * share * (3 - 2 * share)
        rotations = blend(self.rotations[-overlap:], other.rotations[:overlap], share[:, None])
        root = self.root[-overlap:] * (1 - share) + other.root[:overlap] * share
        return Motion(
            np.concatenate([self.rotations[:-overlap], rotations, other.rotations[overlap:]]),
            np.concatenate([self.root[:-overlap], root, other.root[overlap:]]),
            self.fps,
        )


def join_frames(first_count: int, second_count: int, fps: float) -> int:
    return min(round(JOIN_SECONDS * fps), first_count - 1, second_count - 1)


def heading(matrix: np.ndarray) -> float:
    """The angle of the turn about Z that is nearest to this one."""
    return math.atan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1])


def smooth(values: np.ndarray, deviation: float) -> np.ndarray:
    """A Gaussian blur along the first axis. It keeps both ends, and any steady travel, exactly."""
    reach = min(math.ceil(3 * deviation), len(values) - 1)
    if reach == 0:
        return values
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    result = np.zeros_like(values)
    for start, weight in enumerate((weights / weights.sum()).tolist()):
        result += weight * padded[start : start + len(values)]
    return result
