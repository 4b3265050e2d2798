"""The ways to a take: from the scene, from the scene and an earlier take, from a take alone, and from a clip."""

import time
import uuid

import bpy
import numpy as np
from msgspec.structs import replace

from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import Delivery
from shotwright_stage.conform import AREAS, sample_times
from shotwright_stage.errors import InputError

from ..checks.activities import has_news, look_over
from ..framing import current_camera, frame_rate, pose_summary, require_camera
from ..glimpses import Glimpses
from ..job_settings import settings_of, steering_of
from ..lookup import find_object, find_scene, server_address
from ..moves.keying import keyed_frames
from ..sampling import at_frame
from ..session import Activity, current
from ..set_object import read_set, require_set
from ..shot_reading import read_shot
from ..takes import library
from ..takes.arrivals import errand_for, receive
from ..worker.filmed import ClipShot, Source
from ..worker.messages import Recall, Shoot
from ..worker.records import Staging, Take
from ..worker.tickets import Ticket

_SAME_CAMERA = 5e-3


def generate(scene_id: int, camera_id: int | None = None, extend: bool = False, check: bool = False) -> Activity:
    """The settings are those of the moment when the button was pressed."""
    address, scene = server_address(), find_scene(scene_id)
    camera, chosen = None if camera_id is None else find_object(camera_id), scene.shotwright
    # The panel has said what will not be honoured.
    has_caveat = chosen.engine == "uni3c" and steering_of(scene).caveat
    take = _new_take(scene, follow_tracks=chosen.follow_tracks and not has_caveat)
    if take.engine != "previs":
        take.controls = str(steering_of(scene)) if take.engine == "uni3c" else "tracks and boxes"
    take.camera, take.camera_keys = (named := camera or require_camera(scene)).name, tuple(keyed_frames(named))
    take.last_camera, seeds = tuple(_camera_at(scene, scene.frame_end, camera).tolist()), chosen.best_of
    if extend:
        take.extends = _take_to_extend(scene)

    shot, times = yield from read_shot(scene_id, camera_id)
    if check and take.engine != "previs":
        checked = yield from look_over(scene_id, camera_id, shot, times)
        if has_news(checked):
            return f"{take.camera} was not sent: see Check. Fix what it found, or press again."
    return (yield from _shoot(scene_id, address, take, seeds, shot))


def transfer(scene_id: int, clip: str) -> Activity:
    """The scene gives only the photo and the longest that the take may be."""
    scene = find_scene(scene_id)
    take = replace(_new_take(scene, follow_tracks=True), controls="a video's motion")
    source = ClipShot(read_set(require_set(scene)), AREAS[take.resolution], clip, len(_times_of(take)))
    return (yield from _shoot(scene_id, server_address(), take, scene.shotwright.best_of, source))


def redo(scene_id: int) -> Activity:
    """All of it, even if it extended another take: that part was a draft too."""
    address, clip = server_address(), library.require_take(find_scene(scene_id))
    earlier = library.record_of(clip)
    source = yield from current.worker().call(Recall(earlier, str(library.path_of(clip))))
    settings = replace(earlier.settings, quality="exact", slow_link=False)
    take = replace(earlier, settings=settings, made=time.time(), extends="", score=None, path="")
    return (yield from _shoot(scene_id, address, take, 1, source))


def _shoot(scene_id: int, address: str, take: Take, seeds: int, source: Source) -> Activity:
    scene, contest = find_scene(scene_id), uuid.uuid4().hex
    number = max((library.record_of(clip).number for clip in library.clips_of(take.set_uid)), default=0) + 1
    takes = [
        replace(take, id=uuid.uuid4().hex, settings=each, contest=contest, number=number)
        for each in take.settings.with_seeds(1 if take.engine == "previs" else seeds)
    ]
    errands = [errand_for(Ticket(address, current.backend_runs, each), scene) for each in takes]
    glimpses, jobs = Glimpses(scene_id, _times_of(take)), {each.id for each in takes}

    def show(progress: Progress) -> None:
        if progress.pictures:
            glimpses.add(progress.pictures)
            current.glimpses = glimpses

    current.jobs |= jobs
    try:
        saved = yield from current.worker().call(Shoot(errands, source), show)
        return (yield from receive(saved))
    finally:
        current.jobs -= jobs
        current.glimpses = None if current.glimpses is glimpses else current.glimpses


def _new_take(scene: bpy.types.Scene, follow_tracks: bool) -> Take:
    set_, chosen, fields = require_set(scene), scene.shotwright, Staging.__struct_fields__
    frames = len(sample_times(scene.frame_start, scene.frame_end, frame_rate(scene)))
    return Take(
        id="",
        made=time.time(),
        set_uid=set_.shotwright.uid,
        scene=scene.name,
        staging=Staging(*(getattr(scene if name.startswith("frame_") else scene.render, name) for name in fields)),
        engine=chosen.engine,
        settings=settings_of(scene, frames, follow_tracks=follow_tracks),
        resolution=chosen.resolution,
        delivery=Delivery(chosen.container, frame_rate(scene), scene.frame_end - scene.frame_start + 1),
        name="".join(letter if letter.isalnum() else "_" for letter in set_.name.removesuffix(" Set")),
        number=1,
    )


def _times_of(take: Take) -> np.ndarray:
    return sample_times(take.staging.frame_start, take.staging.frame_end, take.delivery.fps)


def _take_to_extend(scene: bpy.types.Scene) -> str:
    clip = library.require_extendable(scene)
    frame, left = clip.frame_start + clip.frame_duration - 1, library.record_of(clip).last_camera
    if left and np.abs(_camera_at(scene, frame, None) - left).max() > _SAME_CAMERA:
        raise InputError(f"At frame {frame} the camera is not where the take left it. Key it there, or Generate.")
    return str(library.video_of(clip))


def _camera_at(scene: bpy.types.Scene, frame: int, camera: bpy.types.Object | None) -> np.ndarray:
    with at_frame(scene, frame):
        return pose_summary(*current_camera(scene, require_set(scene), camera))
