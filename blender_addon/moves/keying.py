"""A camera's own keys as a path, and back. Parents and constraints stay on top of them."""

from collections.abc import Iterable

import bpy
import numpy as np
from mathutils import Euler, Matrix, Quaternion

from shotwright_stage.blender_camera import to_blender_matrix
from shotwright_stage.moves.keys import fit_keys
from shotwright_stage.rotations import continuous

from ..curves import curves_of

# Half a pixel at 480p: in radians, as a share of the subject's distance, and as a share of the focal length.
_TOLERANCE = 5e-4


def keyed_frames(camera: bpy.types.Object) -> set[int]:
    curves = (curve for owner, path in _channels(camera) for curve in curves_of(owner, path).values())
    return {round(key.co.x) for curve in curves for key in curve.keyframe_points}


def read_path(camera: bpy.types.Object, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Poses in the space of its parent and in OpenCV's axes, and focal lengths."""
    locations, rotations, lenses = (_values(owner, path, frames) for owner, path in _channels(camera))
    mode = camera.rotation_mode
    turns = (Quaternion(each).normalized() if mode == "QUATERNION" else Euler(each, mode) for each in rotations)
    poses = np.array([Matrix.LocRotScale(place, turn, None) for place, turn in zip(locations, turns, strict=True)])
    return to_blender_matrix(poses), lenses[:, 0]


def write_path(
    camera: bpy.types.Object,
    frames: np.ndarray,
    poses: np.ndarray,
    lenses: np.ndarray,
    distance: float,
    kept: Iterable[int],
) -> None:
    """The inverse of `read_path`. The `kept` frames have keys, and `distance` is the subject's."""
    poses = to_blender_matrix(poses)
    values = poses[:, :3, 3], _rotations(camera, poses, frames[0]), lenses[:, None]
    tolerances = _TOLERANCE * np.repeat([distance, 1, lenses.min()], [each.shape[1] for each in values])
    keys, column = fit_keys(frames, np.hstack(values), tolerances, kept), 0
    for (owner, path), of_property in zip(_channels(camera), values, strict=True):
        if curves_of(owner, path) or np.ptp(of_property, axis=0).max() > 1e-6:
            owner.keyframe_insert(path, frame=frames[0], group="Camera")  # Blender makes the action and its slot.
            for index, curve in curves_of(owner, path).items():
                _replace_keys(curve, *(part[:, column + index] for part in keys))
        setattr(owner, path, of_property[0].squeeze().tolist())
        column += of_property.shape[1]


def write_value(owner: bpy.types.ID, path: str, frames: np.ndarray, values: np.ndarray) -> None:
    """Of the order of the picture's width, such as a shift. It gets keys only if it changes."""
    setattr(owner, path, values[0])
    if np.ptp(values) > _TOLERANCE:
        owner.keyframe_insert(path, frame=frames[0])
        keys = fit_keys(frames, values[:, None], np.array([_TOLERANCE]))
        _replace_keys(curves_of(owner, path)[0], *(part[:, 0] for part in keys))


def _channels(camera: bpy.types.Object) -> tuple[tuple[bpy.types.ID, str], ...]:
    rotation = "rotation_quaternion" if camera.rotation_mode == "QUATERNION" else "rotation_euler"
    return (camera, "location"), (camera, rotation), (camera.data, "lens")


def _values(owner: bpy.types.ID, path: str, frames: np.ndarray) -> np.ndarray:
    """Of the keys alone: a curve's modifiers stay where they are, and must not be counted twice."""
    values = np.tile(np.array(getattr(owner, path)), (len(frames), 1))
    for index, curve in curves_of(owner, path).items():
        active = [modifier for modifier in curve.modifiers if not modifier.mute]
        for modifier in active:
            modifier.mute = True
        values[:, index] = [curve.evaluate(frame) for frame in frames]
        for modifier in active:
            modifier.mute = False
    return values


def _rotations(camera: bpy.types.Object, poses: np.ndarray, first_frame: float) -> np.ndarray:
    turns = [Matrix(pose[:3, :3].tolist()) for pose in poses]
    if camera.rotation_mode == "QUATERNION":
        return continuous(np.array([turn.to_quaternion() for turn in turns]))
    eulers = [Euler(_values(camera, "rotation_euler", np.array([first_frame]))[0], camera.rotation_mode)]
    for turn in turns:
        eulers.append(turn.to_euler(camera.rotation_mode, eulers[-1]))
    return np.array(eulers[1:])


def _replace_keys(curve: bpy.types.FCurve, points: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    curve.keyframe_points.clear()
    curve.keyframe_points.add(len(points))
    for key, point, before, after in zip(curve.keyframe_points, points, left, right, strict=True):
        key.interpolation, key.handle_left_type, key.handle_right_type = "BEZIER", "FREE", "FREE"
        key.co, key.handle_left, key.handle_right = point, before, after
    curve.update()
