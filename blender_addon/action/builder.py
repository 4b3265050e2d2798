"""Makes objects and handles. Like the camera, each follows the set, yet its own values start out as the world's."""

import bpy
import numpy as np
from mathutils import Matrix

from shotwright_stage.action import placing
from shotwright_stage.action.action import default_reach
from shotwright_stage.blender_camera import to_blender_points, to_set_frame
from shotwright_stage.rotations import transform

from ..selection import select_only
from ..set_object import COLOUR, PIXEL, intrinsics_of, read_attribute
from ..worker.messages import CutOut
from .keying import key_smoothly
from .pieces import FORMAT_VERSION, MADE_AT, in_objects, objects_and_handles, pixels_of, rest_matrix, rest_points


def add_object(scene: bpy.types.Scene, set_: bpy.types.Object, cut: CutOut) -> bpy.types.Object:
    """The set keeps its own copy of the points, so deleting the object puts them back."""
    to_world = np.linalg.inv(to_set_frame(np.eye(4), np.array(set_.matrix_world)))
    points = transform(to_world, cut.points)
    centre = placing.centre_of(points, np.eye(3))
    mesh, local = bpy.data.meshes.new("Object"), (points - centre).ravel().astype(np.float32)
    mesh.vertices.add(len(points))
    mesh.attributes["position"].data.foreach_set("vector", local)
    mesh.attributes.new(MADE_AT, "FLOAT_VECTOR", "POINT").data.foreach_set("vector", local)
    mesh.attributes.new(COLOUR, "FLOAT_COLOR", "POINT").data.foreach_set("color", cut.colours.ravel())
    mesh.attributes.new(PIXEL, "INT", "POINT").data.foreach_set("value", cut.pixels.astype(np.int32))
    mesh.update()
    added = _add_piece(scene, set_, "OBJECT", mesh, centre)
    added.display_type = "BOUNDS"  # viewport.py draws its points in colour.
    for handle in objects_and_handles(scene)[1]:
        data = handle.shotwright_piece
        if data.role == "DRAG" and handle.parent == set_ and data.pixel in cut.pixels:
            _attach(handle, added)
    return added


def add_handle(
    scene: bpy.types.Scene, set_: bpy.types.Object, role: str, pixel: np.ndarray, preferred: bpy.types.Object | None
) -> bpy.types.Object:
    """On the object that has this pixel of the photo, or else on the set."""
    width, height = set_.shotwright.size
    index = min(int(pixel[1]), height - 1) * width + min(int(pixel[0]), width - 1)
    owners = sorted(objects_and_handles(scene)[0], key=lambda each: each != preferred)
    owner = next((each for each in owners if index in pixels_of(each)), None)
    anchor = placing.point_under(rest_points(owner) if owner else set_points(set_), intrinsics_of(set_), pixel)
    handle = _add_piece(scene, set_, role, None, transform(np.array(set_.matrix_world), to_blender_points(anchor)))
    handle.shotwright_piece.pixel = index
    handle.empty_display_type = "SPHERE"
    handle.empty_display_size = default_reach(anchor[2]) * set_.matrix_world.median_scale
    if role == "PIN":
        handle.lock_location = (True, True, True)
    elif owner:
        _attach(handle, owner)
    return handle


def key_drag(scene: bpy.types.Scene, handle: bpy.types.Object, pixel: np.ndarray, frame: int) -> None:
    """As in the paper, the point keeps its depth."""
    rest = rest_matrix(handle)
    target = placing.at_depth(pixel, rest[2, 3], intrinsics_of(handle.shotwright_piece.set))
    start = np.array(handle.location)
    key_smoothly(scene, handle, "location", start, frame, start + transform(np.linalg.inv(rest), target))


def key_box(scene: bpy.types.Scene, piece: bpy.types.Object, box: np.ndarray, depth: float | None, frame: int) -> None:
    """Its foot comes to `depth`, or with none it keeps its size."""
    rest = rest_matrix(piece)
    K, axes = intrinsics_of(piece.shotwright_piece.set), rest[:3, :3] / np.linalg.norm(rest[:3, 0])
    points = rest_points(piece)
    centre, scale = placing.place_in_box(points[:: len(points) // 20_000 + 1], rest[:3, 3], axes, K, box, depth)
    to_own = np.linalg.inv(to_set_frame(np.array(piece.matrix_parent_inverse), np.eye(4)))
    key_smoothly(scene, piece, "location", transform(to_own, rest[:3, 3]), frame, transform(to_own, centre))
    key_smoothly(scene, piece, "scale", np.ones(3), frame, scale)


def ground_depth(scene: bpy.types.Scene, set_: bpy.types.Object, box: np.ndarray) -> float:
    free = set_points(set_)[~in_objects(set_, objects_and_handles(scene)[0])]
    return placing.point_under(free, intrinsics_of(set_), placing.ground_under(box))[2]


def set_points(set_: bpy.types.Object) -> np.ndarray:
    return to_blender_points(read_attribute(set_.data, "position", "vector", 3))


def _add_piece(
    scene: bpy.types.Scene, set_: bpy.types.Object, role: str, mesh: bpy.types.Mesh | None, place: np.ndarray
) -> bpy.types.Object:
    piece = bpy.data.objects.new(role.title(), mesh)
    set_.users_collection[0].objects.link(piece)
    piece.parent, piece.matrix_parent_inverse, piece.location = set_, set_.matrix_world.inverted(), place
    piece.show_in_front, data = True, piece.shotwright_piece
    data.format_version, data.role, data.set = FORMAT_VERSION, role, set_
    data.rest = to_set_frame(np.array(piece.matrix_basis), np.array(set_.matrix_world)).ravel()
    select_only(scene, piece)
    return piece


def _attach(handle: bpy.types.Object, owner: bpy.types.Object) -> None:
    """Its keys keep their meaning: they say where the point is while the object stands as in the photo."""
    own_to_set = to_set_frame(np.array(handle.matrix_parent_inverse), np.eye(4))
    handle.parent, handle.matrix_parent_inverse = (
        owner,
        Matrix((np.linalg.inv(rest_matrix(owner)) @ own_to_set).tolist()),
    )
