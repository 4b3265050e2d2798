"""The slow things that Blender asks for."""

from dataclasses import replace
from pathlib import Path
from typing import assert_never

import numpy as np

from shotwright_protocol.client import Client
from shotwright_protocol.keys import is_pairing_string
from shotwright_protocol.pairing import pair
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.survey import Survey, lens_intrinsics, survey_photo

from . import action, archive, errands, exports, people, sets, shots
from .messages import (
    Align,
    BuiltSet,
    ChangeLens,
    Check,
    Collect,
    Connect,
    Connected,
    Cut,
    Deliver,
    Discard,
    Export,
    FindPeople,
    LoadPhoto,
    Outcome,
    ReadClip,
    Recall,
    Shoot,
    Task,
    Trace,
)


def perform(task: Task, watch: Watcher) -> Outcome:
    match task:
        case Connect():
            with Client(str(pair(task.address)) if is_pairing_string(task.address) else task.address, watch) as client:
                return Connected(client.hello())
        case LoadPhoto():
            return _load_photo(task, watch)
        case ChangeLens():
            return _change_lens(task, watch)
        case Shoot():
            return errands.shoot(task, watch)
        case Collect():
            return errands.collect(task, watch)
        case Discard():
            return errands.discard(task)
        case Recall():
            return archive.unpack(task.take.records(Path(task.video)), task.take.shot_files)
        case Deliver():
            return exports.deliver(task, watch)
        case Export():
            return exports.export(task, watch)
        case Check():
            return shots.check(task, watch)
        case Trace():
            return shots.trace_shot(task, watch)
        case Cut():
            return action.cut(task, watch)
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
    return sets.build(Survey(replace(photo_set, K=K), "as given", None, photo_set.size), task.stored.pixels)
