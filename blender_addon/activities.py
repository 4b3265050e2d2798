"""What the buttons do. Undo or loading a file may come between any two yields, so no Blender data is held over one."""

import functools
from pathlib import Path

import bpy
import numpy as np

from shotwright_protocol.address import Address
from shotwright_protocol.tasks import DEFAULT_PROMPT, Delivery, Settings
from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.errors import InputError

from . import set_builder, takes
from .framing import evaluated, frame_rate
from .properties import preferences
from .sampling import sample_cameras, view_of
from .session import Activity, current
from .set_object import read_set, require_set
from .worker.messages import ChangeLens, Connect, Generate, LoadPhoto

_SAMPLING = ("negative_prompt", "steps", "guidance", "seed", "control_strength", "control_start", "control_end")


def test_connection(scene_id: int) -> Activity:
    welcome = (yield from current.worker().call(Connect(_address()))).welcome
    settings = _scene(scene_id).shotwright
    if not settings.is_property_set("engine"):
        settings.engine = welcome.default_engine
    return f"Connected: Shotwright {welcome.release} on {welcome.device}."


def load_photo(scene_id: int, path: str) -> Activity:
    settings = _scene(scene_id).shotwright
    photo, depth, intrinsics = (
        bpy.path.abspath(each) for each in (path, settings.depth_file, settings.intrinsics_file)
    )
    address = _address() if settings.use_geocalib or not depth else "127.0.0.1"  # With own depth none is asked.
    task = LoadPhoto(address, photo, depth, intrinsics, settings.depth_model, settings.use_geocalib)
    built = yield from current.worker().call(task)

    scene = _scene(scene_id)
    set_builder.add_set(scene, Path(photo).stem[:40], built)
    scene.shotwright.depth_file = scene.shotwright.intrinsics_file = ""  # They would be wrong for the next photo.
    _push_undo("Load Photo")
    return ""


def change_lens(scene_id: int, focal_mm: float) -> Activity:
    set_ = require_set(_scene(scene_id))
    set_id = set_.session_uid
    built = yield from current.worker().call(ChangeLens(read_set(set_), focal_mm))

    set_ = require_set(_scene(scene_id))
    if set_.session_uid != set_id:
        raise InputError("The scene's set changed meanwhile. Try again.")
    set_builder.change_lens(set_, built)
    _push_undo("Change Photo's Lens")
    return ""


def generate(scene_id: int) -> Activity:
    address = _address()
    cameras = yield from sample_cameras(functools.partial(_scene, scene_id))

    scene = _scene(scene_id)
    chosen, set_, first_frame = scene.shotwright, require_set(scene), scene.frame_start
    task = Generate(
        address,
        read_set(set_),
        view_of(scene, cameras),
        _pivot_distance(scene, set_, first_w2c=cameras[0][1]),
        chosen.engine,
        Settings(chosen.prompt or DEFAULT_PROMPT, **{name: getattr(chosen, name) for name in _SAMPLING}),
        Delivery("mp4", frame_rate(scene), scene.frame_end - first_frame + 1),
        str(takes.takes_folder(scene)),
        "".join(letter if letter.isalnum() else "_" for letter in set_.name.removesuffix(" Set")),
    )
    saved = yield from current.worker().call(task)

    note = f"Saved in {Path(saved.path).parent}."
    try:
        scene = _scene(scene_id)
    except InputError:
        return f"The take's scene was closed meanwhile. The take is at {saved.path}"
    takes.add_take(scene, Path(saved.path), first_frame)
    if takes.use_true_colours(scene):
        note += " The view transform is now Standard, which keeps its colours."
    if not saved.opens_on_photo:
        note += " The first frame is not the photo's view, so the shot opens on a previs frame."
    _push_undo("Generate")
    return note


def _scene(scene_id: int) -> bpy.types.Scene:
    for scene in bpy.data.scenes:
        if scene.session_uid == scene_id:
            return scene
    raise InputError("The scene was closed meanwhile.")


def _address() -> str:
    address = Address.parse(preferences().address)
    if not address.is_loopback and not bpy.app.online_access:
        raise InputError("That server is on another machine. Allow Online Access in Preferences > System > Network.")
    return str(address)


def _pivot_distance(scene: bpy.types.Scene, set_: bpy.types.Object, first_w2c: np.ndarray) -> float | None:
    if not set_.shotwright.pivot:
        return None
    in_set = evaluated(scene, set_).matrix_world.inverted() @ evaluated(scene, set_.shotwright.pivot).matrix_world
    return float(np.linalg.norm(first_w2c[:3, :3] @ to_blender_points(np.array(in_set.translation)) + first_w2c[:3, 3]))


def _push_undo(name: str) -> None:
    """What a timer changes is in no undo step, so the next undo would throw it away."""
    if not bpy.app.background:
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            bpy.ops.ed.undo_push(message=name)
