"""Reads takes, and clips whose motion is wanted."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation

from ..conditions import Earlier
from ..conform import MODEL_FPS, Size
from ..errors import InputError, reading
from ..limits import MAX_CLIP_PIXELS, check_size
from .outputs import Notes, credit_for

# Playlists and the like would have FFmpeg open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,gif,mpegts"}
_LONGEST_SECONDS = 24 * 3600


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with (
        reading(path, "a video (MP4, MOV, MKV, WebM, AVI or GIF)"),
        path.open("rb") as file,
        av.open(file, "r", container_options=_CONTAINERS) as container,
    ):
        if not container.streams.video:
            raise ValueError("it holds no picture.")
        video = container.streams.video[0]
        check_size("The video", video.width, video.height, MAX_CLIP_PIXELS)
        video.thread_type = "AUTO"
        yield container


def model_frames(path: Path, size: Size) -> Iterator[np.ndarray]:
    """Upright and at `size`: the frame nearest to each of the model's times, for as long as the clip lasts."""
    return pictures_of(path, size, _repeats(path))


def pictures_of(path: Path, size: Size, repeats: np.ndarray) -> Iterator[np.ndarray]:
    """Each of the clip's frames, as many times as `repeats` says."""
    with opened(path) as container:
        owed = total = int(repeats.sum())
        for frame, count in zip(container.decode(video=0), repeats, strict=False):
            if count:
                yield from [last := picture_of(frame, size)] * count
                owed -= count
        if owed > total / 2:
            raise ValueError("most of its frames cannot be decoded.")
        # A clip that was cut between key frames has packets that give no picture, and `length_of` has counted them.
        yield from [last] * owed


def picture_of(frame: av.VideoFrame, size: Size) -> np.ndarray:
    turns = round(frame.rotation / 90) % 4  # Phones store their pictures sideways.
    width, height = size[::-1] if turns % 2 else size
    filters = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    pixels = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation=filters)
    return np.ascontiguousarray(np.rot90(pixels, turns))


def length_of(path: Path) -> int:
    """In the model's frames."""
    return int(_repeats(path).sum())


def _repeats(path: Path) -> np.ndarray:
    """For each frame, how many of the model's it is the nearest to."""
    times = frame_times(path)
    wanted = np.arange(math.floor((times[-1] + 1e-4) * MODEL_FPS) + 1) / MODEL_FPS
    return np.bincount(np.searchsorted((times[:-1] + times[1:]) / 2, wanted, "right"))


def frame_times(path: Path) -> np.ndarray:
    """In seconds from the first.

    A container's own figures are often missing or rounded, so the packets are read. AVI has their times out of order.
    """
    with opened(path) as container:
        shown = (each for each in container.demux(video=0) if each.pts is not None and not each.is_discard)
        times = np.sort([float(packet.pts * packet.time_base) for packet in shown])  # type: ignore[operator]
        if not len(times) or times[-1] - times[0] > _LONGEST_SECONDS:
            raise ValueError("it has no frames, or lasts over a day.")
    return times - times[0]


def size_and_comment(path: Path) -> tuple[Size, str]:
    """The size is the upright one."""
    with opened(path) as container:
        if (frame := next(container.decode(video=0), None)) is None:
            raise ValueError("none of its frames can be decoded.")
        sides = (frame.height, frame.width) if round(frame.rotation / 90) % 2 else (frame.width, frame.height)
        return Size(*sides), container.metadata.get("comment", "")


def notes_of(path: Path) -> Notes:
    with opened(path) as container:
        return Notes(*(container.metadata.get(name, "") for name in ("comment", "description")))


def read_take(path: Path, engine: str, size: Size, shot_frames: int) -> Earlier:
    with opened(path) as container:
        video, credit = container.streams.video[0], container.metadata.get("comment", "")
        if credit.startswith("Shotwright") and credit != credit_for(engine):
            raise InputError(f"The take is by {credit.split()[1]}, and cannot go on with {engine}. Use one engine.")
        if abs(video.width - size.width) >= 16 or abs(video.height - size.height) >= 16:
            raise InputError(f"The take is {video.width}x{video.height} and the shot {size}. Use the take's size.")
    if (length := length_of(path)) >= shot_frames:
        raise InputError("The take is already as long as the shot. Lengthen the shot.")
    return Earlier(length, lambda: model_frames(path, size))
