"""The artist's own meshes in the set. Each moves as a whole, and has a plain colour on each face."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from .cameras import unproject
from .cloud import Cloud
from .errors import InputError, check_array
from .limits import MAX_STAND_IN_FACES, MAX_STAND_INS
from .rotations import transform

ARRAY_NAMES = ("stand_in_triangles", "stand_in_colours", "stand_in_owners", "stand_in_poses")


class Drawn(NamedTuple):
    """The stand-ins alone, in one view."""

    colours: np.ndarray  # [H,W,3] uint8
    depth: np.ndarray  # [H,W] float32, infinite where there is none

    def as_points(self, K: np.ndarray, w2c: np.ndarray) -> Cloud:
        """One for each pixel, so that they get the look of the set's own."""
        covered = np.isfinite(self.depth)
        points = unproject(np.where(covered, self.depth, 0), K)[covered]
        return Cloud(transform(np.linalg.inv(w2c), points), self.colours[covered])

    def covers(self, nearness: np.ndarray) -> np.ndarray:
        """Where they hide a picture with this inverse depth."""
        return 1 / self.depth > nearness


@dataclass(frozen=True)
class StandIns:
    triangles: np.ndarray  # [M,3,3] float32, in their own mesh's space
    colours: np.ndarray  # [M,3] uint8
    owners: np.ndarray  # [M] uint8: which mesh
    poses: np.ndarray  # [F,S,4,4]: from each mesh's space to the set's frame

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, field.name) for name, field in zip(ARRAY_NAMES, fields(self), strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], frames: int) -> "StandIns | None":
        triangles = check_array(arrays, "stand_in_triangles", "f", (None, 3, 3))
        if not len(triangles):
            return None
        colours = check_array(arrays, "stand_in_colours", "u", (len(triangles), 3))
        owners = check_array(arrays, "stand_in_owners", "ui", (len(triangles),))
        poses = check_array(arrays, "stand_in_poses", "f", (frames, None, 4, 4))
        if len(triangles) > MAX_STAND_IN_FACES or poses.shape[1] > MAX_STAND_INS:
            raise InputError(f"A shot may have {MAX_STAND_INS} stand-ins, with {MAX_STAND_IN_FACES} triangles in all.")
        if not 0 <= owners.min() <= owners.max() < poses.shape[1]:
            raise InputError("Each of the stand_in_owners must be the number of one of the stand_in_poses, from 0.")
        kinds = zip((triangles, colours, owners, poses), (np.float32, np.uint8, np.uint8, np.float64), strict=True)
        return cls(*(np.array(array, kind, order="C") for array, kind in kinds))
