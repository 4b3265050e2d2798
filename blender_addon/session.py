"""What is going on now. None of it is saved.

Blender supports no Python threads, so each activity is a generator that a timer advances a little at a time.
"""

import itertools
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import bpy

from shotwright_protocol.errors import ProtocolError
from shotwright_stage.errors import InputError

if TYPE_CHECKING:
    from subprocess import Popen

    from shotwright_protocol.progress import Progress

    from .action.overlay import Paths
    from .checks.report import Report
    from .glimpses import Glimpses
    from .moves.opening import Opening
    from .preview import LivePreview
    from .worker_link import WorkerLink

# It yields its progress, and returns what to tell the artist.
Activity = Generator["Progress", None, str]

_PREVIEW_SECONDS, _BUSY_SECONDS, _IDLE_SECONDS = 0.003, 0.01, 0.2
_TICK_SECONDS = 0.02  # No further activity is advanced after this long.
_LOOK_SECONDS, _RETRY_SECONDS = 1, 60  # for takes that are on their way
_numbers = itertools.count(2)


@dataclass
class Session:
    """Activities and their messages belong to a topic, which is the panel that shows them.

    An activity is named after its topic, with a number if that has others.
    """

    activities: dict[str, Activity] = field(default_factory=dict)
    progress: dict[str, "Progress"] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    preview: "LivePreview | None" = None
    opening: "Opening | None" = None
    glimpses: "Glimpses | None" = None
    tflops: float | None = None  # the server's pace, as last heard
    paths: "Paths | None" = None
    report: "Report | None" = None
    faults_told: dict[int, set[tuple]] = field(default_factory=dict)  # for each camera
    edits: int = 0  # of any kind
    remodellings: int = 0  # of meshes and materials
    rewinds: int = 0  # undos and loads, after which Blender's data is other data
    _recovered_at: int = -1
    jobs: set[str] = field(default_factory=set)  # those that Generate is seeing through
    awaited: int = 0  # the other takes that are on their way to this file
    backend: "Popen[bytes] | None" = None
    next_look: float = 0
    next_collection: float = 0
    _worker: "WorkerLink | None" = None

    @property
    def backend_runs(self) -> bool:
        return bool(self.backend and self.backend.poll() is None)

    def worker(self) -> "WorkerLink":
        from .worker_link import WorkerLink

        if self._worker and not self._worker.alive:
            self._worker.stop()
            self._worker = None
        self._worker = self._worker or WorkerLink()
        return self._worker

    def start(self, topic: str, *activities: Activity) -> list[str]:
        self.notes.pop(topic, None)
        self.errors.pop(topic, None)
        names = []
        for activity in activities:
            names.append(name := f"{topic} {next(_numbers)}" if topic in self.activities else topic)
            self.activities[name] = activity
            if len(names) == 1:  # Most mistakes show at once, and are then the operator's to report.
                self._advance(name)
        return names

    def running(self, topic: str) -> list[str]:
        return [name for name in self.progress if _topic_of(name) == topic]

    def cancel(self, name: str) -> None:
        if name in self.activities:
            self.activities[name].close()
            self._end(name, self.notes, "Cancelled.")
            self.next_collection = time.monotonic() + _RETRY_SECONDS  # The worker has yet to tear up its ticket.

    def wait(self, *names: str) -> None:
        """For scripts, where timers do not fire."""
        while self.activities.keys() & names:
            time.sleep(_BUSY_SECONDS)
            self.tick()

    def tick(self) -> float:
        """Advance everything a little, and say how soon to do so again."""
        deadline = time.monotonic() + _TICK_SECONDS
        if self._worker:
            self._worker.receive()
        for name in list(self.activities):
            if time.monotonic() < deadline:  # The others come first next time.
                self.activities[name] = self.activities.pop(name)
                self._advance(name)
        self._recover_takes()
        self._follow_with_preview(bpy.context.scene)
        self._watch_opening(bpy.context.scene)
        self._await_takes()
        if self.preview and self.preview.waiting:
            return _PREVIEW_SECONDS
        return _BUSY_SECONDS if self.activities or self.preview else _IDLE_SECONDS

    @contextmanager
    def changing_only_the_look(self, scene: bpy.types.Scene) -> Iterator[None]:
        """Hiding an object, or giving a camera a background, is no reason to check or trace the shot again."""
        fresh = [each for each in (self.paths, self.report) if each and not each.is_stale]
        yield
        for layer in scene.view_layers if fresh else ():
            layer.update()
        for each in fresh:
            each.is_stale = False

    def close(self) -> None:
        """A take is not given up: the worker is gone before it could hear of that, and the ticket stays."""
        for name in (abandoned := [each for each in self.activities if _topic_of(each) not in ("shot", "arrival")]):
            self.cancel(name)
        if self._worker:
            self._worker.stop(grace=0.3 if abandoned else 0)
        for name in list(self.activities):
            self.cancel(name)
        if self.backend and self.backend.stdin:
            self.backend.stdin.close()
        self._worker = self.preview = self.paths = self.report = self.backend = None

    def _advance(self, name: str) -> None:
        try:
            progress = next(self.activities[name])
        except StopIteration as finished:
            self._end(name, self.notes, finished.value)
        except (InputError, ProtocolError) as error:
            self._end(name, self.errors, str(error))
        except Exception as error:  # Raising would unregister the timer, and leave the panel stuck.
            traceback.print_exc()
            self._end(name, self.errors, f"Shotwright hit a bug: {type(error).__name__}: {error}")
        else:
            if str(progress) != str(self.progress.get(name)):
                redraw("UI")
            if progress.pictures:
                redraw("WINDOW")
            self.progress[name] = progress

    def _end(self, name: str, messages: dict[str, str], text: str) -> None:
        del self.activities[name]
        self.progress.pop(name, None)
        messages[_topic_of(name)], self.next_look = text, 0
        redraw("UI", "WINDOW")

    def _recover_takes(self) -> None:
        if self._recovered_at != self.rewinds and any(scene.shotwright.set for scene in bpy.data.scenes):
            from .takes.recovery import recover_takes

            self._recovered_at = self.rewinds
            recover_takes()
            redraw("UI")

    def _await_takes(self) -> None:
        if (now := time.monotonic()) < self.next_look or "arrival" in self.activities:
            return
        self.next_look, before, self.awaited = now + _LOOK_SECONDS, self.awaited, 0
        if any(tickets_folder().glob("*/ticket.json")):
            from .takes import arrivals

            self.awaited = len(arrivals.awaited())
            if self.awaited and now >= self.next_collection and not bpy.app.background:
                self.next_collection = now + _RETRY_SECONDS
                self.start("arrival", arrivals.collect())
        if self.awaited != before:
            redraw("UI")

    def _watch_opening(self, scene: bpy.types.Scene) -> None:
        if not scene.shotwright.set or bpy.app.is_job_running("RENDER"):
            self.opening = None
            return
        from .moves.opening import Opening

        self.opening = self.opening or Opening()
        if self.opening.follow(scene):
            redraw("UI")

    def _follow_with_preview(self, scene: bpy.types.Scene) -> None:
        settings = scene.shotwright
        if settings.view != "PREVIEW" and not (
            settings.view == "TAKE" and settings.take and settings.compare != "NONE"
        ):
            self.preview = None
            return
        from .preview import LivePreview

        self.preview = self.preview or LivePreview(self.worker())
        if self.preview.follow(scene):
            redraw("UI", "WINDOW")


def _topic_of(name: str) -> str:
    return name.partition(" ")[0]


def tickets_folder() -> Path:
    return Path(bpy.utils.extension_path_user(__package__), "tickets")


def redraw(*region_types: str, area_type: str = "VIEW_3D") -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions if area.type == area_type else ():
                if region.type in region_types:
                    region.tag_redraw()


current = Session()


def _tick() -> float:  # Blender tells timers apart by identity, which a bound method lacks.
    return current.tick()


@bpy.app.handlers.persistent
def _note_edits(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Blender calls this after an edit, but not for a change of frame."""
    # A change to any of the panel's fields counts as one to the scene's transform.
    updates = [each for each in depsgraph.updates if not isinstance(each.id, bpy.types.Scene)]
    is_remodelled = any(isinstance(each.id, bpy.types.Material | bpy.types.Mesh | bpy.types.Curve) for each in updates)
    current.edits, current.remodellings = current.edits + 1, current.remodellings + is_remodelled
    if is_remodelled or any(
        each.is_updated_transform or isinstance(each.id, bpy.types.Action | bpy.types.Camera) for each in updates
    ):
        for shown in (current.paths, current.report):
            if shown:
                shown.is_stale = True


@bpy.app.handlers.persistent
def _note_rewind(*unused: object) -> None:
    current.rewinds += 1


@bpy.app.handlers.persistent
def _forget_file(*unused: object) -> None:
    current.paths, current.report, current.next_look, current.next_collection = None, None, 0, 0
    for known in (current.notes, current.errors, current.faults_told):
        known.clear()


_on = bpy.app.handlers
_HANDLERS = (
    (_on.depsgraph_update_post, _note_edits),
    (_on.load_post, _forget_file),
    *((handlers, _note_rewind) for handlers in (_on.load_post, _on.undo_post, _on.redo_post)),
)


def register() -> None:
    for handlers, handler in _HANDLERS:
        handlers.append(handler)
    if not bpy.app.background:
        bpy.app.timers.register(_tick, persistent=True)


def unregister() -> None:
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    for handlers, handler in _HANDLERS:
        handlers.remove(handler)
    current.close()
