"""For activities. Undo or loading a file may come between any two yields, so they hold ids and never Blender's data."""

from contextlib import AbstractContextManager, nullcontext

import bpy

from shotwright_protocol.address import Address
from shotwright_stage.errors import InputError

from .preferences import preferences


def find_scene(scene_id: int) -> bpy.types.Scene:
    for scene in bpy.data.scenes:
        if scene.session_uid == scene_id:
            return scene
    raise InputError("The scene was closed meanwhile.")


def find_object(object_id: int) -> bpy.types.Object:
    for candidate in bpy.data.objects:
        if candidate.session_uid == object_id and candidate.users_scene:
            return candidate
    raise InputError("The object was removed meanwhile.")


def server_address() -> str:
    return allowed_address(preferences().address)


def allowed_address(text: str) -> str:
    address = Address.parse(text)
    if not address.is_loopback and not bpy.app.online_access:
        raise InputError("That server is on another machine. Allow Online Access in Preferences > System > Network.")
    return str(address)


def in_a_window() -> AbstractContextManager:
    """A timer has none, and operators need one."""
    return (
        nullcontext() if bpy.app.background else bpy.context.temp_override(window=bpy.context.window_manager.windows[0])
    )


def push_undo() -> None:
    """What a timer changes is in no undo step, so the next undo would throw it away."""
    if not bpy.app.background:
        with in_a_window():
            bpy.ops.shotwright.undo_step("EXEC_DEFAULT", True)
