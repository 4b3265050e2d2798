"""The design in scene space, as plain arrays in the set's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError, check_array
from ..limits import MAX_FRAMES, MAX_HANDLES, MAX_OBJECTS
from ..rotations import transform

ARRAY_NAMES = ("object_poses", "handles", "handle_paths")


class Handle(NamedTuple):
    """A drag or a pin."""

    x: float  # the point that it holds, as the photo has it
    y: float
    z: float
    reach: float  # metres over which its pull fades out
    owner: int  # the object that the point is on, from 1, or 0 for the set itself
    is_pin: bool


def default_reach(depth: float) -> float:
    """About a forearm, on someone who fills half the picture."""
    return 0.1 * depth


class Part(NamedTuple):
    """The set, or one of its objects, at one moment."""

    pose: np.ndarray  # [4,4]
    anchors: np.ndarray  # [D,3]: of its own handles
    reaches: np.ndarray  # [D]
    offsets: np.ndarray  # [D,3]: from where the pose alone would take each anchor

    @property
    def is_at_rest(self) -> bool:
        return np.allclose(self.pose, np.eye(4), atol=1e-3) and np.allclose(self.offsets, 0, atol=1e-3)


AT_REST = Part(np.eye(4), np.empty((0, 3)), np.empty(0), np.empty((0, 3)))


@dataclass(frozen=True)
class Action:
    poses: np.ndarray  # [F,O,4,4]: each takes an object's points from where the photo has them
    handles: Sequence[Handle]
    paths: np.ndarray  # [F,D,3]: where each handle is, its object's motion included

    def __post_init__(self) -> None:
        if self.poses.shape[1] > MAX_OBJECTS or len(self.handles) > MAX_HANDLES:
            raise InputError(f"A shot may have {MAX_OBJECTS} objects and {MAX_HANDLES} drags or pins. Remove some.")

    @classmethod
    def none(cls) -> "Action":
        """For a shot of any length."""
        return cls(np.empty((MAX_FRAMES, 0, 4, 4)), (), np.empty((MAX_FRAMES, 0, 3)))

    def __bool__(self) -> bool:
        return bool(self.poses.size or self.handles)

    def parts(self, frame: int) -> list[Part]:
        """The set, and then each object."""
        table, parts = np.array(self.handles, float).reshape(-1, len(Handle._fields)), []
        for owner, pose in enumerate([np.eye(4), *self.poses[frame]]):
            own = table[:, 4] == owner
            anchors = table[own, :3]
            parts.append(Part(pose, anchors, table[own, 3], self.paths[frame, own] - transform(pose, anchors)))
        return parts

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = zip(ARRAY_NAMES, (self.poses, np.array(self.handles, float), self.paths), strict=True)
        return {name: array for name, array in arrays if array.size}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], frames: int, objects: int) -> "Action":
        poses = check_array(arrays, "object_poses", "f", (frames, objects, 4, 4))
        table = check_array(arrays, "handles", "f", (None, len(Handle._fields)))
        paths = check_array(arrays, "handle_paths", "f", (frames, len(table), 3))
        if not ((table[:, 2:4] > 0).all() and np.isin(table[:, 4], range(objects + 1)).all()):
            raise InputError("Each handle needs a positive depth and reach, and an owner that is 0 or an object.")
        handles = [Handle(x, y, z, reach, int(owner), bool(is_pin)) for x, y, z, reach, owner, is_pin in table]
        return cls(poses, handles, paths)
