"""A take as an editor wants it: at the project's rate, in the photo's shape, with square pixels."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..conform import MODEL_FPS, Size
from ..errors import InputError
from ..limits import MAX_CLIP_PIXELS, check_size
from ..parallel import map_on_all_cores
from ..photo_set import resize_photo
from .clips import frame_times, notes_of, pictures_of, size_and_comment
from .outputs import check_output, write_video


def deliver(
    take: Path,
    out: Path,
    fps: float | None = None,
    aspect: float | None = None,
    report: Callable[[str, int, int], None] = lambda stage, step, steps: None,
) -> None:
    """What is left out stays as the take has it. `aspect` is the width over the height."""
    check_output(out, (".mp4", ".mov"))
    if out.resolve() == take.resolve():
        raise InputError("That would replace the take itself. Choose another name.")
    own_size, times = size_and_comment(take)[0], frame_times(take)
    own_fps = (len(times) - 1) / times[-1] if times[-1] else MODEL_FPS
    fps, size = fps or own_fps, in_shape(own_size, aspect)
    count = max(round(len(times) * fps / own_fps), 1)
    shown = np.minimum(np.arange(count) * own_fps / fps + 0.5, len(times) - 1).astype(int)

    def frames() -> Iterator[np.ndarray]:
        decoded = pictures_of(take, own_size, np.bincount(shown))
        for done, frame in enumerate(map_on_all_cores(lambda each: resize_photo(each, size), decoded)):
            report("Delivering", done, count)
            yield frame

    write_video(frames(), count, fps, notes_of(take), out)


def in_shape(size: Size, aspect: float | None) -> Size:
    """The even size that is closest to that shape, of those that are up to a few percent larger."""
    if aspect is None:
        return size
    least = 2 * math.ceil(max(size.height, size.width / aspect) / 2 - 1e-6)
    sizes = [Size(2 * round(height * aspect / 2), height) for height in range(least, round(1.04 * least) + 1, 2)]
    closest = min(sizes, key=lambda each: round(abs(each.width / each.height / aspect - 1), 4))
    check_size("The video", *closest, MAX_CLIP_PIXELS)
    return closest
