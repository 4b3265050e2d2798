"""What the buttons do."""

from pathlib import Path

import bpy
import numpy as np

from shotwright_protocol.tasks import DEFAULT_PROMPT, Delivery, Settings
from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.conform import sample_times, window_spans
from shotwright_stage.errors import InputError

from . import set_builder, takes
from .framing import current_camera, evaluated, frame_rate
from .lookup import find_scene, push_undo, server_address
from .people.reading import current_vertices, performers
from .sampling import sample
from .session import Activity, current
from .set_object import read_set, require_set
from .shot_view import view_of
from .worker.messages import ChangeLens, Connect, Generate, LoadPhoto

_SAMPLING = (
    "negative_prompt",
    "steps",
    "guidance",
    "seed",
    "camera_control",
    "control_strength",
    "control_start",
    "control_end",
)


def test_connection(scene_id: int) -> Activity:
    welcome = (yield from current.worker().call(Connect(server_address()))).welcome
    settings = find_scene(scene_id).shotwright
    if not settings.is_property_set("engine"):
        settings.engine = welcome.default_engine
    return f"Connected: Shotwright {welcome.release} on {welcome.device}."


def load_photo(scene_id: int, path: str) -> Activity:
    settings = find_scene(scene_id).shotwright
    photo, depth, intrinsics = (
        bpy.path.abspath(each) for each in (path, settings.depth_file, settings.intrinsics_file)
    )
    address = server_address() if settings.use_geocalib or not depth else "127.0.0.1"  # With own depth none is asked.
    task = LoadPhoto(address, photo, depth, intrinsics, settings.depth_model, settings.use_geocalib)
    built = yield from current.worker().call(task)

    scene = find_scene(scene_id)
    set_builder.add_set(scene, Path(photo).stem[:40], built)
    scene.shotwright.depth_file = scene.shotwright.intrinsics_file = ""  # They would be wrong for the next photo.
    push_undo()
    return ""


def change_lens(scene_id: int, focal_mm: float) -> Activity:
    set_ = require_set(find_scene(scene_id))
    set_id = set_.session_uid
    built = yield from current.worker().call(ChangeLens(read_set(set_), focal_mm))

    set_ = require_set(find_scene(scene_id))
    if set_.session_uid != set_id:
        raise InputError("The scene's set changed meanwhile. Try again.")
    set_builder.change_lens(set_, built)
    push_undo()
    return ""


def generate(scene_id: int) -> Activity:
    address, scene = server_address(), find_scene(scene_id)
    times = sample_times(scene.frame_start, scene.frame_end, frame_rate(scene))
    cameras, vertices = map(
        list, zip(*(yield from sample(scene_id, times, "Reading the shot", _read_frame)), strict=True)
    )

    scene = find_scene(scene_id)
    chosen, set_, first_frame = scene.shotwright, require_set(scene), scene.frame_start
    later_prompts = tuple(each.text for each in chosen.later_prompts)[: len(window_spans(len(times))) - 1]
    task = Generate(
        address,
        read_set(set_),
        view_of(scene, cameras),
        performers(scene, times, vertices),
        _pivot_distance(scene, set_, first_w2c=cameras[0][1]),
        chosen.engine,
        Settings(chosen.prompt or DEFAULT_PROMPT, later_prompts, **{name: getattr(chosen, name) for name in _SAMPLING}),
        Delivery("mp4", frame_rate(scene), scene.frame_end - first_frame + 1),
        str(takes.takes_folder(scene)),
        "".join(letter if letter.isalnum() else "_" for letter in set_.name.removesuffix(" Set")),
    )
    saved = yield from current.worker().call(task)

    note = f"Saved in {Path(saved.path).parent}."
    try:
        scene = find_scene(scene_id)
    except InputError:
        return f"The take's scene was closed meanwhile. The take is at {saved.path}"
    takes.add_take(scene, Path(saved.path), first_frame)
    if takes.use_true_colours(scene):
        note += " The view transform is now Standard, which keeps its colours."
    if not saved.opens_on_photo:
        note += " The first frame is not the photo's view, so the shot opens on a previs frame."
    push_undo()
    return note


def _read_frame(scene: bpy.types.Scene) -> tuple:
    set_ = require_set(scene)
    return current_camera(scene, set_), current_vertices(scene, set_)


def _pivot_distance(scene: bpy.types.Scene, set_: bpy.types.Object, first_w2c: np.ndarray) -> float | None:
    if not set_.shotwright.pivot:
        return None
    in_set = evaluated(scene, set_).matrix_world.inverted() @ evaluated(scene, set_.shotwright.pivot).matrix_world
    return float(np.linalg.norm(first_w2c[:3, :3] @ to_blender_points(np.array(in_set.translation)) + first_w2c[:3, 3]))
