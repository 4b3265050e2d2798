"""Between Blender's cameras (looking down -Z, Y up; millimetres on a sensor) and ours. No bpy is needed."""

from dataclasses import dataclass

import numpy as np

from .conform import Size
from .errors import InputError
from .level import Level

_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])  # Its own inverse.


@dataclass(frozen=True)
class Lens:
    """Named after the properties of bpy.types.Camera."""

    lens: float
    sensor_width: float
    sensor_height: float
    sensor_fit: str
    shift_x: float
    shift_y: float


def intrinsics_of(lens: Lens, resolution: Size, pixel_aspect: float) -> np.ndarray:
    """`pixel_aspect` is a pixel's height over its width."""
    width, height = resolution.width, resolution.height * pixel_aspect
    horizontal = lens.sensor_fit == "HORIZONTAL" or (lens.sensor_fit == "AUTO" and width >= height)
    fitted = width if horizontal else height
    focal = fitted * lens.lens / (lens.sensor_height if lens.sensor_fit == "VERTICAL" else lens.sensor_width)
    return np.array(
        [
            [focal, 0, width / 2 - lens.shift_x * fitted],
            [0, focal / pixel_aspect, (height / 2 + lens.shift_y * fitted) / pixel_aspect],
            [0, 0, 1],
        ]
    )


def lens_of(K: np.ndarray, resolution: Size) -> tuple[Lens, float]:
    """The lens and pixel aspect that give K, on Blender's default sensor."""
    pixel_aspect = float(K[0, 0] / K[1, 1])
    fitted = max(resolution.width, resolution.height * pixel_aspect)
    shift_x = (resolution.width / 2 - K[0, 2]) / fitted
    shift_y = (K[1, 2] - resolution.height / 2) * pixel_aspect / fitted
    return Lens(float(36 * K[0, 0] / fitted), 36, 24, "AUTO", float(shift_x), float(shift_y)), pixel_aspect


def to_blender_matrix(c2w: np.ndarray) -> np.ndarray:
    return c2w @ _FLIP


def to_blender_points(points: np.ndarray) -> np.ndarray:
    return points * np.diag(_FLIP)[:3].astype(points.dtype)


def to_set_frame(object_matrix: np.ndarray, set_matrix: np.ndarray) -> np.ndarray:
    """From an object's own space to the frame and units of the set. Both matrices are `matrix_world`."""
    return _FLIP @ _inverse(set_matrix) @ object_matrix


def level_world_matrix(set_matrix: np.ndarray, level: Level) -> np.ndarray:
    """From the set's level world, which is in the set's units, to Blender's."""
    return set_matrix @ np.linalg.inv(to_blender_matrix(level.c2w()))


def camera_in_set(K: np.ndarray, camera_matrix: np.ndarray, set_matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """K and w2c, in the frame and units of the set, of a camera object. Both matrices are `matrix_world`."""
    axes = set_matrix[:3, :3]
    scale = np.cbrt(np.linalg.det(axes))
    if not (scale > 1e-9 and np.allclose(axes.T @ axes / scale**2, np.eye(3), atol=1e-3)):
        raise InputError("The set is stretched or mirrored. Give it the same positive scale on all three axes.")
    if not np.linalg.det(camera_matrix[:3, :3]) > 1e-18:
        raise InputError("The camera is mirrored or flattened. Give it and its parents a positive scale.")
    # Blender drops a camera's scale by normalising its axes, which keeps the shear of an unevenly scaled parent.
    normalised = camera_matrix / np.append(np.linalg.norm(camera_matrix[:3, :3], axis=0), 1.0)
    view = (_FLIP @ _inverse(normalised) @ set_matrix @ _FLIP)[:3]
    # That shear belongs in K, so factor the view into an upper triangle and a rotation.
    flipped = np.linalg.cholesky((view[:, :3] @ view[:, :3].T)[::-1, ::-1])
    shear = np.eye(4)
    shear[:3, :3] = triangle = flipped[::-1, ::-1]
    return K @ triangle / triangle[2, 2], _inverse(shear) @ np.vstack([view, (0, 0, 0, 1)])


def _inverse(affine: np.ndarray) -> np.ndarray:
    """Blender asks at every tick, and numpy 1's own inverse would keep OpenBLAS's threads spinning on every core."""
    columns, inverse = affine[:3, :3].T, np.eye(4)
    if not (volume := np.linalg.det(columns)):
        raise InputError("The set is flattened. Give it the same positive scale on all three axes.")
    inverse[:3, :3] = np.cross(columns[[1, 2, 0]], columns[[2, 0, 1]]) / volume
    inverse[:3, 3] = -inverse[:3, :3] @ affine[:3, 3]
    return inverse
