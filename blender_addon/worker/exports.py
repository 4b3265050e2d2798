"""The worker's tasks that hand a shot or a take to other programs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shotwright_protocol.progress import Reporter, Watcher
from shotwright_stage.action.tracing import trace
from shotwright_stage.conditions import Frame
from shotwright_stage.moves.borrowed import write_cam_info
from shotwright_stage.video import delivery
from shotwright_stage.video.uni3c_folder import saving_conditions

from .messages import Deliver, Export, Nothing
from .shots import shot_of


def deliver(task: Deliver, watch: Watcher) -> Nothing:
    delivery.deliver(Path(task.video), Path(task.path), task.fps, task.aspect, Reporter(watch))
    return Nothing()


def export(task: Export, watch: Watcher) -> Nothing:
    shot, path, report = shot_of(task.shot), Path(task.path), Reporter(watch)
    conditions = shot.conditions()
    if path.suffix.lower() == ".json":
        write_cam_info(conditions.cameras, conditions.size, path)
        return Nothing()

    def frames() -> Iterator[Frame]:
        for done, frame in enumerate(conditions.frames()):
            report("Exporting", done, len(shot.cameras))
            yield frame

    with saving_conditions(replace(conditions, frames=frames, tracks=trace(shot)), path):
        return Nothing()
