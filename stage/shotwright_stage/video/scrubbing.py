"""Single frames of a video, in any order."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from .clips import frame_times, opened, picture_of, size_and_comment

_WORTH_DECODING = 16  # frames ahead; any more, and seeking is quicker


class Scrubber:
    """Between two frames that follow each other the file stays open, so that playing does not seek."""

    def __init__(self, path: Path) -> None:
        self._path, self._times, self.size = path, frame_times(path), size_and_comment(path)[0]
        self._upcoming: Iterator[av.VideoFrame] = iter(())
        self._shown: tuple[int, np.ndarray] | None = None

    @property
    def seconds(self) -> float:
        return float(self._times[-1])

    def at(self, seconds: float) -> np.ndarray:
        """Beyond its ends, the first frame or the last."""
        wanted = int(np.abs(self._times - seconds).argmin())
        if not (self._shown and 0 <= (ahead := wanted - self._shown[0]) <= _WORTH_DECODING):
            self._upcoming, ahead = self._frames_from(wanted), 1
        if ahead:
            self._shown = wanted, picture_of(next(itertools.islice(self._upcoming, ahead - 1, None)), self.size)
        assert self._shown
        return self._shown[1]

    def _frames_from(self, first: int) -> Iterator[av.VideoFrame]:
        with opened(self._path) as container:
            video = container.streams.video[0]
            assert video.time_base
            video.thread_type = "SLICE"  # Threads for whole frames would decode ahead.
            start = round(self._times[first] / video.time_base) + (video.start_time or 0)
            container.seek(start, stream=video)
            yield from (frame for frame in container.decode(video) if (frame.pts or 0) >= start)
            raise ValueError("it is cut short.")
