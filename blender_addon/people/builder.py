"""Makes a character's armature and skinned mesh. The generators yield where Blender may be given a turn."""

from collections.abc import Generator, Iterator

import bpy
import numpy as np
from mathutils import Matrix

from shotwright_stage.people.body import Body
from shotwright_stage.people.bones import PRODUCTS, bone_layout
from shotwright_stage.people.colours import Paint
from shotwright_stage.people.skeleton import JOINT_NAMES, PARENTS

from ..lookup import in_a_window
from .character import BODY_COLOUR, FORMAT_VERSION, HAND, MANO, meshes_of

_CLAY = (0.76, 0.61, 0.48, 1)
_SMALLEST_CORRECTIVE_METRES = 1e-6


def new_character(
    scene: bpy.types.Scene, name: str, body: Body, correctives: np.ndarray | None
) -> Generator[None, None, bpy.types.Object]:
    """It is not yet in the scene."""
    character = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    with in_a_window():
        _add_bones(character, body)
    yield
    character.data.display_type = "STICK"
    character.scale = (1 / scene.unit_settings.scale_length,) * 3
    data = character.shotwright_character
    data.format_version, data.body_name, data.height = FORMAT_VERSION, body.name, body.height

    skin = bpy.data.objects.new(f"{name} Body", _mesh(f"{name} Body", body))
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = character
    yield from _add_weights(skin, body.weights)
    if correctives is not None:
        yield from _add_correctives(skin, character, body.vertices, correctives)
    skin.data.attributes.new(BODY_COLOUR, "FLOAT_VECTOR", "POINT")
    return character


def bring_on(scene: bpy.types.Scene, character: bpy.types.Object) -> None:
    collection = bpy.data.collections.new(character.name)
    scene.collection.children.link(collection)
    for each in (character, *character.children):
        collection.objects.link(each)


def repaint(character: bpy.types.Object, paint: Paint) -> None:
    """Meshes that the artist has changed keep the colours that they have."""
    mano = np.zeros(len(paint.hands), np.int32)
    if paint.mano is not None:
        mano[paint.mano.ravel()] = np.arange(paint.mano.size) + 1
    layers = (
        (BODY_COLOUR, "FLOAT_VECTOR", "vector", paint.colours),
        (HAND, "FLOAT", "value", np.array([0, 1, -1], np.float32)[paint.hands]),  # Signed, so that it subdivides well.
        (MANO, "INT", "value", mano),
    )
    for mesh in (each.data for each in meshes_of(character) if len(each.data.vertices) == len(mano)):
        for name, kind, field, values in layers:
            (mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")).data.foreach_set(
                field, values.ravel()
            )
        mesh.update()
        character.shotwright_character.colours_name = paint.description


def _add_bones(character: bpy.types.Object, body: Body) -> None:
    """Bones can be made only in Edit Mode, on the active object of the scene that is on screen."""
    context = bpy.context
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    context.scene.collection.objects.link(character)
    for selected in list(context.view_layer.objects.selected):
        selected.select_set(False)  # Or other armatures would enter Edit Mode too.
    context.view_layer.objects.active = character
    bpy.ops.object.mode_set(mode="EDIT")
    bones = character.data.edit_bones
    for name, parent, head, axes, length in zip(
        JOINT_NAMES, PARENTS, body.joints, *bone_layout(body.joints), strict=True
    ):
        bone = bones.new(name)
        bone.tail.y = max(length, 1e-3)
        bone.matrix = Matrix.Translation(head) @ Matrix(axes.tolist()).to_4x4()
        bone.parent = bones[JOINT_NAMES[parent]] if parent >= 0 else None
    bpy.ops.object.mode_set(mode="OBJECT")
    context.scene.collection.objects.unlink(character)


def _mesh(name: str, body: Body) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(body.vertices.tolist(), [], body.faces.tolist(), shade_flat=False)
    clay = bpy.data.materials.get("Shotwright Clay") or bpy.data.materials.new("Shotwright Clay")
    clay.diffuse_color, clay.roughness = _CLAY, 0.7
    mesh.materials.append(clay)
    return mesh


def _add_weights(skin: bpy.types.Object, weights: np.ndarray) -> Iterator[None]:
    for name, column in zip(JOINT_NAMES, weights.T, strict=True):
        add, held = skin.vertex_groups.new(name=name).add, np.flatnonzero(column > 0)
        for vertex, weight in zip(held.tolist(), column[held].tolist(), strict=True):
            add((vertex,), weight, "REPLACE")
        yield


def _add_correctives(
    skin: bpy.types.Object, character: bpy.types.Object, rest: np.ndarray, shapes: np.ndarray
) -> Iterator[None]:
    """Driven by each bone's final rotation, so they follow constraints and IK. No driver needs Python to run."""
    skin.shape_key_add(name="Basis", from_mix=False)
    for bone, of_bone in zip(JOINT_NAMES[1:], shapes, strict=True):
        for product, shape in zip(PRODUCTS, of_bone, strict=True):
            if np.abs(shape).max() < _SMALLEST_CORRECTIVE_METRES:
                continue
            key = skin.shape_key_add(name=f"{bone} {product}", from_mix=False)
            key.points.foreach_set("co", (rest + shape).ravel())
            key.slider_min = -1
            driver = key.driver_add("value").driver
            for name, component in zip("ab", product, strict=True):
                variable = driver.variables.new()
                variable.name, variable.type = name, "TRANSFORMS"
                target = variable.targets[0]
                target.id, target.bone_target, target.transform_type = character, bone, f"ROT_{component}"
                target.rotation_mode, target.transform_space = "QUATERNION", "LOCAL_SPACE"
            driver.expression = "a * b"
            yield
