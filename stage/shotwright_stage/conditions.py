"""Everything that an engine is told about a shot's picture."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .cameras import Cameras
from .conform import Size
from .depth_file import clean_depth
from .errors import InputError
from .limits import MAX_RASTER_PIXELS, check_size
from .photo_set import PhotoSet

ARRAY_NAMES = ("image", "K", "w2c", "depth", "photo", "photo_K", "photo_w2c", "noise")


class Frame(NamedTuple):
    render: np.ndarray  # [H,W,3] uint8
    hole_mask: np.ndarray  # [H,W] uint8, 255 where no point lands


class PlacedSet(NamedTuple):
    photo_set: PhotoSet
    w2c: np.ndarray  # of the photo's camera, in the model's world


@dataclass(frozen=True)
class Conditions:
    image: np.ndarray  # [H,W,3] uint8: the first frame, at the video's size
    cameras: Cameras  # at the video's size, in the model's world
    frames: Callable[[], Iterator[Frame]]  # made on demand, so that a long shot need not fit in memory
    source: PlacedSet | None = None
    noise: np.ndarray | None = None

    @property
    def size(self) -> Size:
        return Size.of(self.image)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the frames, under the names that a conditions file and the wire share."""
        arrays = {"image": self.image, "K": self.cameras.K, "w2c": self.cameras.w2c}
        if self.source:
            photo_set, w2c = self.source
            arrays["depth"] = photo_set.depth
            if photo_set.photo is not self.image:
                arrays |= {"photo": photo_set.photo, "photo_K": photo_set.K, "photo_w2c": w2c}
        if self.noise is not None:
            arrays["noise"] = self.noise
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], frames: Callable[[], Iterator[Frame]]) -> "Conditions":
        """The inverse of `arrays`, for values that nobody has checked yet."""
        needed = ["image", "K", "w2c", *(["depth", "photo_K", "photo_w2c"] if "photo" in arrays else [])]
        if missing := [name for name in needed if name not in arrays]:
            raise InputError(f"The conditions lack {', '.join(missing)}.")
        if unknown := sorted(set(arrays) - set(ARRAY_NAMES)):
            raise InputError(f"This version cannot use {', '.join(unknown)}. Update the backend.")
        image, cameras = check_picture("image", arrays["image"]), Cameras.checked(arrays["K"], arrays["w2c"])

        source = None
        if "depth" in arrays:
            photo, taken_with = image, cameras
            if "photo" in arrays:
                photo = check_picture("photo", arrays["photo"])
                taken_with = Cameras.checked(arrays["photo_K"], arrays["photo_w2c"][None])
            depth = arrays["depth"]
            if depth.shape != photo.shape[:2] or depth.dtype.kind != "f":
                raise InputError(f"depth is {depth.dtype} {depth.shape}; it must be float {photo.shape[:2]}.")
            source = PlacedSet(PhotoSet(photo, clean_depth(depth), taken_with.K[0]), taken_with.w2c[0])

        noise = arrays.get("noise")
        if noise is not None and not (noise.dtype.kind == "f" and np.isfinite(noise).all()):
            raise InputError("noise must hold finite floats only.")
        return cls(image, cameras, frames, source, noise)


def check_picture(name: str, picture: np.ndarray) -> np.ndarray:
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError(f"{name} is {picture.dtype} {picture.shape}; it must be uint8 [height, width, 3].")
    check_size(name, *Size.of(picture), MAX_RASTER_PIXELS)
    return picture
