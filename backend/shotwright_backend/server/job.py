import time
from dataclasses import dataclass, field

from shotwright_protocol.limits import CHUNK_BYTES
from shotwright_protocol.messages import Failure
from shotwright_protocol.progress import Picture, Progress
from shotwright_protocol.tasks import ShotTask

from .spool import Spool

_PICTURES_KEPT = 200


@dataclass
class Job:
    id: str
    spool: Spool
    label: str
    shot: ShotTask | None = None
    videos: tuple[str, ...] = ()
    frames_wanted: int = 0
    frames_received: int = 0
    bytes_wanted: int = 0
    bytes_received: int = 0
    owner: int = 0  # a paired client's number
    is_running: bool = False
    is_done: bool = False
    progress: Progress = field(default_factory=lambda: Progress("Starting"))
    failure: Failure | None = None
    sha256: str = ""
    last_asked: float = field(default_factory=time.monotonic)
    _pictures: dict[int, tuple[int, Picture]] = field(default_factory=dict)  # by frame, numbered as they came
    _pictures_made: int = 0

    @property
    def is_whole(self) -> bool:
        return (self.frames_received, self.bytes_received) == (self.frames_wanted, self.bytes_wanted)

    @property
    def is_waiting(self) -> bool:
        return not (self.is_running or self.is_done)

    @property
    def can_start_early(self) -> bool:
        """The diffusion engine loads and encodes while the frames are still coming."""
        return bool(self.shot and self.shot.engine == "uni3c" and self.bytes_received == self.bytes_wanted)

    def hear(self, progress: Progress) -> None:
        self.progress = Progress(progress.stage, progress.step, progress.steps, progress.seconds_left)
        for picture in progress.pictures:
            self._pictures_made += 1
            self._pictures.pop(picture.frame, None)
            self._pictures[picture.frame] = self._pictures_made, picture
        for frame in list(self._pictures)[:-_PICTURES_KEPT]:
            del self._pictures[frame]

    def pictures_after(self, seen: int) -> tuple[tuple[Picture, ...], int]:
        """About a chunk of them, and the number of the last."""
        chosen, size = [], 0
        for number, picture in self._pictures.values():
            if number > seen and size < CHUNK_BYTES:
                chosen.append(picture)
                seen, size = number, size + len(picture.jpeg)
        return tuple(chosen), seen
