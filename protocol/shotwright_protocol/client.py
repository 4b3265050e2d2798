"""Whole jobs, from the client's side."""

import hashlib
import io
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Self, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from .address import Address
from .arrays import Array, pack_all, unpack_all
from .connection import Connection
from .errors import ProtocolError
from .keys import keys_for
from .limits import CHUNK_BYTES, MAX_UPLOAD_BYTES
from .messages import Cancel, Chunk, Fetch, Frames, Hello, Poll, Status, Submit, Upload, Welcome
from .progress import Progress, Reporter, Watcher
from .tasks import (
    Arrays,
    ClipTask,
    Delivery,
    DepthModel,
    EngineName,
    ObjectsTask,
    PeopleResult,
    PeopleTask,
    PhotoResult,
    PhotoTask,
    Pick,
    Settings,
    ShotTask,
    Task,
)

_POLL_SECONDS = 0.05
_SLOW_BYTES, _SLOW_FRAMES, _SLOW_LEAST_BYTES = 14_800_000, 81, 30_000  # for a slow link: so much for so many frames
_CHUNK_FRAMES = 32  # Frames that are nearly all black would otherwise go without progress for long.

# Given the names that the server wants, each frame's pictures.
Videos = Callable[[Sequence[str]], Iterable[Mapping[str, np.ndarray]]]
Answer = TypeVar("Answer")


class Client:
    """Blocking calls. `watch` hears progress several times a second, and cancels a job by raising."""

    def __init__(self, address: str, watch: Watcher = lambda progress: None, wants_pictures: bool = False) -> None:
        self._watch, self._wants_pictures = watch, wants_pictures
        self._progress = Progress("Connecting")
        server = Address.parse(address)
        self._connection = Connection(server, lambda: watch(self._progress), keys_for(server))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.close()

    def hello(self) -> Welcome:
        return self._connection.ask(Hello(), Welcome)

    def estimate(
        self, photo: np.ndarray, focal_px: float | None, depth_model: DepthModel | None, geocalib: bool
    ) -> tuple[np.ndarray | None, float | None, np.ndarray | None]:
        """A photo's depth, focal length in pixels and up direction, each if it was asked for and could be found."""
        result = self._ask_about(PhotoTask(Array.pack(photo), focal_px, depth_model, geocalib), PhotoResult)
        depth = result.depth.unpack() if result.depth else None
        return depth, result.focal_px, np.array(result.up) if result.up else None

    def find_people(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Each pixel's person, and their keypoints if the server has a model for those."""
        return self._ask_about(PeopleTask(Array.pack(photo)), PeopleResult).unpack()

    def outline(self, photo: np.ndarray, picks: Sequence[Pick], find_movers: bool) -> dict[str, np.ndarray]:
        """`masks`, with one for each pick; and if asked for, `movers`, a mask of what is likely to move by itself."""
        return unpack_all(self._ask_about(ObjectsTask(Array.pack(photo), list(picks), find_movers), Arrays))

    def track_clip(self, clip: Path, size: tuple[int, int], frames: int | None) -> dict[str, np.ndarray]:
        """Its tracks and boxes, under the names that they have in conditions."""
        return unpack_all(self._ask_about(ClipTask(_upload_size(clip), *size, frames), Arrays, clip))

    def shoot(
        self,
        engine: EngineName,
        arrays: Mapping[str, np.ndarray],
        videos: Videos,
        people: bool,
        settings: Settings,
        delivery: Delivery,
        result: IO[bytes],
        take: Path | None = None,
        digest: str = "",
    ) -> None:
        """Frames are read only as fast as the server takes them, and not at all if it still has those of this `digest`.

        The shot goes on from `take`, if one is given.
        """
        key = digest and hashlib.sha256(f"{digest} {engine} {settings.slow_link}".encode()).hexdigest()
        task = ShotTask(engine, {}, settings, delivery, people, _upload_size(take) if take else 0, key)
        if key:
            try:
                return self._run(task, lambda wanted: (), result, take)
            except ProtocolError as error:
                if error.code != "unknown-conditions":
                    raise

        task = replace(task, arrays=pack_all(arrays))
        room = max(
            (_SLOW_BYTES - sum(len(each.data) for each in task.arrays.values())) // _SLOW_FRAMES, _SLOW_LEAST_BYTES
        )

        def packed(wanted: Sequence[str]) -> Iterator[dict[str, Array]]:
            for pictures in videos(wanted):
                read = {name: each for name, each in pictures.items() if name in wanted or engine == "previs"}
                yield _squeezed(read, room) if settings.slow_link else pack_all(read)

        return self._run(task, packed, result, take)

    def _ask_about(self, task: Task, answer: type[Answer], upload: Path | None = None) -> Answer:
        buffer = io.BytesIO()
        self._run(task, lambda wanted: (), buffer, upload)
        return msgspec.msgpack.decode(buffer.getvalue(), type=answer)

    def _run(
        self,
        task: Task,
        videos: Callable[[Sequence[str]], Iterable[dict[str, Array]]],
        result: IO[bytes],
        upload: Path | None,
    ) -> None:
        job, report, seen = uuid.uuid4().hex, Reporter(self._show), 0 if self._wants_pictures else None
        try:
            status = self._connection.ask(Submit(job, task), Status)
            if upload:
                self._upload(job, upload, report)
            if status.state == "receiving" and status.wanted:
                total = status.progress.steps
                report("Sending frames", 0, total)
                for received in self._connection.ask_each(_chunks(job, videos(status.wanted)), Status):
                    report("Sending frames", received.progress.step if received.state == "receiving" else total, total)
            while (status := self._connection.ask(Poll(job, seen), Status)).state != "done":
                if status.state == "receiving":
                    raise ProtocolError("bad-input", "The shot has fewer frames than cameras.")
                self._show(status.progress)
                seen = None if seen is None else status.pictures_seen
                time.sleep(_POLL_SECONDS)
            self._download(job, status, result, report)
        except BaseException as error:
            # A dropped link is no reason to stop the server's work.
            if not (isinstance(error, ProtocolError) and error.code == "no-answer"):
                self._connection.send(Cancel(job))
            raise
        self._connection.send(Cancel(job))

    def _upload(self, job: str, path: Path, report: Reporter) -> None:
        offsets = range(0, path.stat().st_size, CHUNK_BYTES)
        with path.open("rb") as file:
            requests = (Upload(job, offset, file.read(CHUNK_BYTES)) for offset in offsets)
            for done, _ in enumerate(self._connection.ask_each(requests, Status), 1):
                report("Sending the video", done, len(offsets))

    def _download(self, job: str, status: Status, result: IO[bytes], report: Reporter) -> None:
        offsets, digest = range(0, status.size, CHUNK_BYTES), hashlib.sha256()
        for done, chunk in enumerate(self._connection.ask_each((Fetch(job, at) for at in offsets), Chunk), 1):
            result.write(chunk.data)
            digest.update(chunk.data)
            report("Downloading", done, len(offsets))
        if digest.hexdigest() != status.sha256:
            raise ProtocolError("bad-message", "The result was damaged on its way here. Try again.")

    def _show(self, progress: Progress) -> None:
        self._progress = replace(progress, pictures=())
        self._watch(progress)


def _upload_size(path: Path) -> int:
    if not path.is_file():
        raise ProtocolError("bad-input", f"There is no file at {path}. Check the path.")
    if not 0 < (size := path.stat().st_size) <= MAX_UPLOAD_BYTES:
        raise ProtocolError("limit", f"{path.name} is empty, or over {MAX_UPLOAD_BYTES >> 30} GB. Trim or shrink it.")
    return size


def _squeezed(pictures: Mapping[str, np.ndarray], budget: int) -> dict[str, Array]:
    """Masks stay exact. People are mostly black and need little, so the render comes last and has what they leave."""
    packed = pack_all({name: each for name, each in pictures.items() if each.ndim == 2})
    waiting = sorted(pictures.keys() - packed.keys())
    for at, name in enumerate(waiting):
        room = budget - sum(len(each.data) for each in packed.values())
        packed[name] = Array.squeeze(pictures[name], room // (len(waiting) - at))
    return packed


def _chunks(job: str, frames: Iterable[dict[str, Array]]) -> Iterator[Frames]:
    chunk = Frames(job, 0, [])
    for pictures in frames:
        chunk.frames.append(pictures)
        size = sum(len(packed.data) for frame in chunk.frames for packed in frame.values())
        if size >= CHUNK_BYTES or len(chunk.frames) == _CHUNK_FRAMES:
            yield chunk
            chunk = Frames(job, chunk.first + len(chunk.frames), [])
    if chunk.frames:
        yield chunk
