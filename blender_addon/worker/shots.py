"""The worker's tasks for shots."""

from dataclasses import replace
from pathlib import Path

import msgspec

from shotwright_protocol.client import Client
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras
from shotwright_stage.checks.shot import check_shot
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import Size, matching_windows, video_size, window_spans
from shotwright_stage.photo_file import decode_png
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.stand_ins import StandIns
from shotwright_stage.tracks import Tracks
from shotwright_stage.transfer import transferred
from shotwright_stage.video.clips import length_of

from . import action, people, sets
from .filmed import ClipShot, FilmedShot, Source
from .messages import Check, Checked, Trace, Traced
from .records import Take


def shot_of(filmed: FilmedShot, scenery: Scenery | None = None) -> Shot:
    if not scenery:
        assert filmed.stored
        scenery = sets.scenery_of(filmed.stored, filmed)
    view, pivot = filmed.view, filmed.pivot or pivot_distance(scenery.photo_set.depth)
    cast = people.cast_of(filmed.performers)
    cameras, stand_ins = Cameras.checked(view.K, view.w2c), StandIns.from_arrays(filmed.stand_ins, len(view.w2c))
    return Shot(scenery, cameras, Size(*view.size), pivot, cast, action.action_of(filmed.design), stand_ins)


def trace_shot(task: Trace, watch: Watcher) -> Traced:
    watch(Progress("Tracing"))
    return Traced(trace(shot_of(task.shot)).arrays())


def check(task: Check, watch: Watcher) -> Checked:
    watch(Progress("Checking"))
    return Checked(check_shot(shot_of(task.shot), task.level))


def submit(source: Source, take: Take, client: Client, watch: Watcher) -> None:
    watch(Progress("Preparing the shot"))
    delivery, extends, is_previs = take.delivery, Path(take.extends) if take.extends else None, take.engine == "previs"
    if isinstance(source, FilmedShot):
        shot = shot_of(source)
        conditions = replace(shot.conditions(), tracks=None if is_previs else trace(shot))
    else:
        conditions = _transferred(source, client)
        if len(conditions.cameras) < source.frames:  # The clip is shorter than the scene.
            delivery = msgspec.structs.replace(delivery, frames=None)
    count = len(conditions.cameras)
    own_windows = window_spans(count, length_of(extends) if extends else 0)
    settings = take.settings.with_prompts_of(matching_windows(own_windows, window_spans(count)))
    request = take.engine, conditions.arrays(), conditions.videos, bool(conditions.figures), settings
    client.submit_shot(take.id, *request, delivery, extends, "" if is_previs else conditions.digest())


def _transferred(source: ClipShot, client: Client) -> Conditions:
    assert source.stored
    photo = decode_png(source.stored.png)
    size = video_size(*Size.of(photo), source.area)
    arrays = client.track_clip(Path(source.clip), size, source.frames)
    return transferred(resize_photo(photo, size), Tracks.from_arrays(arrays, len(arrays["tracks"])))
