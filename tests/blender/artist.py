"""What the scenarios do as an artist would. Runs inside bpy."""

import importlib
import socket
import time

import bpy
import numpy as np

from tests import room

ADDON = "bl_ext.user_default.shotwright"
FLIP = np.diag([1, -1, -1, 1])


def addon(module):
    return importlib.import_module(f"{ADDON}.{module}")


def session():
    return addon("session").current


def tickets():
    return addon("worker.tickets").read_tickets(addon("session").tickets_folder())


def takes_of(scene):
    return addon("takes.library").takes_of(scene)


def record_of(clip):
    return addon("takes.library").record_of(clip)


def tick_until(condition):
    """Stands in for the timer, which never fires in bpy."""
    deadline = time.monotonic() + 240
    while session().tick() and not condition():
        assert time.monotonic() < deadline, (session().progress, session().errors)
        time.sleep(0.01)


def use_silent_server():
    silent = socket.create_server(("127.0.0.1", 0))
    addon("preferences").preferences().address = f"127.0.0.1:{silent.getsockname()[1]}"
    return silent


def load_room(given):
    settings = bpy.context.scene.shotwright
    settings.depth_file, settings.intrinsics_file = f"{given.room}/depth.npy", f"{given.room}/K.txt"
    assert bpy.ops.shotwright.load_photo(filepath=f"{given.room}/room.png") == {"FINISHED"}
    return bpy.context.scene


def key_truck(scene, metres):
    scene.camera.keyframe_insert("location", frame=scene.frame_start)
    scene.camera.location.x += metres
    scene.camera.keyframe_insert("location", frame=scene.frame_end)


def world_points(set_):
    points = addon("set_object").read_attribute(set_.data, "position", "vector", 3)
    matrix = np.array(set_.matrix_world)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def strips(scene):
    editor = scene.sequence_editor
    return list(editor.strips if hasattr(editor, "strips") else editor.sequences)


def rendered(scene, frame, folder):
    """What Blender itself puts out at this frame, view transform included."""
    scene.frame_set(frame)
    scene.render.filepath = f"{folder}/render.png"
    bpy.ops.render.render(write_still=True)
    from PIL import Image

    return np.asarray(Image.open(scene.render.filepath).convert("RGB"))


def true_view(x):
    return room.trace(room.pose((x, 0, 1.5)))[0]


def error_of(operator, **options):
    try:
        operator(**options)
    except RuntimeError as error:
        return str(error)
    raise AssertionError("The operator did not fail.")


def import_motion(path):
    assert bpy.ops.shotwright.import_motion(filepath=str(path)) == {"FINISHED"}
    return bpy.context.view_layer.objects.active
