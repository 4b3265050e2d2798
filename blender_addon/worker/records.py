"""What is kept of each take: in its ticket, then beside its video, and in the .blend."""

from pathlib import Path

import msgspec
from msgspec import Struct

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.scores import Score
from shotwright_protocol.tasks import Delivery, EngineName, Settings

FORMAT_VERSION = 1


class Staging(Struct):
    """The scene's own settings, under Blender's names."""

    frame_start: int
    frame_end: int
    fps: int
    fps_base: float
    resolution_x: int
    resolution_y: int
    pixel_aspect_x: float
    pixel_aspect_y: float

    @property
    def aspect(self) -> float:
        return self.resolution_x * self.pixel_aspect_x / (self.resolution_y * self.pixel_aspect_y)


class Take(Struct):
    id: str  # also that of its job
    made: float  # when it was asked for, as Unix time
    set_uid: str
    scene: str
    staging: Staging
    engine: EngineName
    settings: Settings  # Its prompts are those of the whole shot's windows, even if it extends another.
    resolution: str
    delivery: Delivery
    name: str  # what its file's starts with
    number: int  # at least this, until it is saved
    controls: str = ""  # what steered it
    camera: str = ""  # none, if it follows a clip
    camera_keys: tuple[int, ...] = ()
    last_camera: tuple[float, ...] = ()
    extends: str = ""  # the file of the take that it goes on from
    contest: str = ""  # the same for the takes of which the best is wanted
    shot_files: tuple[str, ...] = ()  # in its records' folder
    models: tuple[str, ...] = ()
    score: Score | None = None
    path: str = ""  # where it was saved
    format_version: int = FORMAT_VERSION

    @property
    def label(self) -> str:
        quality = self.settings.quality
        return self.engine + f"_{quality}" * (self.engine != "previs" and quality != "exact")

    def records(self, video: Path) -> Path:
        return records_folder(video.parent, self.set_uid)

    def thumbnail(self, video: Path) -> Path:
        return self.records(video) / f"{video.name}.jpg"

    def record(self, video: Path) -> Path:
        return self.records(video) / f"{video.name}.json"


def records_folder(takes: Path, set_uid: str) -> Path:
    return takes / "records" / "".join(filter(str.isalnum, set_uid))


def decode_take(text: bytes | str) -> Take | None:
    """None if it is damaged, or a later release wrote it."""
    try:
        take = msgspec.json.decode(text, type=Take)
    except (ValueError, ProtocolError):
        return None
    return take if take.format_version <= FORMAT_VERSION else None
