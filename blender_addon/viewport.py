"""Draws the set's points in colour, which Blender cannot do in Solid view, and the preview over the camera's frame."""

import contextlib
import functools
from typing import Any

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from shotwright_stage.blender_camera import to_blender_matrix, to_blender_points
from shotwright_stage.errors import InputError

from .action.overlay import Paths
from .action.pieces import fingerprints, in_objects, objects_and_handles, pixels_of, rest_matrix, rest_points
from .drawing import draw_caption, draw_texture, fill
from .people.character import cast_of
from .session import current
from .set_object import COLOUR, active_set, fingerprint, read_attribute
from .takes.showing import shows_take

# A point is as wide as its pixel of the photo, so the set looks solid from any distance.
_POINT_VERTEX = """
void main() {
    gl_Position = to_clip * vec4(position, 1.0);
    gl_PointSize = clamp(ceil(width * -position.z / gl_Position.w), 1.0, 24.0);
    shade = colour;
}
"""
_POINT_FRAGMENT = "void main() { result = shade; }"

_handlers: list[Any] = []
_cached: dict[str, tuple[Any, Any]] = {}


@functools.cache
def _point_shader() -> gpu.types.GPUShader:
    between = gpu.types.GPUStageInterfaceInfo("shotwright_points")
    between.flat("VEC4", "shade")
    info = gpu.types.GPUShaderCreateInfo()
    info.push_constant("MAT4", "to_clip")
    info.push_constant("FLOAT", "width")
    info.vertex_in(0, "VEC3", "position")
    info.vertex_in(1, "VEC4", "colour")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(_POINT_VERTEX)
    info.fragment_source(_POINT_FRAGMENT)
    return gpu.shader.create_from_info(info)


def draw_points(set_: bpy.types.Object, view: Matrix, projection: Matrix, region_width: int) -> None:
    shader, scene = _point_shader(), bpy.context.scene
    played = sorted({character.shotwright_character.person for character, _ in cast_of(scene)} - {0})
    objects, poses = _posed_objects(scene)
    key = fingerprint(set_), played, scene.shotwright.mask_out_people, fingerprints(objects)
    if _cached.get("points", (None,))[0] != key:
        shown = ~in_objects(set_, objects)
        if played and set_.shotwright.people:
            shown &= _beside_characters(set_, played, ghosted=not scene.shotwright.mask_out_people)
        batches = [_batch(set_, read_attribute(set_.data, "position", "vector", 3), None if shown.all() else shown)]
        _cached["points"] = key, batches + [_batch(each, to_blender_points(rest_points(each))) for each in objects]
    shader.bind()
    focal_px = projection[0][0] * region_width / 2
    gpu.state.program_point_size_set(True)
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    for batch, pose in zip(_cached["points"][1], [set_.matrix_world, *poses], strict=True):
        shader.uniform_float("to_clip", projection @ view @ pose)
        shader.uniform_float("width", 1.05 * max(pose.to_scale()) * focal_px / set_.shotwright.intrinsics[0])
        batch.draw(shader)
    gpu.state.depth_mask_set(False)
    gpu.state.depth_test_set("NONE")
    gpu.state.program_point_size_set(False)


def _posed_objects(scene: bpy.types.Scene) -> tuple[list[bpy.types.Object], list[Matrix]]:
    """Each with the matrix that takes its points from where the set's mesh has them to the world."""
    objects, poses = [], []
    for each in objects_and_handles(scene)[0]:
        with contextlib.suppress(InputError):  # Generate says what is wrong with it.
            poses.append(each.matrix_world @ Matrix(to_blender_matrix(np.linalg.inv(rest_matrix(each))).tolist()))
            objects.append(each)
    return objects, poses


def _batch(owner: bpy.types.Object, positions: np.ndarray, shown: np.ndarray | None = None) -> gpu.types.GPUBatch:
    points = {"position": positions, "colour": read_attribute(owner.data, COLOUR, "color", 4)}
    kept = points if shown is None else {name: values[shown] for name, values in points.items()}
    return batch_for_shader(_point_shader(), "POINTS", kept)


def _beside_characters(set_: bpy.types.Object, played: list[int], ghosted: bool) -> np.ndarray:
    """Which points to draw. A played person would hide the character, so only a veil of them is kept."""
    import msgspec

    from shotwright_protocol.tasks import PeopleResult

    labels, _ = msgspec.json.decode(set_.shotwright.people, type=PeopleResult).unpack()
    shown, step = ~np.isin(labels, played), max(len(labels) // 120, 2)
    shown[::step, ::step] |= ghosted
    return shown.ravel()[pixels_of(set_)]


def draw_picture(picture: np.ndarray, corners: list[Any]) -> None:
    """`corners` run clockwise from the top right, as a camera's frame does."""
    if _cached.get("picture", (None,))[0] is not picture:
        height, width = picture.shape[:2]
        pixels = np.ones((height, width, 4), np.float32)  # GPUTexture takes floats only.
        np.multiply(picture, np.float32(1 / 255), out=pixels[..., :3])
        buffer = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
        _cached["picture"] = picture, gpu.types.GPUTexture((width, height), format="SRGB8_A8", data=buffer)
    draw_texture(_cached["picture"][1], corners)


def _draw_set() -> None:
    context = bpy.context
    set_, region = active_set(context.scene), context.region_data
    if not set_ or set_.mode == "EDIT" or not set_.data.vertices or COLOUR not in set_.data.attributes:
        return
    if shows_take(context.scene):  # The points would cover the take, which is one of the camera view's overlays.
        visible = region.view_perspective != "CAMERA" or not context.space_data.overlay.show_overlays
    else:
        visible = set_.visible_get(viewport=context.space_data)
    if visible:
        draw_points(set_, region.view_matrix, region.window_matrix, context.region.width)
        if paths := _shown_paths():
            paths.draw_in_set(set_)


def _draw_over_camera() -> None:
    context = bpy.context
    camera, preview, paths = context.scene.camera, current.preview, _shown_paths()
    picture, glimpses = preview.render if preview else None, current.glimpses
    if glimpses and glimpses.scene_id == context.scene.session_uid:
        picture = picture if (forming := glimpses.nearest(context.scene.frame_current_final)) is None else forming
    take = context.scene.shotwright.take if shows_take(context.scene) else None
    is_past_take = take and not 0 <= context.scene.frame_current - take.frame_start < take.frame_duration
    if (
        (picture is None and not paths and not is_past_take)
        or not camera
        or context.region_data.view_perspective != "CAMERA"
    ):
        return
    camera = camera.evaluated_get(context.view_layer.depsgraph)
    frame = (camera.matrix_world.normalized() @ corner for corner in camera.data.view_frame(scene=context.scene))
    corners = [location_3d_to_region_2d(context.region, context.region_data, corner) for corner in frame]
    if None in corners:
        return
    if picture is not None:
        draw_picture(picture, corners)
    elif take and is_past_take:  # Blender shows magenta there.
        fill((*corners[2], *corners[0]), (0, 0, 0, 1))
        draw_caption(
            f"The take has frames {take.frame_start}-{take.frame_start + take.frame_duration - 1}", corners[2], False
        )
    if preview and picture is preview.render is not None:
        for caption, corner, is_right in zip(preview.captions, (corners[2], corners[1]), (False, True), strict=False):
            draw_caption(caption, corner, is_right)
    if paths:
        paths.draw_on_screen(context.scene.frame_current_final, np.array(corners))


def _shown_paths() -> Paths | None:
    set_, paths = active_set(bpy.context.scene), current.paths
    is_shown = set_ and paths and paths.set_id == set_.session_uid and bpy.context.space_data.overlay.show_overlays
    return paths if is_shown else None


def register() -> None:
    for draw, stage in ((_draw_set, "POST_VIEW"), (_draw_over_camera, "POST_PIXEL")):
        _handlers.append(bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", stage))


def unregister() -> None:
    while _handlers:
        bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
    _cached.clear()
    _point_shader.cache_clear()
