"""Follow shots. The set's object stands where the photo's camera stood, so a piece that is handed to a stand-in on
the moving camera is seen by that camera just as the photo sees it."""

import bpy
from mathutils import Matrix

from ..framing import require_camera
from ..set_object import photo_lens
from .pieces import pieces

_SCREEN = "shotwright_screen"


def is_locked(piece: bpy.types.Object) -> bool:
    return bool(piece.parent and piece.parent.get(_SCREEN))


def lock(scene: bpy.types.Scene, piece: bpy.types.Object) -> None:
    set_, camera = piece.shotwright_piece.set, require_camera(scene)
    screen = next((each.parent for each in pieces(scene) if is_locked(each)), None)
    if not screen:
        screen = bpy.data.objects.new("Screen", None)
        set_.users_collection[0].objects.link(screen)
        screen[_SCREEN], screen.empty_display_size, screen.hide_select = True, 0, True
    _mount(screen, camera, set_)
    _hand_to(screen, piece)


def unlock(scene: bpy.types.Scene, piece: bpy.types.Object) -> None:
    screen = piece.parent
    _hand_to(piece.shotwright_piece.set, piece)
    if not screen.children:
        bpy.data.objects.remove(screen)


def follow_camera(scene: bpy.types.Scene) -> None:
    """After the scene has been given another camera."""
    for piece in filter(is_locked, pieces(scene)):
        if scene.camera and scene.camera.type == "CAMERA" and piece.parent.parent != scene.camera:
            _mount(piece.parent, scene.camera, piece.shotwright_piece.set)


def _hand_to(parent: bpy.types.Object, piece: bpy.types.Object) -> None:
    piece.parent, piece.matrix_parent_inverse = parent, piece.matrix_parent_inverse.copy()  # A new parent resets it.


def _mount(screen: bpy.types.Object, camera: bpy.types.Object, set_: bpy.types.Object) -> None:
    screen.parent = camera
    screen.matrix_parent_inverse = Matrix.Scale(set_.matrix_world.median_scale / camera.matrix_world.median_scale, 4)
    lens = photo_lens(set_)[0]
    for axis in (0, 1):  # It shrinks as the camera zooms in. Blender runs so plain a driver with scripts disabled too.
        screen.driver_remove("scale", axis)
        driver = screen.driver_add("scale", axis).driver
        variable = driver.variables.new()
        variable.name, (target,) = "lens", variable.targets
        target.id_type, target.id, target.data_path = "CAMERA", camera.data, "lens"
        driver.expression = f"{lens.lens * camera.data.sensor_width / lens.sensor_width:.9g} / lens"
