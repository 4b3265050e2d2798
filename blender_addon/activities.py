"""What the Server and Set panels' buttons do."""

from pathlib import Path

import bpy

from shotwright_protocol.keys import is_pairing_string
from shotwright_stage.errors import InputError

from . import set_builder
from .action.pieces import pieces
from .lookup import find_scene, push_undo, server_address
from .preferences import preferences
from .sampling import in_slices
from .serving import start_backend
from .session import Activity, current
from .set_object import read_set, require_set
from .worker.messages import ChangeLens, Connect, LoadPhoto


def test_connection(scene_id: int) -> Activity:
    address, pasted = server_address(), preferences().address
    if is_pairing_string(pasted):  # Preferences are saved and shared, so the secret does not stay there.
        preferences().address, address = address.removeprefix("tcp://"), pasted
    welcome = (yield from current.worker().call(Connect(address))).welcome
    settings, current.tflops = find_scene(scene_id).shotwright, welcome.tflops
    if not settings.is_property_set("engine"):
        settings.engine = welcome.default_engine
    return f"Connected to {welcome.release} on {welcome.device}."


def serve_here(scene_id: int) -> Activity:
    yield from start_backend(server_address())
    return (yield from test_connection(scene_id))


def load_photo(scene_id: int, path: str) -> Activity:
    settings = find_scene(scene_id).shotwright
    photo, depth, intrinsics = (
        bpy.path.abspath(each) for each in (path, settings.depth_file, settings.intrinsics_file)
    )
    address = server_address() if settings.use_geocalib or not depth else "127.0.0.1"  # With own depth none is asked.
    task = LoadPhoto(address, photo, depth, intrinsics, settings.depth_model, settings.use_geocalib)
    built = yield from current.worker().call(task)
    points = yield from in_slices(
        "Building the set", set_builder.new_points(f"{(name := Path(photo).stem[:40])} Set", built)
    )

    scene = find_scene(scene_id)
    set_builder.add_set(scene, name, built, points)
    scene.shotwright.depth_file = scene.shotwright.intrinsics_file = ""  # They would be wrong for the next photo.
    push_undo()
    return ""


def change_lens(scene_id: int, focal_mm: float) -> Activity:
    set_ = require_set(find_scene(scene_id))
    set_id, name = set_.session_uid, set_.name
    if pieces(find_scene(scene_id)):
        raise InputError("The set's objects and handles were placed for this lens. Delete them first.")
    built = yield from current.worker().call(ChangeLens(read_set(set_), focal_mm))
    points = yield from in_slices("Building the set", set_builder.new_points(name, built))

    set_ = require_set(find_scene(scene_id))
    if set_.session_uid != set_id:
        raise InputError("The scene's set changed meanwhile. Try again.")
    set_builder.change_lens(set_, built, points)
    push_undo()
    return ""
