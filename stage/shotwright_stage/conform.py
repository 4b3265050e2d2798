"""The sizes, frame counts and times that Wan can generate."""

import bisect
import itertools
import math
from typing import NamedTuple

import numpy as np

from .errors import InputError
from .limits import MAX_ASPECT, check_frame_count

MODEL_FPS = 16
TRAINED_FRAMES = 81
OVERLAP = 17  # of the windows of a longer shot: five latent frames
SIZE_STEP = 16
FRAME_STEP = 4
AREAS = {"480p": 480 * 768, "720p": 720 * 1280}


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, image: np.ndarray) -> "Size":
        return cls(image.shape[1], image.shape[0])

    def floored(self) -> "Size":
        return Size(self.width // SIZE_STEP * SIZE_STEP, self.height // SIZE_STEP * SIZE_STEP)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Windowing(NamedTuple):
    """How a model splits a long shot. Both are 4n + 1 frames."""

    longest: int = TRAINED_FRAMES
    overlap: int = OVERLAP


WAN_WINDOWS = Windowing()


def video_size(width: float, height: float, area: int) -> Size:
    """Uni3C's choice of size for a picture of this shape."""
    aspect = height / width
    size = Size(round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))).floored()
    return Size(*(min(side, MAX_ASPECT * min(size)) for side in size))  # Flooring may take it past our limit.


def model_frame_count(count: int) -> int:
    """The smallest 4n + 1 that holds `count` frames."""
    return math.ceil((count - 1) / FRAME_STEP) * FRAME_STEP + 1


def token_count(size: Size, frames: int) -> int:
    """Of one window, in the backbone."""
    return (model_frame_count(frames) // FRAME_STEP + 1) * (size.width // SIZE_STEP) * (size.height // SIZE_STEP)


def window_spans(count: int, given: int = 0, windowing: Windowing = WAN_WINDOWS) -> list[range]:
    """As few as will do, of about one length, and a whole number of latent frames apart.

    If a take already has the first `given` frames, the first window opens on the last few of those.
    """
    longest, overlap = windowing
    if skipped := given and given - min(overlap, (given - 1) // FRAME_STEP * FRAME_STEP + 1):
        spans = window_spans(count - skipped, 0, windowing)
        return [range(span.start + skipped, span.stop + skipped) for span in spans]
    if count <= longest:
        return [range(count)]
    windows = math.ceil((count - overlap) / (longest - overlap))
    steps = math.ceil((count - overlap) / FRAME_STEP)
    starts = [FRAME_STEP * math.ceil(steps * at / windows) for at in range(windows + 1)]
    return [range(start, min(following + overlap, count)) for start, following in itertools.pairwise(starts)]


def matching_windows(spans: list[range], whole: list[range], overlap: int = OVERLAP) -> list[int]:
    """For each of `spans`, which of the `whole` shot's windows makes the middle of its new frames."""
    changes = [span.start + OVERLAP for span in whole[1:]]
    return [bisect.bisect(changes, (span.start + overlap + span.stop) // 2) for span in spans]


def frames_to_cover(scene_frames: int, fps: float) -> int:
    """How many model frames it takes to reach the last of the scene's."""
    last = (scene_frames - 1) / fps * MODEL_FPS
    return model_frame_count(math.ceil(round(last, 4)) + 1)


def sample_times(first: int, last: int, fps: float) -> np.ndarray:
    """The fractional scene frames at which the model's frames fall. Up to three lie past `last`."""
    count = frames_to_cover(last - first + 1, fps)
    check_frame_count(count)
    return first + np.arange(count) * fps / MODEL_FPS


def nearest_frames(count: int | None, fps: float, model_frames: int) -> np.ndarray:
    """For each frame of a clip at `fps`, the model frame nearest to it in time. By default it covers them all."""
    count = count or int((model_frames - 1) / MODEL_FPS * fps) + 1
    nearest = np.floor(np.arange(count) * MODEL_FPS / fps + 0.5).astype(int)
    if nearest[-1] >= model_frames:
        raise InputError(f"{count} frames at {fps:g} fps last longer than the shot's {model_frames} at {MODEL_FPS}.")
    return nearest
