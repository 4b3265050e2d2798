"""Finds a set's pieces (its objects and handles), and where they are now."""

import bpy
import numpy as np

from shotwright_stage.blender_camera import to_set_frame
from shotwright_stage.cameras import translation
from shotwright_stage.errors import InputError
from shotwright_stage.rotations import transform

from ..set_object import COLOUR, PIXEL, active_set, read_attribute

FORMAT_VERSION = 1
MADE_AT = "made_at"  # each point's first position, which shows what Set Origin has done since


def pieces(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    set_ = active_set(scene)
    return [each for each in scene.objects if each.shotwright_piece.set == set_] if set_ else []


def objects_and_handles(scene: bpy.types.Scene) -> tuple[list[bpy.types.Object], list[bpy.types.Object]]:
    """Those in the shot, in a steady order. Disabling one in renders leaves it out, and an object's drags with it."""
    used = sorted((each for each in pieces(scene) if not each.hide_render), key=lambda each: each.session_uid)
    handles = [
        each for each in used if not is_object(each) and not (is_object(each.parent) and each.parent.hide_render)
    ]
    return list(filter(is_object, used)), handles


def is_object(candidate: bpy.types.Object | None) -> bool:
    data = candidate and candidate.shotwright_piece
    return bool(data and data.format_version and data.role == "OBJECT")


def active_object(context: bpy.types.Context) -> bpy.types.Object | None:
    """The selected one, or else the newest."""
    objects, active = objects_and_handles(context.scene)[0], context.view_layer.objects.active
    selected = [each for each in (active, active and active.parent) if each in objects]
    return next(iter(selected + objects[::-1]), None)


def rest_matrix(piece: bpy.types.Object) -> np.ndarray:
    """From its own space to where the photo has it, in the set's frame."""
    if piece.shotwright_piece.format_version > FORMAT_VERSION:
        raise InputError(f"A newer Shotwright made {piece.name}. Update the add-on.")
    rest = np.reshape(piece.shotwright_piece.rest, (4, 4))
    if not is_object(piece):
        return rest
    mesh = piece.data
    if piece.mode == "EDIT":
        raise InputError("Leave Edit Mode first.")
    if not mesh.vertices or not {COLOUR, PIXEL, MADE_AT} <= set(mesh.attributes.keys()):
        raise InputError(f"The points of {piece.name}, or their attributes, were removed. Undo that, or delete it.")
    probes = np.linspace(0, len(mesh.vertices) - 1, 5).astype(int)
    shifts = np.array([mesh.attributes[MADE_AT].data[at].vector - mesh.vertices[at].co for at in probes])
    if np.ptp(shifts @ rest[:3, :3].T, axis=0).max() > 1e-4 * rest[2, 3]:
        raise InputError(f"The points of {piece.name} were moved, or its transform was applied. Undo that.")
    return rest @ translation(shifts[0])


def rest_points(piece: bpy.types.Object) -> np.ndarray:
    """In the set's frame."""
    return transform(rest_matrix(piece), read_attribute(piece.data, "position", "vector", 3))


def pixels_of(piece: bpy.types.Object) -> np.ndarray:
    return read_attribute(piece.data, PIXEL, "value", 1, np.int32)[:, 0]


def in_objects(set_: bpy.types.Object, objects: list[bpy.types.Object]) -> np.ndarray:
    """Which of the set's points belong to one of them, or to the rim that would stay behind as its ghost."""
    from shotwright_stage.masks import grow, pixel_scale  # It brings Pillow, which would slow enabling the add-on.

    taken = np.zeros(set_.shotwright.size[:][::-1], bool)
    for each in objects:
        taken.ravel()[pixels_of(each)] = True
    return grow(taken, round(3 * pixel_scale(taken)) * bool(objects)).ravel()[pixels_of(set_)]


def matrix_in_set(piece: bpy.types.Object, set_: bpy.types.Object) -> np.ndarray:
    """Both are evaluated."""
    if piece.hide_viewport or not piece.is_evaluated:
        raise InputError(f"{piece.name} is disabled in viewports. Enable it, or disable it in renders too.")
    return to_set_frame(np.array(piece.matrix_world), np.array(set_.matrix_world))


def fingerprints(objects: list[bpy.types.Object]) -> list[tuple[int, int]]:
    return [(each.data.session_uid, len(each.data.vertices)) for each in objects]
