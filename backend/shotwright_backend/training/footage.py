"""The frames of a video or a folder, and how they are cut and cropped into clips."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shotwright_stage.conform import FRAME_STEP, MODEL_FPS, Size
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_VIDEO_PIXELS, check_size
from shotwright_stage.photo_file import read_photo
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.video.clips import frame_times, pictures_of, size_and_comment

BUCKETS = Size(768, 480), Size(720, 512), Size(608, 608), Size(512, 720), Size(480, 768)  # Uni3C's
PICTURE_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp"


class Cut(NamedTuple):
    frames: int = 81
    size: Size | None = None  # None: the bucket of the nearest shape
    fps: float = MODEL_FPS  # of frames that have no times of their own

    def size_for(self, source: Size) -> Size:
        def misfit(bucket: Size) -> float:
            return abs(math.log(bucket.width * source.height / (bucket.height * source.width)))

        return self.size or min(BUCKETS, key=misfit)

    def spans(self, times: np.ndarray) -> np.ndarray:
        """[clips,F]: the frames nearest to the model's times. Footage that is too short makes a shorter clip."""
        wanted = times[0] + np.arange(math.floor((times[-1] - times[0] + 1e-4) * MODEL_FPS) + 1) / MODEL_FPS
        length = min(self.frames, (len(wanted) - 1) // FRAME_STEP * FRAME_STEP + 1)
        if length == 1:
            raise InputError(f"It lasts {len(wanted)} frame(s) at {MODEL_FPS} fps. A clip needs at least 5.")
        return nearest(times, wanted)[: len(wanted) // length * length].reshape(-1, length)


class Footage:
    def __init__(self, path: Path, fps: float = MODEL_FPS) -> None:
        self._path, self._files = path, pictures_in(path) if path.is_dir() else []
        if self._files:
            self.size, self.times = read_photo(self._files[0]).full_size, np.arange(len(self._files)) / fps
        else:
            self.size, self.times = size_and_comment(path)[0], frame_times(path)

    def pictures(self, numbers: np.ndarray, size: Size) -> Iterator[np.ndarray]:
        """`numbers` never go back."""
        if self._files:
            return (resize_photo(read_photo(self._files[at]).pixels, size) for at in numbers)
        return pictures_of(self._path, size, np.bincount(numbers))


def parse_size(text: str) -> Size:
    if (
        not (sides := re.fullmatch(r"(\d{1,5})x(\d{1,5})", text))
        or (size := Size(*map(int, sides.groups()))) != size.floored()
    ):
        raise InputError(f"{text} is not a size that Wan takes. Give two multiples of 16, as in 768x480.")
    check_size("The clips' size", *size, MAX_VIDEO_PIXELS)
    return size


def nearest(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted((times[:-1] + times[1:]) / 2, wanted, "right")


def pictures_in(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("*") if file.suffix.lower() in PICTURE_SUFFIXES]
    if not files:
        raise InputError(f"{folder} holds no PNG, JPEG or WebP pictures. Check the path.")
    return sorted(files, key=lambda file: in_counting_order(file.name))


def in_counting_order(name: str) -> list[int | str]:
    """So that frame 10 comes after frame 9."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def covering(source: Size, size: Size) -> Size:
    """The smallest of the source's shape from which `size` can be cropped."""
    scale = max(size.width / source.width, size.height / source.height)
    return Size(max(round(source.width * scale), size.width), max(round(source.height * scale), size.height))


def crop_corner(cover: Size, size: Size) -> tuple[int, int]:
    return (cover.width - size.width) // 2, (cover.height - size.height) // 2


def cropped(picture: np.ndarray, size: Size) -> np.ndarray:
    left, top = crop_corner(Size.of(picture), size)
    return np.ascontiguousarray(picture[top : top + size.height, left : left + size.width])
