"""The slow things that Blender asks for."""

import itertools
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import assert_never

import numpy as np

from shotwright_protocol.client import Client
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.conform import Size
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.shot import Shot
from shotwright_stage.survey import Survey, lens_intrinsics, survey_photo

from . import people, sets
from .messages import (
    Align,
    BuiltSet,
    ChangeLens,
    Connect,
    Connected,
    FindPeople,
    Generate,
    LoadPhoto,
    Outcome,
    ReadClip,
    TakeSaved,
    Task,
)


def perform(task: Task, watch: Watcher) -> Outcome:
    match task:
        case Connect():
            with Client(task.address, watch) as client:
                return Connected(client.hello())
        case LoadPhoto():
            return _load_photo(task, watch)
        case ChangeLens():
            return _change_lens(task, watch)
        case Generate():
            return _generate(task, watch)
        case ReadClip():
            return people.read_clip(task, watch)
        case FindPeople():
            return people.find_people(task, watch)
        case Align():
            return people.place(task, watch)
    assert_never(task)


def _load_photo(task: LoadPhoto, watch: Watcher) -> BuiltSet:
    watch(Progress("Reading the photo"))
    depth, intrinsics = (Path(path) if path else None for path in (task.depth, task.intrinsics))
    with Client(task.address, watch) as client:
        survey = survey_photo(Path(task.photo), depth, intrinsics, None, task.depth_model, task.geocalib, client)
    watch(Progress("Building the set"))
    return sets.build(survey, np.arange(survey.photo_set.depth.size))


def _change_lens(task: ChangeLens, watch: Watcher) -> BuiltSet:
    watch(Progress("Building the set"))
    photo_set = sets.restore(task.stored)
    K = photo_set.K.copy()
    K[:2, :2] *= lens_intrinsics(task.focal_mm, photo_set.size)[0, 0] / K[0, 0]
    return sets.build(Survey(replace(photo_set, K=K), "as given", up=None), task.stored.pixels)


def _generate(task: Generate, watch: Watcher) -> TakeSaved:
    watch(Progress("Preparing the shot"))
    scenery, folder = sets.scenery_of(task.stored, task.view.area, task.performers), Path(task.folder)
    pivot, cast = task.pivot or pivot_distance(scenery.photo_set.depth), people.cast_of(task.performers)
    conditions = Shot(scenery, sets.cameras_of(task.view), Size(*task.view.size), pivot, cast).conditions()
    folder.mkdir(parents=True, exist_ok=True)
    # The draft is opened first, so that a folder that cannot be written fails before any GPU time is spent.
    with tempfile.TemporaryDirectory(prefix=".shotwright-", dir=folder) as scratch:
        draft = Path(scratch, "take.mp4")
        with draft.open("wb") as file, Client(task.address, watch) as client:
            client.shoot(
                task.engine, conditions.arrays(), conditions.videos, bool(cast), task.settings, task.delivery, file
            )
        path = draft.replace(_claim_name(folder, task.name, task.engine))
    return TakeSaved(str(path), opens_on_photo=conditions.image is scenery.photo_set.photo)


def _claim_name(folder: Path, name: str, engine: str) -> Path:
    """The next take's file, created empty so that no other Blender can choose it too."""
    numbered = re.compile(rf"{re.escape(name)}_(\d+)_")
    taken = [int(match[1]) for entry in folder.iterdir() if (match := numbered.match(entry.name))]
    for number in itertools.count(max(taken, default=0) + 1):
        path = folder / f"{name}_{number:03}_{engine}.mp4"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
