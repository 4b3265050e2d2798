"""The three ways to a take: from the scene, from the scene and the latest take, and from a clip's motion."""

from collections.abc import Generator
from pathlib import Path

import bpy
import numpy as np

from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import Delivery, Settings
from shotwright_stage.conform import AREAS, MODEL_FPS, sample_times
from shotwright_stage.errors import InputError

from . import takes
from .framing import current_camera, frame_rate
from .glimpses import Glimpses
from .job_settings import settings_of, steering_of
from .lookup import find_scene, push_undo, server_address
from .sampling import at_frame
from .session import Activity, current
from .set_object import read_set, require_set
from .shot_reading import read_shot
from .worker.messages import Generate, Order, TakeSaved, Transfer

_LAST_CAMERA = "shotwright_last_camera"  # on a take's clip
_SAME_CAMERA = 5e-3


def generate(scene_id: int, extend: bool = False) -> Activity:
    address, scene, take, given = server_address(), find_scene(scene_id), "", 0
    if extend:
        clip = takes.require_extendable(scene)
        frame = clip.frame_start + clip.frame_duration - 1
        if _LAST_CAMERA in clip and np.abs(_camera_at(scene, frame) - list(clip[_LAST_CAMERA])).max() > _SAME_CAMERA:
            raise InputError(f"At frame {frame} the camera is not where the take left it. Key it there, or Generate.")
        take, given = (
            bpy.path.abspath(clip.filepath),
            int((clip.frame_duration - 1) / frame_rate(scene) * MODEL_FPS) + 1,
        )
    # The panel has said what will not be honoured.
    has_caveat = scene.shotwright.engine == "uni3c" and steering_of(scene).caveat
    shot, times = yield from read_shot(scene_id)

    scene = find_scene(scene_id)
    settings = settings_of(scene, len(times), given, follow_tracks=scene.shotwright.follow_tracks and not has_caveat)
    order = _order(scene, address, settings, frames=scene.frame_end - scene.frame_start + 1)
    return (yield from _shoot(scene_id, Generate(order, shot, take), _camera_at(scene, scene.frame_end)))


def transfer(scene_id: int, clip: str) -> Activity:
    """The scene gives only the photo and the longest that the take may be."""
    scene = find_scene(scene_id)
    chosen, frames = scene.shotwright, len(sample_times(scene.frame_start, scene.frame_end, frame_rate(scene)))
    order = _order(
        scene,
        server_address(),
        settings_of(scene, frames, follow_tracks=True),
        scene.frame_end - scene.frame_start + 1,
    )
    task = Transfer(order, read_set(require_set(scene)).png, AREAS[chosen.resolution], clip, frames)
    return (yield from _shoot(scene_id, task, last_camera=None))


def _shoot(scene_id: int, task: Generate | Transfer, last_camera: np.ndarray | None) -> Generator[Progress, None, str]:
    scene = find_scene(scene_id)
    first_frame = scene.frame_start
    current.glimpses = Glimpses(scene_id, sample_times(first_frame, scene.frame_end, frame_rate(scene)))
    try:
        saved: TakeSaved = yield from current.worker().call(task)
    finally:
        current.glimpses = None
    current.tflops = saved.tflops

    note = f"Saved in {Path(saved.path).parent}."
    try:
        scene = find_scene(scene_id)
    except InputError:
        return f"The take's scene was closed meanwhile. The take is at {saved.path}"
    takes.add_take(scene, Path(saved.path), first_frame)
    if last_camera is not None:
        scene.shotwright.take[_LAST_CAMERA] = last_camera.tolist()
    if takes.use_true_colours(scene):
        note += " The view transform is now Standard, which keeps its colours."
    if not saved.opens_on_photo:
        note += " The first frame is not the photo's view, so the shot opens on a previs frame."
    push_undo()
    return note


def _order(scene: bpy.types.Scene, address: str, settings: Settings, frames: int) -> Order:
    name = "".join(letter if letter.isalnum() else "_" for letter in require_set(scene).name.removesuffix(" Set"))
    delivery = Delivery("mp4", frame_rate(scene), frames)
    return Order(address, scene.shotwright.engine, settings, delivery, str(takes.takes_folder(scene)), name)


def _camera_at(scene: bpy.types.Scene, frame: int) -> np.ndarray:
    with at_frame(scene, frame):
        K, w2c = current_camera(scene, require_set(scene))
    return np.append(w2c[:3].ravel(), np.log(K[0, 0]))
