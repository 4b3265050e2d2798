"""The scene's camera and timeline, as the model will be given them."""

import bpy
import numpy as np

from shotwright_stage.blender_camera import Lens, camera_in_set, intrinsics_of, lens_of
from shotwright_stage.cameras import resize_intrinsics
from shotwright_stage.conform import AREAS, Size, video_size
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_PHOTO_PIXELS, check_size


def frame_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def shot_size(scene: bpy.types.Scene) -> Size:
    shape = _shape(scene.render)
    check_size("The scene's output", round(shape[0]), round(shape[1]), MAX_PHOTO_PIXELS)
    return video_size(*shape, AREAS[scene.shotwright.resolution])


def lenses_of(scene: bpy.types.Scene, K: np.ndarray, size: Size) -> list[Lens]:
    """A video of that size is stretched over the scene's frame, whose shape is not quite the same."""
    shape = _shape(scene.render)
    return [lens_of(each * np.append(np.divide(shape, size), 1)[:, None], Size(*shape))[0] for each in K]  # type: ignore[arg-type]


def _shape(render: bpy.types.RenderSettings) -> tuple[float, float]:
    return render.resolution_x * render.pixel_aspect_x, render.resolution_y * render.pixel_aspect_y


def evaluated(scene: bpy.types.Scene, source: bpy.types.Object) -> bpy.types.Object:
    """The object after keys, drivers, parents and constraints."""
    layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    layer.update()
    return source.evaluated_get(layer.depsgraph)


def require_camera(scene: bpy.types.Scene) -> bpy.types.Object:
    if not scene.camera or scene.camera.type != "CAMERA":
        raise InputError("The scene has no camera. Choose one in the scene's properties.")
    return scene.camera


def current_camera(
    scene: bpy.types.Scene, set_: bpy.types.Object, other: bpy.types.Object | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """K at the video's size, and w2c in the set's frame, at the current time. By default the scene's camera's."""
    camera, render = evaluated(scene, other or require_camera(scene)), scene.render
    if camera.data.type != "PERSP":
        raise InputError("The model follows perspective cameras only. Change the camera's type to Perspective.")
    lens = Lens(**{name: getattr(camera.data, name) for name in Lens.__dataclass_fields__})
    resolution = Size(render.resolution_x, render.resolution_y)
    K = intrinsics_of(lens, resolution, render.pixel_aspect_y / render.pixel_aspect_x)
    K = resize_intrinsics(K, resolution, shot_size(scene))
    return camera_in_set(K, *(np.array(each.matrix_world, np.float64) for each in (camera, evaluated(scene, set_))))


def pose_summary(K: np.ndarray, w2c: np.ndarray) -> np.ndarray:
    """Numbers that are close only for cameras that are."""
    return np.append(w2c[:3].ravel(), np.log(K[0, 0]))
