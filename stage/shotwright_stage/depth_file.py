from pathlib import Path

import numpy as np
from PIL import ImageOps

from .array_file import npy_header
from .conform import Size
from .errors import InputError, reading
from .exr_file import Exr, is_exr
from .limits import MAX_PHOTO_PIXELS, check_size
from .photo_file import open_image

_EXPECTED = "depth (a 16-bit PNG in millimetres, or an .exr, .npy or float TIFF in metres)"
_NEAREST_METRES, _FARTHEST_METRES = 1e-4, 1e9


def read_depth(path: Path, photo: Size) -> np.ndarray:
    """Metres, 0 where missing, at the file's own size, which must have the photo's shape."""
    with reading(path, _EXPECTED):
        read = _read_npy if path.suffix.lower() == ".npy" else _read_exr if is_exr(path) else _read_picture
        depth = clean_depth(read(path))
    size = Size.of(depth)
    if abs(size.width / size.height * photo.height / photo.width - 1) > 0.03:
        raise InputError(f"{path.name} is {size} but the photo is {photo}. Give depth with the same framing.")
    if not depth.any():
        raise InputError(f"{path.name} holds no depth: every value is zero, negative or not a number.")
    return depth


def clean_depth(depth: np.ndarray) -> np.ndarray:
    """NaN, infinity and negative values are other tools' ways to say missing."""
    with np.errstate(over="ignore", invalid="ignore"):
        metres = np.asarray(depth, np.float32)
    return np.where((metres >= _NEAREST_METRES) & (metres <= _FARTHEST_METRES), metres, np.float32(0))


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        stored, fortran_order, dtype = npy_header(file)
        shape = tuple(side for side in stored if side != 1)
        if len(shape) != 2:
            raise ValueError(f"its shape is {shape}, not [height, width].")
        check_size(path.name, shape[1], shape[0], MAX_PHOTO_PIXELS)
        if dtype.kind != "f":
            raise ValueError(f"it holds {dtype}, which may be millimetres. Save metres as floats.")
        return np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran_order else "C")


def _read_exr(path: Path) -> np.ndarray:
    return Exr(path).depth()


def _read_picture(path: Path) -> np.ndarray:
    with open_image(path) as image:
        if not image.mode.startswith(("I", "F")):
            raise ValueError(f"it is a picture in mode {image.mode}, not 16-bit grey, so it holds no distances.")
        return np.asarray(ImageOps.exif_transpose(image), np.float32) / (1 if image.mode == "F" else 1000)
