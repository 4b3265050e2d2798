"""The conditions of the last few shots, so that another take of one need not be sent again."""

import shutil
import time
from pathlib import Path
from typing import NamedTuple

from shotwright_protocol.arrays import Array

from .job import Job

_SHOTS_KEPT, _SECONDS_KEPT = 4, 3600


class Entry(NamedTuple):
    folder: Path
    arrays: dict[str, Array]
    videos: tuple[str, ...]
    since: float


class Kept:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, Entry] = {}

    def find(self, key: str) -> Entry | None:
        return self._entries.get(key)

    def keep(self, job: Job) -> None:
        if job.shot and (key := job.shot.key):
            self._drop(key)
            self._entries[key] = entry = Entry(
                self._folder / f"kept-{key}", job.shot.arrays, job.videos, time.monotonic()
            )
            entry.folder.mkdir()
            link_frames(job.spool.folder, entry.folder)
            self.drop_old()

    def drop_old(self) -> None:
        for age, (key, entry) in enumerate(reversed(list(self._entries.items()))):
            if age >= _SHOTS_KEPT or time.monotonic() - entry.since > _SECONDS_KEPT:
                self._drop(key)

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            shutil.rmtree(entry.folder, ignore_errors=True)


def link_frames(source: Path, target: Path) -> None:
    for frame in source.glob("frame-*"):
        (target / frame.name).hardlink_to(frame)
