import time
from collections.abc import Callable

from msgspec import Struct


class Picture(Struct, frozen=True):
    """One of a shot's frames, as it stands."""

    frame: int
    jpeg: bytes


class Progress(Struct, frozen=True):
    stage: str
    step: int = 0
    steps: int = 0  # 0 where the stage cannot be counted
    seconds_left: float | None = None  # of this stage
    pictures: tuple[Picture, ...] = ()  # those that are new

    @property
    def percent(self) -> int:
        return 100 * self.step // self.steps if self.steps else 0

    def __str__(self) -> str:
        text = f"{self.stage} {self.step}/{self.steps}" if self.steps else self.stage
        if self.seconds_left is None:
            return text
        return f"{text}, {clock_time(self.seconds_left)} left"


def clock_time(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


# Called often during long work. Raising from it stops the work.
Watcher = Callable[[Progress], None]


class Reporter:
    """Adds the time left, from the pace of the current stage so far."""

    def __init__(self, watch: Watcher) -> None:
        self.watch = watch
        self._stage, self._since, self._first_step = "", 0.0, 0

    def __call__(self, stage: str, step: int = 0, steps: int = 0) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._since, self._first_step = stage, now, step
        timed = step - self._first_step
        self.watch(Progress(stage, step, steps, (now - self._since) / timed * (steps - step) if timed else None))
