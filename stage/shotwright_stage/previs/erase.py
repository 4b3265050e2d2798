import numpy as np

from ..depth import fill_missing
from ..fill import fill_smoothly
from ..masks import grow, pixel_scale
from ..photo_set import PhotoSet
from .patches import fill_with_patches


def erase(photo_set: PhotoSet, mask: np.ndarray) -> PhotoSet:
    """The set with these pixels replaced by a guess at what is behind them."""
    scale = pixel_scale(photo_set.photo)
    # Estimated depth spills further past an outline than colour does.
    of_colour, of_depth = (grow(mask > 0, round(reach * scale) + 1) for reach in (3, 10))
    if not photo_set.depth[~of_depth].any():
        return photo_set
    depth = np.where(of_depth, fill_missing(np.where(of_depth, np.float32(0), photo_set.depth)), photo_set.depth)
    guess = fill_smoothly(photo_set.photo, ~of_colour)
    photo = fill_with_patches(guess, ~of_colour, np.log(fill_missing(depth)))
    return PhotoSet((photo + 0.5).astype(np.uint8), depth, photo_set.K)
