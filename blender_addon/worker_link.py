"""Blender's end of the link to the worker. Nothing here waits."""

import itertools
import os
import sys
import sysconfig
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import bpy
from msgspec.structs import replace

from shotwright_protocol.child import Child
from shotwright_protocol.keys import KEYS_VARIABLE
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.errors import InputError

from .worker.messages import Abandon, Failed, FromWorker, Preview, Ready, Start, ToWorker, Update


class WorkerLink:
    def __init__(self) -> None:
        addon = Path(__file__).parent
        own_numpy = addon / "worker" / f"python{sysconfig.get_python_version()}"  # See build_addon.py.
        environment = {
            # Blender's own Python runs it, with the wheels that Blender installed for us.
            "PYTHONPATH": os.pathsep.join([str(addon), str(own_numpy), *sys.path]),
            "PYTHONNOUSERSITE": "1",
            "OPENBLAS_NUM_THREADS": "1",  # The cores are for its own threads, and idle ones of these would spin.
            KEYS_VARIABLE: str(Path(bpy.utils.extension_path_user(__package__, create=True), "keys")),
            "NUMBA_CACHE_DIR": bpy.utils.extension_path_user(__package__, path="compiled", create=True),
        }
        self._child = Child("worker", FromWorker, environment)
        self._unsent: list[ToWorker] | None = []  # None while the worker listens
        self._job_ids = itertools.count()
        self._updates: dict[int, Update] = {}
        self.preview: Preview | None = None

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def send(self, message: ToWorker) -> None:
        if self._unsent is None:
            self._child.send(message)
        else:
            self._unsent.append(message)

    def receive(self) -> None:
        while message := self._child.receive():
            if isinstance(message, Ready):
                unsent, self._unsent = self._unsent or [], None
                for each in unsent:
                    self.send(each)
            elif isinstance(message, Preview):
                self.preview = message
            elif message.job in self._updates:
                unseen = self._updates[message.job].progress
                if unseen and message.progress:
                    message.progress = replace(message.progress, pictures=unseen.pictures + message.progress.pictures)
                self._updates[message.job] = message

    def call(self, task: Any, watch: Watcher = lambda progress: None) -> Generator[Progress, None, Any]:
        """Yields progress until the task's outcome can be returned. Closing the generator abandons the task."""
        job = next(self._job_ids)
        self._updates[job] = Update(job, Progress("Starting"))
        self.send(Start(job, task))
        try:
            while progress := self._updates[job].progress:
                if not self.alive:
                    raise InputError("Shotwright's helper process stopped; Blender's console may say why. Try again.")
                self._updates[job].progress = replace(progress, pictures=())
                watch(progress)
                yield progress
        finally:
            outcome = self._updates.pop(job).outcome
            if not outcome:
                self.send(Abandon(job))
        if isinstance(outcome, Failed):
            raise InputError(outcome.message)
        return outcome

    def stop(self, grace: float = 0) -> None:
        """`grace` is time for an abandoned task to tell the server."""
        time.sleep(grace)
        self._unsent = []
        self._child.stop()
