from dataclasses import dataclass

import numpy as np

from ..cameras import unproject
from ..depth import contract_far, fill_missing
from ..masks import grow, pixel_scale
from ..photo_set import PhotoSet

_WIDEST_BLUR = 10  # pixels of a 480p video
_LEAST_CORE = 0.35
_SHARP = 0.02


@dataclass(frozen=True)
class Cutout:
    """An object of the photo, within the rectangle that holds it."""

    window: tuple[slice, slice]
    mask: np.ndarray  # [h,w] bool
    core: np.ndarray  # the part of the mask that is clear of its outline
    depth: np.ndarray  # [h,w], complete
    K: np.ndarray  # in the rectangle's own pixels

    @classmethod
    def of(cls, photo_set: PhotoSet, mask: np.ndarray) -> "Cutout":
        """Near its outline a depth map mixes an object with what is behind it, so the depth there comes from within."""
        rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
        window = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        own, depth = mask[window] > 0, contract_far(photo_set.depth)
        depth = depth[window] if depth[window][own].any() else fill_missing(depth)[window]
        core = own & (depth > 0)
        inner, least = np.pad(own, 1), _LEAST_CORE * core.sum()
        for _ in range(round(_WIDEST_BLUR * pixel_scale(mask)) + 1):
            inner = ~grow(~inner, 1)
            if (core & inner[1:-1, 1:-1]).sum() < least:
                break
            core &= inner[1:-1, 1:-1]
        nearest, farthest = np.quantile(depth[core], (0.02, 0.98))
        core &= (depth > nearest / 1.05) & (depth < farthest * 1.05)
        inward = fill_missing(np.where(core, depth, np.float32(0)))
        kept = own & (np.abs(depth - inward) < _SHARP * inward)  # A good depth map is right up to the outline.
        K = photo_set.K.copy()
        K[:2, 2] -= columns[0], rows[0]
        return cls(window, own, core, np.where(kept, depth, inward), K)

    def points(self) -> np.ndarray:
        """[N,3], in the order of the mask's pixels."""
        return unproject(self.depth, self.K)[self.mask]
