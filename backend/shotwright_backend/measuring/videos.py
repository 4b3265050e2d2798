"""The frames of a video file, an .npy or a folder of pictures, each with its time in the shot."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from shotwright_stage.array_file import npy_header, read_npy_data
from shotwright_stage.conform import FRAME_STEP, MODEL_FPS, Size
from shotwright_stage.errors import InputError, reading
from shotwright_stage.limits import MAX_CLIP_PIXELS, check_size
from shotwright_stage.photo_file import read_photo
from shotwright_stage.video.clips import frame_times, pictures_of, size_and_comment

_AN_ARRAY = "a video (an .npy of [frames, height, width, 3])"
_PICTURES = (".png", ".jpg", ".jpeg")


class Video(NamedTuple):
    size: Size
    length: int  # in the model's frames
    times: np.ndarray  # of `frames`, in the model's frames
    frames: Iterator[np.ndarray]


def open_video(path: Path, shot_frames: int, wanted_size: Size, every: int = 1, fps: float = MODEL_FPS) -> Video:
    """With one frame for `every` of the model's. `fps` is for an array or a folder, which have no rate of their own."""
    if path.is_dir():
        files = sorted((each for each in path.iterdir() if each.suffix.lower() in _PICTURES), key=_by_number)
        if not files:
            raise InputError(f"{path} holds no PNG or JPEG frames. Give a video, an .npy or a folder of frames.")
        length, times, chosen = _choose(np.arange(len(files)) / fps, shot_frames, every, is_ours=True)
        return Video(read_photo(files[0]).full_size, length, times, (read_photo(files[at]).pixels for at in chosen))
    with reading(path, "a video"), path.open("rb") as file:
        is_array = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    if is_array:
        with reading(path, _AN_ARRAY), path.open("rb") as file:
            shape, _, dtype = npy_header(file)
            if len(shape) != 4 or shape[3] != 3 or not shape[0] or not (dtype == np.uint8 or dtype.kind == "f"):
                raise ValueError(f"it is {dtype} {shape}. Save bytes, or floats from 0 to 1.")
            check_size("The video", shape[2], shape[1], MAX_CLIP_PIXELS)
            if path.stat().st_size < file.tell() + shape[0] * shape[1] * shape[2] * 3 * dtype.itemsize:
                raise ValueError("it is cut short.")
        length, times, chosen = _choose(np.arange(shape[0]) / fps, shot_frames, every, is_ours=True)
        return Video(Size(shape[2], shape[1]), length, times, _slices(path, chosen))
    size, comment = size_and_comment(path)
    length, times, chosen = _choose(frame_times(path), shot_frames, every, comment.startswith("Shotwright"))
    return Video(size, length, times, pictures_of(path, wanted_size, np.bincount(chosen)))


def _choose(seconds: np.ndarray, shot_frames: int, every: int, is_ours: bool) -> tuple[int, np.ndarray, np.ndarray]:
    """At any rate, each frame of one of our takes shows one of the model's. Other videos have moments in between."""
    times = seconds * MODEL_FPS
    if len(times) == shot_frames and not -1 < shot_frames - 1 - times[-1] < FRAME_STEP:
        times = np.arange(shot_frames, dtype=float)  # The model's frames, played at another speed.
    nearest = np.floor(times + 0.5 + 1e-6).astype(int)
    times = nearest.astype(float) if is_ours else times
    by_closeness = np.lexsort((np.abs(times - nearest), nearest))
    frames, firsts = np.unique(nearest[by_closeness], return_index=True)
    chosen = by_closeness[firsts][frames < shot_frames]
    chosen = np.union1d(chosen[::every], chosen[-1:])
    return int(nearest[-1]) + 1, np.minimum(times[chosen], shot_frames - 1), chosen


def _by_number(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path.name))]


def _slices(path: Path, chosen: np.ndarray) -> Iterator[np.ndarray]:
    with reading(path, _AN_ARRAY), path.open("rb") as file:
        shape, fortran_order, dtype = npy_header(file)
        start, whole = file.tell(), read_npy_data(file, shape, True, dtype) if fortran_order else None
        for at in chosen.tolist():
            file.seek(start + at * shape[1] * shape[2] * 3 * dtype.itemsize)
            frame = read_npy_data(file, shape[1:], False, dtype) if whole is None else np.ascontiguousarray(whole[at])
            if dtype.kind == "f" and not -0.5 < frame.min() <= frame.max() < 1.5:
                raise ValueError(f"frame {at} is not from 0 to 1. Save bytes, or floats in that range.")
            yield frame
