from dataclasses import dataclass

import numpy as np

from .cameras import unproject
from .depth import contract_far, edge_mask, fill_missing
from .photo_set import PhotoSet


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # [N,3] float32
    colours: np.ndarray  # [N,3] uint8

    @classmethod
    def of(cls, photo_set: PhotoSet) -> "Cloud":
        """The points that the model is shown, by Uni3C's camera-only rules. Missing depth makes no point."""
        depth = contract_far(photo_set.depth)
        kept = (depth > 0) & ~edge_mask(fill_missing(depth))
        return cls(unproject(depth, photo_set.K)[kept], photo_set.photo[kept])
