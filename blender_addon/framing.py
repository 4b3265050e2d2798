"""The scene's camera and timeline, as the model will be given them."""

import bpy
import numpy as np

from shotwright_stage.blender_camera import Lens, camera_in_set, intrinsics_of
from shotwright_stage.cameras import resize_intrinsics
from shotwright_stage.conform import AREAS, Size, video_size
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_PHOTO_PIXELS, check_size


def frame_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def shot_size(scene: bpy.types.Scene) -> Size:
    render = scene.render
    shape = render.resolution_x * render.pixel_aspect_x, render.resolution_y * render.pixel_aspect_y
    check_size("The scene's output", round(shape[0]), round(shape[1]), MAX_PHOTO_PIXELS)
    return video_size(*shape, AREAS[scene.shotwright.resolution])


def evaluated(scene: bpy.types.Scene, source: bpy.types.Object) -> bpy.types.Object:
    """The object after keys, drivers, parents and constraints."""
    layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    layer.update()
    return source.evaluated_get(layer.depsgraph)


def require_camera(scene: bpy.types.Scene) -> bpy.types.Object:
    if not scene.camera or scene.camera.type != "CAMERA":
        raise InputError("The scene has no camera. Choose one in the scene's properties.")
    return scene.camera


def current_camera(scene: bpy.types.Scene, set_: bpy.types.Object) -> tuple[np.ndarray, np.ndarray]:
    """K at the video's size, and w2c in the set's frame, at the current time."""
    camera, render = evaluated(scene, require_camera(scene)), scene.render
    if camera.data.type != "PERSP":
        raise InputError("The model follows perspective cameras only. Change the camera's type to Perspective.")
    lens = Lens(**{name: getattr(camera.data, name) for name in Lens.__dataclass_fields__})
    resolution = Size(render.resolution_x, render.resolution_y)
    K = intrinsics_of(lens, resolution, render.pixel_aspect_y / render.pixel_aspect_x)
    K = resize_intrinsics(K, resolution, shot_size(scene))
    return camera_in_set(K, *(np.array(each.matrix_world, np.float64) for each in (camera, evaluated(scene, set_))))
