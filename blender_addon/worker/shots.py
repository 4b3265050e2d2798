"""The worker's tasks for shots."""

import itertools
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from shotwright_protocol.client import Client
from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import Size, video_size
from shotwright_stage.photo_file import decode_png
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.tracks import Tracks
from shotwright_stage.transfer import transferred

from . import action, people, sets
from .messages import FilmedShot, Generate, Order, TakeSaved, Trace, Traced, Transfer


def shot_of(filmed: FilmedShot, scenery: Scenery | None = None) -> Shot:
    if not scenery:
        assert filmed.stored
        scenery = sets.scenery_of(filmed.stored, filmed)
    view, pivot = filmed.view, filmed.pivot or pivot_distance(scenery.photo_set.depth)
    cast = people.cast_of(filmed.performers)
    return Shot(
        scenery, Cameras.checked(view.K, view.w2c), Size(*view.size), pivot, cast, action.action_of(filmed.design)
    )


def trace_shot(task: Trace, watch: Watcher) -> Traced:
    watch(Progress("Tracing"))
    return Traced(trace(shot_of(task.shot)).arrays())


def generate(task: Generate, watch: Watcher) -> TakeSaved:
    watch(Progress("Preparing the shot"))
    shot = shot_of(task.shot)
    conditions = replace(shot.conditions(), tracks=None if task.order.engine == "previs" else trace(shot))
    opens_on_photo = bool(task.take) or conditions.image is shot.scenery.photo_set.photo
    return _shoot(task.order, conditions, Path(task.take) if task.take else None, opens_on_photo, watch)


def transfer(task: Transfer, watch: Watcher) -> TakeSaved:
    photo, order = decode_png(task.png), task.order
    size = video_size(*Size.of(photo), task.area)
    with Client(order.address, watch) as client:
        arrays = client.track_clip(Path(task.clip), size, task.frames)
    count = len(arrays["tracks"])
    conditions = transferred(resize_photo(photo, size), Tracks.from_arrays(arrays, count))
    if count < task.frames:
        order.delivery = msgspec.structs.replace(order.delivery, frames=None)
        order.settings = msgspec.structs.replace(
            order.settings, later_prompts=order.settings.later_prompts[: len(conditions.windows()) - 1]
        )
    return _shoot(order, conditions, None, True, watch)


def _shoot(order: Order, conditions: Conditions, take: Path | None, opens_on_photo: bool, watch: Watcher) -> TakeSaved:
    folder = Path(order.folder)
    folder.mkdir(parents=True, exist_ok=True)
    # The draft is opened first, so that a folder that cannot be written fails before any GPU time is spent.
    with tempfile.TemporaryDirectory(prefix=".shotwright-", dir=folder) as scratch:
        draft = Path(scratch, "take.mp4")
        with (
            draft.open("wb") as file,
            Client(order.address, watch, wants_pictures=not order.settings.slow_link) as client,
        ):
            digest, tflops = conditions.digest() if order.engine == "uni3c" else "", None
            request = order.engine, conditions.arrays(), conditions.videos, bool(conditions.figures)
            client.shoot(*request, order.settings, order.delivery, file, take, digest)
            with suppress(ProtocolError):  # The take is worth more than an estimate.
                tflops = client.hello().tflops
        is_lossy = order.engine == "uni3c" and order.settings.quality != "exact"
        path = draft.replace(_claim_name(folder, order.name, order.engine + f"_{order.settings.quality}" * is_lossy))
    return TakeSaved(str(path), opens_on_photo, tflops)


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
