"""The artist's own meshes in a set, as plain arrays."""

import bpy
import numpy as np

from shotwright_stage.colour import to_srgb
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_STAND_IN_FACES, MAX_STAND_INS

from ..action.pieces import matrix_in_set
from ..framing import evaluated
from ..set_object import active_set, read_attribute

KINDS = {"MESH", "CURVE", "SURFACE", "FONT"}
_DEFAULT_GREY = 0.8


def stand_ins_of(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """In a steady order. Disabling one in renders leaves it out."""
    set_ = active_set(scene)
    found = [each for each in scene.objects if set_ and each.shotwright_stands_in == set_ and not each.hide_render]
    return sorted((each for each in found if each.type in KINDS), key=lambda each: each.session_uid)


def current_places(scene: bpy.types.Scene, set_: bpy.types.Object) -> np.ndarray:
    """[S,6,4]: the matrix of each in the set's frame, and under it two corners of its own bounds."""
    posed_set, places = evaluated(scene, set_), []
    for posed in (evaluated(scene, each) for each in stand_ins_of(scene)):
        places.append([*matrix_in_set(posed, posed_set), (*posed.bound_box[0], 1), (*posed.bound_box[6], 1)])
    return np.reshape(places, (-1, 6, 4))


def arrays_of(scene: bpy.types.Scene, frames: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Under the names that conditions have for them. `frames` has `current_places` at each of the shot's times."""
    stand_ins = stand_ins_of(scene)
    if any(len(frame) != len(stand_ins) for frame in frames):
        raise InputError("A stand-in comes or goes during the shot. Move it out of view instead.")
    if not stand_ins:
        return {}
    if len(stand_ins) > MAX_STAND_INS:
        raise InputError(f"A shot may have {MAX_STAND_INS} stand-ins. Join some.")
    places, meshes = np.array(frames), []
    for stand_in, bounds in zip(stand_ins, places[:, :, 4:].swapaxes(0, 1), strict=True):
        if np.ptp(bounds, axis=0).max() > 1e-4 * np.ptp(bounds[0], axis=0).max():
            raise InputError(
                f"{stand_in.name} changes shape, and a stand-in moves only as a whole. Apply its modifiers."
            )
        meshes.append(_faces_of(evaluated(scene, stand_in)))
        if sum(len(triangles) for triangles, _ in meshes) > MAX_STAND_IN_FACES:
            raise InputError(f"The stand-ins have over {MAX_STAND_IN_FACES:,} triangles. Decimate {stand_in.name}.")
    triangles, colours = zip(*meshes, strict=True)
    return {
        "stand_in_triangles": np.concatenate(triangles),
        "stand_in_colours": np.concatenate(colours),
        "stand_in_owners": np.repeat(np.arange(len(meshes), dtype=np.uint8), list(map(len, triangles))),
        "stand_in_poses": places[:, :, :4],
    }


def _faces_of(posed: bpy.types.Object) -> tuple[np.ndarray, np.ndarray]:
    mesh = posed.to_mesh()
    try:
        if not (mesh and mesh.loop_triangles):
            raise InputError(f"{posed.name} has no faces. Realize its instances, or take it out of the set.")
        corners, slots = np.empty((len(mesh.loop_triangles), 3), np.int32), np.empty(len(mesh.loop_triangles), np.int32)
        mesh.loop_triangles.foreach_get("vertices", corners.ravel())
        mesh.loop_triangles.foreach_get("material_index", slots)
        triangles = read_attribute(mesh, "position", "vector", 3)[corners]
    finally:
        posed.to_mesh_clear()
    palette = [_colour_of(slot.material, posed) for slot in posed.material_slots] or [_colour_of(None, posed)]
    return triangles, to_srgb(np.array(palette)).take(slots, axis=0, mode="clip")


def _colour_of(material: bpy.types.Material | None, owner: bpy.types.Object) -> np.ndarray:
    """The shader's base colour, or if that was left alone or is a texture, the one that Solid view shows."""
    if not material:
        return _DEFAULT_GREY * np.array(owner.color[:3])
    nodes = material.node_tree.nodes if material.node_tree else ()
    for base in (node.inputs["Base Color"] for node in nodes if node.type == "BSDF_PRINCIPLED"):
        if not (base.is_linked or np.allclose(base.default_value[:3], _DEFAULT_GREY)):
            return np.array(base.default_value[:3])
    return np.array(material.diffuse_color[:3])
