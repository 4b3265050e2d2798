"""A set in Blender: a mesh of loose points whose object stands where the photo's camera stood."""

import collections
import dataclasses
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from mathutils import Matrix

from shotwright_stage.blender_camera import Lens, lens_of, to_blender_matrix, to_blender_points
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.level import Level

if TYPE_CHECKING:
    from .worker.filmed import StoredSet
    from .worker.messages import BuiltSet

FORMAT_VERSION = 1
COLOUR, PIXEL, DEPTH = "colour", "pixel", "depth"
_LAYERS: dict[str, tuple[str, str, int, type]] = {
    "position": ("FLOAT_VECTOR", "vector", 3, np.float32),
    COLOUR: ("FLOAT_COLOR", "color", 4, np.float32),
    PIXEL: ("INT", "value", 1, np.int32),
    DEPTH: ("FLOAT", "value", 1, np.float32),
}


def active_set(scene: bpy.types.Scene) -> bpy.types.Object | None:
    """Our pointer keeps a deleted object alive, so look for it in the scene."""
    chosen = scene.shotwright.set
    return chosen if chosen and scene.objects.get(chosen.name) == chosen else None


def require_set(scene: bpy.types.Scene) -> bpy.types.Object:
    chosen = active_set(scene)
    if not chosen:
        raise InputError("Load a photo first.")
    if chosen.shotwright.format_version > FORMAT_VERSION:
        raise InputError("A newer Shotwright made this set. Update the add-on.")
    if chosen.mode == "EDIT":
        raise InputError("Leave Edit Mode first.")
    if not chosen.data.vertices or not {COLOUR, PIXEL, DEPTH} <= set(chosen.data.attributes.keys()):
        raise InputError("The set's points or their attributes were removed. Undo that, or load the photo again.")
    return chosen


def fingerprint(set_: bpy.types.Object) -> tuple:
    """Changes when the points do, and is cheap enough to take on every redraw."""
    vertices = set_.data.vertices
    return (
        set_.data.session_uid,
        len(vertices),
        vertices[0].co[:],
        set_.shotwright.intrinsics[:],
        len(set_.shotwright.people),
    )


def fill_mesh(mesh: bpy.types.Mesh, layers: list[np.ndarray]) -> Iterator[None]:
    """With positions, colours, pixels and depths. It yields where Blender may be given a turn."""
    mesh.clear_geometry()
    mesh.vertices.add(len(layers[0]))
    for (name, (kind, field, _, dtype)), values in zip(_LAYERS.items(), layers, strict=True):
        yield
        attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")
        attribute.data.foreach_set(field, np.asarray(values, dtype).ravel())
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = COLOUR
    mesh.update()


def describe_set(set_: bpy.types.Object, built: "BuiltSet") -> None:
    data = set_.shotwright
    data.uid = data.uid or uuid.uuid4().hex
    data.format_version, data.intrinsics, data.size = FORMAT_VERSION, built.stored.intrinsics, built.size
    data.focal_mm, data.focal_source = built.focal_mm, built.focal_source


def keep_points(set_: bpy.types.Object, kept: np.ndarray) -> None:
    """Deletes the others."""
    mesh, chosen = set_.data, np.flatnonzero(kept)
    layers = [read_attribute(mesh, name, *form[1:]).take(chosen, axis=0) for name, form in _LAYERS.items()]
    collections.deque(fill_mesh(mesh, layers), maxlen=0)


def read_attribute(mesh: bpy.types.Mesh, name: str, field: str, width: int, dtype: type = np.float32) -> np.ndarray:
    values: np.ndarray = np.empty(len(mesh.vertices) * width, dtype)
    mesh.attributes[name].data.foreach_get(field, values)
    return values.reshape(-1, width)


def read_set(set_: bpy.types.Object) -> "StoredSet":
    from .worker.filmed import StoredSet

    mesh, data = set_.data, set_.shotwright
    if not data.photo or not data.photo.packed_file:
        raise InputError("The set's photo is no longer packed in this file. Use File > External Data > Pack Resources.")
    pixels = read_attribute(mesh, PIXEL, "value", 1, np.int32)[:, 0]
    depths = read_attribute(mesh, DEPTH, "value", 1)[:, 0]
    # The model is shown each pixel at its depth, so points that have left their pixels would mislead the artist.
    points = to_blender_points(read_attribute(mesh, "position", "vector", 3)[::97])
    projected = points @ intrinsics_of(set_).T
    centres = np.column_stack(np.divmod(pixels[::97], data.size[0])[::-1]) + 0.5
    if not (np.abs(projected[:, :2] - centres * projected[:, 2:]) < projected[:, 2:]).all():
        raise InputError("The set's points were moved, or its transform was applied. Undo that; move the object only.")
    return StoredSet(data.photo.packed_file.data, list(data.intrinsics), pixels, depths, data.people, data.movers)


def intrinsics_of(set_: bpy.types.Object) -> np.ndarray:
    return np.reshape(set_.shotwright.intrinsics, (3, 3))


def photo_lens(set_: bpy.types.Object) -> tuple[Lens, float]:
    return lens_of(intrinsics_of(set_), Size(*set_.shotwright.size))


def subject_of(set_: bpy.types.Object) -> np.ndarray:
    """Where its pivot is, in the world."""
    if not set_.shotwright.pivot:
        raise InputError("The set's pivot was deleted. Undo that, or load the photo again.")
    bpy.context.view_layer.update()
    return np.array(set_.shotwright.pivot.matrix_world.translation)


def level_of(set_: bpy.types.Object) -> Level:
    upwards = to_blender_points(np.array(set_.matrix_world.normalized())[2, :3])
    return Level.from_up(upwards, set_.matrix_world.translation.z)


def level_in_metres(set_: bpy.types.Object) -> Level:
    level = level_of(set_)
    return dataclasses.replace(level, height=level.height / set_.matrix_world.median_scale)


def relevel(set_: bpy.types.Object, **changes: float) -> None:
    """Change tilt, roll or height, and keep the set's place on the floor, its heading and its scale."""
    old, matrix = level_of(set_), set_.matrix_world
    on_floor = np.array(matrix.normalized()) @ np.linalg.inv(to_blender_matrix(old.c2w()))
    turned = on_floor @ to_blender_matrix(dataclasses.replace(old, **changes).c2w())
    set_.matrix_world = Matrix(turned.tolist()) @ Matrix.Diagonal(matrix.to_scale()).to_4x4()
