"""A character in Blender: an ordinary armature, whose child meshes carry the colours that the model is shown."""

import bpy

from shotwright_stage.errors import InputError

from ..set_object import active_set

FORMAT_VERSION = 1
BODY_COLOUR, HAND, MANO = "body_colour", "hand", "mano"
FOLLOW = "Shotwright Follow"  # the constraint on a camera


def is_character(candidate: bpy.types.Object | None) -> bool:
    return bool(candidate and candidate.type == "ARMATURE" and candidate.shotwright_character.format_version)


def meshes_of(character: bpy.types.Object) -> list[bpy.types.Object]:
    return [child for child in character.children if child.type == "MESH" and BODY_COLOUR in child.data.attributes]


def characters(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """Those of the current set, and those that belong to none."""
    set_ = active_set(scene)
    return [
        each
        for each in filter(is_character, scene.objects)
        if not (each.parent and each.parent.shotwright.format_version and each.parent != set_)
    ]


def cast_of(scene: bpy.types.Scene) -> list[tuple[bpy.types.Object, bpy.types.Object]]:
    """Each mesh that is in the shot, with its character. Disabling either in renders leaves it out."""
    return [
        (character, mesh)
        for character in characters(scene)
        for mesh in meshes_of(character)
        if mesh.name in scene.objects and not (character.hide_render or mesh.hide_render)
    ]


def active_character(context: bpy.types.Context) -> bpy.types.Object | None:
    """The selected one, or else the newest."""
    active = context.view_layer.objects.active
    selected = [each for each in (active, active and active.parent) if is_character(each)]
    return next(iter(selected + characters(context.scene)[::-1]), None)


def require_character(context: bpy.types.Context) -> bpy.types.Object:
    character = active_character(context)
    if not character:
        raise InputError("Import a motion first.")
    if character.shotwright_character.format_version > FORMAT_VERSION:
        raise InputError("A newer Shotwright made this character. Update the add-on.")
    return character
