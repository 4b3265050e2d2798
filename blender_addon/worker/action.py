"""The worker's tasks for objects and handles."""

import msgspec
import numpy as np

from shotwright_protocol.arrays import Array
from shotwright_protocol.client import Client
from shotwright_protocol.progress import Watcher
from shotwright_stage.action.action import Action, Handle
from shotwright_stage.action.cutout import Cutout

from . import sets
from .filmed import Design, HandleData
from .messages import Cut, CutOut


def cut(task: Cut, watch: Watcher) -> CutOut:
    photo_set = sets.restore(task.stored)
    with Client(task.address, watch) as client:
        found = client.outline(photo_set.photo, [task.pick], find_movers=not task.stored.movers)
    (mask,), movers = found["masks"], task.stored.movers or msgspec.json.encode(Array.pack(found["movers"])).decode()
    pixels = np.flatnonzero(mask)
    return CutOut(pixels, Cutout.of(photo_set, mask).points(), sets.linear_colours(photo_set.photo, pixels), movers)


def action_of(design: Design) -> Action:
    def handle(data: HandleData) -> Handle:
        holders = (number for number, pixels in enumerate(design.pixels, 1) if data.pixel in pixels)
        x, y, z = data.anchor
        return Handle(x, y, z, max(data.reach, 1e-6), data.parent or next(holders, 0), data.is_pin)

    return Action(design.poses, list(map(handle, design.handles)), design.paths)
