import time
from collections.abc import Iterable, Sequence

import numpy as np

from shotwright_protocol.arrays import to_jpeg
from shotwright_protocol.progress import Picture, Progress, Reporter
from shotwright_stage.conform import FRAME_STEP

_JPEG_QUALITY = 85


class WindowReport:
    """One window's progress. Steps are counted over the whole shot, so that the time left is too."""

    def __init__(self, report: Reporter, number: int = 0, spans: Sequence[range] = (range(1),)) -> None:
        self._report, self._number, self._spans = report, number, spans
        self._first_done = 0.0
        self.tflops: float | None = None

    def __call__(self, stage: str) -> None:
        self._report(stage)

    def sampling(self, done: int, work: Sequence[float], rough: Iterable[np.ndarray] = ()) -> None:
        """`work` is that of each step. The first may include compiling, so it sets the pace only while it is alone."""
        now = time.monotonic()
        if done <= 1:
            self.tflops, self._first_done = work[0] / (now - self._first_done) if done else None, now
        elif sum(work[1:done]):
            self.tflops = sum(work[1:done]) / (now - self._first_done)
        later = len(self._spans) - self._number - 1
        left = self.tflops and (sum(work[done:]) + later * sum(work)) / self.tflops
        steps = self._number * len(work) + done, len(self._spans) * len(work)
        self._report.watch(Progress("Sampling", *steps, left, self._pictures(0, FRAME_STEP, rough)))

    def decoded(self, first: int, frames: np.ndarray) -> None:
        self._report.watch(Progress("Decoding", pictures=self._pictures(first, 1, frames)))

    def _pictures(self, first: int, step: int, pictures: Iterable[np.ndarray]) -> tuple[Picture, ...]:
        first += self._spans[self._number].start
        return tuple(Picture(first + at * step, to_jpeg(each, _JPEG_QUALITY)) for at, each in enumerate(pictures))
