"""Puts a newly built set in a scene, with its camera and pivot."""

import dataclasses
from collections.abc import Generator

import bpy
from mathutils import Matrix

from shotwright_stage.blender_camera import to_blender_matrix
from shotwright_stage.conform import MODEL_FPS, TRAINED_FRAMES
from shotwright_stage.level import Level

from .action.pieces import pieces
from .action.screen_lock import follow_camera
from .framing import frame_rate
from .people.character import characters
from .selection import select_only, views_of
from .set_object import active_set, describe_set, fill_mesh, photo_lens, relevel
from .worker.messages import BuiltSet

_STARTUP_RANGE = (1, 250)


def new_points(name: str, built: BuiltSet) -> Generator[None, None, bpy.types.Mesh]:
    mesh = bpy.data.meshes.new(name)
    yield from fill_mesh(mesh, [built.positions, built.colours, built.stored.pixels, built.stored.depths])
    return mesh


def add_set(scene: bpy.types.Scene, name: str, built: BuiltSet, points: bpy.types.Mesh) -> None:
    """An earlier set stays in the file, with its camera and keys."""
    scene.shotwright.view, scene.shotwright.take = "SET", None
    _clear_the_view(scene)
    collection = bpy.data.collections.new(name)
    scene.collection.children.link(collection)

    def add(role: str, data: bpy.types.ID | None) -> bpy.types.Object:
        added = bpy.data.objects.new(f"{name} {role}", data)
        collection.objects.link(added)
        return added

    set_ = add("Set", points)
    set_.display_type = "BOUNDS"  # Blender draws loose points black; viewport.py draws them in colour.
    describe_set(set_, built)
    data = set_.shotwright
    data.photo, data.level_source = _packed_photo(name, built.stored.png), built.level_source

    units_per_metre = 1 / scene.unit_settings.scale_length
    level = Level(*built.tilt_roll_height)
    pose = Matrix(to_blender_matrix(dataclasses.replace(level, height=level.height * units_per_metre).c2w()).tolist())
    set_.matrix_world = pose @ Matrix.Scale(units_per_metre, 4)

    data.pivot = pivot = add("Pivot", None)
    pivot.parent, pivot.location.z, pivot.lock_location = set_, -built.pivot, (True, True, False)
    pivot.empty_display_type, pivot.empty_display_size = "SPHERE", built.pivot / 100

    scene.render.resolution_x, scene.render.resolution_y = built.size
    pixel_aspect = photo_lens(set_)[1]
    # Neither may be below 1.
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = max(1 / pixel_aspect, 1), max(pixel_aspect, 1)
    data.camera, scene.shotwright.set = add_camera(scene, set_, f"{name} Camera", built.pivot), set_
    if (scene.frame_start, scene.frame_end) == _STARTUP_RANGE:
        scene.frame_end = round((TRAINED_FRAMES - 1) / MODEL_FPS * frame_rate(scene))


def add_camera(scene: bpy.types.Scene, set_: bpy.types.Object, name: str, pivot: float) -> bpy.types.Object:
    """One that sees the photo, as the scene's camera. `pivot` is the subject's distance in the set's metres."""
    camera, units = bpy.data.objects.new(name, bpy.data.cameras.new(name)), set_.matrix_world.median_scale
    set_.users_collection[0].objects.link(camera)
    # As a child it follows when the set is levelled, yet its own values start out as the world's.
    camera.parent, camera.matrix_parent_inverse = set_, set_.matrix_world.inverted()
    camera.matrix_basis = Matrix.LocRotScale(*set_.matrix_world.decompose()[:2], None)
    camera.data.clip_start, camera.data.clip_end = pivot * units / 200, max(1000, 200 * pivot) * units
    for field, value in dataclasses.asdict(photo_lens(set_)[0]).items():
        setattr(camera.data, field, value)
    scene.camera = camera
    select_only(scene, camera)
    for view in views_of(scene):
        view.region_3d.view_perspective = "CAMERA"
    follow_camera(scene)
    return camera


def change_lens(set_: bpy.types.Object, built: BuiltSet, points: bpy.types.Mesh) -> None:
    data = set_.shotwright
    if data.camera:
        data.camera.data.lens *= built.focal_mm / data.focal_mm
    set_.data = points
    describe_set(set_, built)
    if data.level_source != "from GeoCalib":
        tilt, roll, height = built.tilt_roll_height
        relevel(set_, tilt=tilt, roll=roll, height=height * set_.matrix_world.median_scale)
        data.level_source = built.level_source


def _packed_photo(name: str, png: bytes) -> bpy.types.Image:
    image = bpy.data.images.new(f"{name} Photo", 1, 1)
    image.pack(data=png, data_len=len(png))
    image.source, image.filepath_raw = "FILE", f"//{bpy.path.clean_name(image.name)}.png"
    return image


def _clear_the_view(scene: bpy.types.Scene) -> None:
    """Hide the last set with all that is in it, and the startup cube, which stands just where the camera will."""
    cube = scene.objects.get("Cube")
    untouched = cube and cube.type == "MESH" and len(cube.data.vertices) == 8 and cube.matrix_world.is_identity
    last_set = active_set(scene)
    its_people = [
        part for each in characters(scene) if each.parent == last_set and last_set for part in (each, *each.children)
    ]
    for in_the_way in (last_set, *its_people, *pieces(scene), cube if untouched and not bpy.data.is_saved else None):
        for view_layer in scene.view_layers:
            if in_the_way and in_the_way.name in view_layer.objects:
                in_the_way.hide_set(True, view_layer=view_layer)
