from dataclasses import dataclass

import numpy as np

from .cameras import unproject
from .depth import contract_far, edge_mask, fill_missing
from .photo_set import PhotoSet

_FARTHEST_WITH_PEOPLE = 100


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # [N,3] float32
    colours: np.ndarray  # [N,3] uint8
    hole_level: float = 127.5  # what shows where points are missing or thin

    @classmethod
    def of(cls, photo_set: PhotoSet, with_people: bool = False, left_out: np.ndarray | None = None) -> "Cloud":
        """The points that the model is shown. Uni3C's two paths differ in far depth and in the colour of holes."""
        depth = shown_depth(photo_set.depth, with_people)
        kept = (depth > 0) & ~edge_mask(fill_missing(depth))
        if left_out is not None:
            kept &= left_out == 0
        return cls(unproject(depth, photo_set.K)[kept], photo_set.photo[kept], 0 if with_people else cls.hole_level)

    def joined(self, other: "Cloud") -> "Cloud":
        return Cloud(np.vstack([self.points, other.points]), np.vstack([self.colours, other.colours]), self.hole_level)


def shown_depth(depth: np.ndarray, with_people: bool) -> np.ndarray:
    return np.minimum(depth, _FARTHEST_WITH_PEOPLE) if with_people else contract_far(depth)
