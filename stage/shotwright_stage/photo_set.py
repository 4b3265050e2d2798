from dataclasses import dataclass

import numpy as np
from PIL import Image

from .cameras import resize_intrinsics
from .conform import Size
from .depth import resize_depth
from .errors import InputError


@dataclass(frozen=True)
class PhotoSet:
    """A photo with the depth of each pixel. Its world is the frame of the camera that took it."""

    photo: np.ndarray  # [H,W,3] uint8, sRGB
    depth: np.ndarray  # [H,W] float32 metres, 0 where missing
    K: np.ndarray  # [3,3]

    def __post_init__(self) -> None:
        if not self.depth.any():
            raise InputError("The set has no points: all of its depth is missing. Use another depth map.")

    @property
    def size(self) -> Size:
        return Size.of(self.photo)

    def resized(self, size: Size) -> "PhotoSet":
        return PhotoSet(
            resize_photo(self.photo, size), resize_depth(self.depth, size), resize_intrinsics(self.K, self.size, size)
        )


def resize_photo(photo: np.ndarray, size: Size) -> np.ndarray:
    if Size.of(photo) == size:
        return np.ascontiguousarray(photo)
    return np.asarray(Image.fromarray(photo).resize(size, Image.Resampling.BICUBIC))
