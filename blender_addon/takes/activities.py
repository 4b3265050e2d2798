"""What the Takes panel's slower buttons do."""

from collections.abc import Generator
from pathlib import Path

import bpy
import msgspec

from shotwright_protocol.progress import Progress
from shotwright_stage.errors import InputError

from ..framing import frame_rate
from ..job_settings import put_in_panel
from ..lookup import find_scene, push_undo
from ..session import Activity, current
from ..shot_reading import read_shot
from ..worker.filmed import FilmedShot
from ..worker.messages import Deliver, Export, Recall
from . import cameras, library


def restore(scene_id: int) -> Activity:
    """The take's camera is a new one, so the artist's own keys are not lost."""
    clip = library.require_take(find_scene(scene_id))
    take, name = library.record_of(clip), library.name_of(clip)
    shot = (yield from _recall(clip)) if take.camera else None

    scene = find_scene(scene_id)
    for field, value in msgspec.structs.asdict(take.staging).items():
        setattr(scene if field.startswith("frame_") else scene.render, field, value)
    put_in_panel(scene, take)
    note = f"The settings are those of {name}."
    if shot:
        note += f" Its camera is {cameras.add_designed_camera(scene, name, take, shot.view).name}."
    scene.shotwright.view = "SET"
    push_undo()
    return note


def deliver(scene_id: int, path: str) -> Activity:
    scene = find_scene(scene_id)
    clip = library.require_take(scene)
    if any(library.SET in each and library.path_of(each) == Path(path).resolve() for each in bpy.data.movieclips):
        raise InputError("That would replace a take. Choose another name.")
    aspect = library.record_of(clip).staging.aspect
    yield from current.worker().call(Deliver(str(library.video_of(clip)), path, frame_rate(scene), aspect))
    return f"Delivered as {Path(path).name}"


def export_conditions(scene_id: int, path: str, of_take: bool) -> Activity:
    if of_take:
        shot = yield from _recall(library.require_filmed(find_scene(scene_id)))
    else:
        shot, _ = yield from read_shot(scene_id)
    yield from current.worker().call(Export(shot, path))
    return f"Exported as {Path(path).name}"


def _recall(clip: bpy.types.MovieClip) -> Generator[Progress, None, FilmedShot]:
    return (yield from current.worker().call(Recall(library.record_of(clip), str(library.path_of(clip)))))
