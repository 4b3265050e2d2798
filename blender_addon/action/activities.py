"""What the Action panel's slower buttons do."""

import numpy as np

from shotwright_protocol.tasks import Pick
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_OBJECTS

from ..lookup import find_object, find_scene, push_undo, server_address
from ..session import Activity, current
from ..set_object import read_set, require_set
from ..shot_reading import read_shot
from ..worker.messages import Cut, Trace
from . import builder
from .overlay import Paths
from .pieces import objects_and_handles


def pick_object(scene_id: int, pick: Pick) -> Activity:
    scene = find_scene(scene_id)
    if len(objects_and_handles(scene)[0]) >= MAX_OBJECTS:
        raise InputError(f"A shot may have {MAX_OBJECTS} objects. Remove one.")
    set_id = require_set(scene).session_uid
    cut = yield from current.worker().call(Cut(server_address(), read_set(require_set(scene)), pick))

    set_ = find_object(set_id)
    set_.shotwright.movers = cut.movers
    added = builder.add_object(find_scene(scene_id), set_, cut)
    push_undo()
    return f"{added.name} is {np.median(cut.points[:, 2]):.1f} m away. Key it, or draw a box where it should go."


def trace_paths(scene_id: int) -> Activity:
    shot, times = yield from read_shot(scene_id)
    current.paths = None
    traced = yield from current.worker().call(Trace(shot))
    current.paths = Paths.of(require_set(find_scene(scene_id)), times, shot, traced.arrays)
    return ""
