"""Requests, replies and their framing."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .arrays import Array
from .errors import ProtocolError
from .limits import MAX_ARRAYS
from .progress import Progress
from .tasks import EngineName, Task

VERSION = 1
MAX_NAME_CHARACTERS = 64
_SIGNATURE = b"shotwright/"

JobId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Count = Annotated[int, Meta(ge=0)]
PackedFrame = Annotated[dict[str, Array], Meta(max_length=MAX_ARRAYS)]


class _Request(Struct, frozen=True, tag=str.lower, forbid_unknown_fields=True):
    """A server refuses what it does not know, so no control is ever dropped silently."""


class Hello(_Request, frozen=True):
    pass


class Pair(_Request, frozen=True):
    key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    name: Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)]


class Submit(_Request, frozen=True):
    job: JobId
    task: Task


class Frames(_Request, frozen=True):
    job: JobId
    first: Count
    frames: list[PackedFrame]


class Upload(_Request, frozen=True):
    job: JobId
    offset: Count
    data: bytes


class Poll(_Request, frozen=True):
    job: JobId
    pictures_seen: Count | None = None  # None: send none


class Fetch(_Request, frozen=True):
    job: JobId
    offset: Count


class Cancel(_Request, frozen=True):
    job: JobId


class _Reply(Struct, frozen=True, tag=str.lower):
    """A client skips fields that it does not know."""


class Welcome(_Reply, frozen=True):
    release: str
    device: str
    default_engine: EngineName
    jobs: int
    tflops: float | None = None  # its pace, once a diffusion model is loaded


class Status(_Reply, frozen=True):
    state: Literal["receiving", "queued", "running", "done", "cancelled"]
    progress: Progress
    size: int = 0
    sha256: str = ""
    wanted: tuple[str, ...] = ()  # the pictures that each frame must have
    pictures_seen: int = 0  # for the next poll


class Chunk(_Reply, frozen=True):
    data: bytes


class Failure(_Reply, frozen=True):
    code: str
    message: str


Request = Hello | Pair | Submit | Frames | Upload | Poll | Fetch | Cancel
Reply = Welcome | Status | Chunk | Failure


def to_parts(request_id: bytes, message: Request | Reply) -> list[bytes]:
    return [b"%s%d" % (_SIGNATURE, VERSION), request_id, msgspec.msgpack.encode(message)]


def read_request(parts: list[bytes]) -> Request:
    return _read(parts, Request, reader="server", writer="client")


def read_reply(parts: list[bytes]) -> Reply:
    return _read(parts, Reply, reader="client", writer="server")


def _read(parts: list[bytes], kind: Any, reader: str, writer: str) -> Any:
    version = parts[0][len(_SIGNATURE) :] if len(parts) == 3 and parts[0].startswith(_SIGNATURE) else b""
    if not (version.isdigit() and len(version) < 6):
        raise ProtocolError("bad-message", f"The {writer} does not speak Shotwright's protocol. Check the address.")
    if int(version) != VERSION:
        older = reader if int(version) > VERSION else writer
        raise ProtocolError(
            "version", f"The {writer} speaks protocol {int(version)} and the {reader} {VERSION}. Update the {older}."
        )
    try:
        return msgspec.msgpack.decode(parts[2], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError("bad-message", f"The {writer}'s message is malformed: {error}") from error
