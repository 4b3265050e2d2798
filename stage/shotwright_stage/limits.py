"""The largest inputs that are accepted; docs/files.md states them."""

import io
import math
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError

MAX_PHOTO_PIXELS = 160_000_000
MAX_EXR_VALUES = 1 << 29  # over all its channels
MAX_RASTER_PIXELS = 4096 * 4096
MAX_CLIP_PIXELS = 8192 * 4320
MAX_VIDEO_PIXELS = 2048 * 2048
MIN_SIDE = 16
MAX_FRAMES = 1601
MAX_ASPECT = 8
MAX_TEXT_BYTES = 65_536
MAX_DESIGN_BYTES = 4 << 20
MAX_ARRAY_FILE_BYTES = 1 << 30
MAX_PICKLE_STEPS = 1 << 24  # Each may make a Python object, of some 64 bytes.
MAX_MOTION_FRAMES = 100_000
MAX_KEYED_FRAMES = 25_000
MAX_BONES = 2000
MAX_OBJECTS = 32
MAX_HANDLES = 128
MAX_TRACKS = 5000
MAX_STAND_INS, MAX_STAND_IN_FACES = 256, 1_000_000


class BoundedFile(io.BufferedReader):
    """A plain file sets aside all that it is asked for, and parsers ask for whatever length a damaged one declares."""

    def __init__(self, path: Path) -> None:
        self._size = path.stat().st_size
        super().__init__(io.FileIO(path))

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size))

    def __repr__(self) -> str:
        return repr(str(self.name))  # Pillow's messages quote it.


def check_size(what: str, width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError(f"{what} is {width}x{height}, over the limit of {max_pixels / 1e6:.1f} megapixels. Shrink it.")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{what} is {width}x{height}; each side needs at least {MIN_SIDE} pixels.")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(f"{what} is {width}x{height}, more than {MAX_ASPECT} to 1. Crop it.")


def check_bytes(size: int) -> None:
    """Of what a file unpacks to. For use while `reading` it."""
    if size > MAX_ARRAY_FILE_BYTES:
        raise ValueError(f"it holds over {MAX_ARRAY_FILE_BYTES >> 30} GB.")


def unpacked_bytes(shape: Iterable[int], item_bytes: int) -> int:
    """Nothing counts as zero: an empty array's other sides cost memory as soon as it is summed or converted."""
    return math.prod(max(side, 1) for side in shape) * max(item_bytes, 1)


def check_frame_count(count: int) -> None:
    if not 1 <= count <= MAX_FRAMES:
        raise InputError(f"The shot has {count} frames at 16 fps; it needs 1 to {MAX_FRAMES} (100 seconds).")
