"""Adds a named move to the scene's camera."""

import bpy
import numpy as np

from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_KEYED_FRAMES
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import Path
from shotwright_stage.rotations import transform, unit

from ..framing import frame_rate, require_camera
from ..set_object import require_set, subject_of
from . import keying


def add_move(scene: bpy.types.Scene, move: Move) -> None:
    """The move's lengths are in Blender's units."""
    assert move.frames
    camera, subject = require_camera(scene), subject_of(require_set(scene))
    if camera.rotation_mode == "AXIS_ANGLE" or (camera.animation_data and camera.animation_data.nla_tracks):
        raise InputError("Moves need a camera with plain keys: no NLA strips, and no axis-angle. Rebase it first.")
    kept = keying.keyed_frames(camera) | {round(frame) for frame in move.frames}
    if max(kept) - min(kept) > MAX_KEYED_FRAMES:
        raise InputError(f"The move and the camera's keys span over {MAX_KEYED_FRAMES} frames.")
    frames = np.arange(min(kept), max(kept) + 1, dtype=float)

    # The path is worked on in the parent's space, made as large as the world's.
    parent = np.array(camera.parent.matrix_world @ camera.matrix_parent_inverse) if camera.parent else np.eye(4)
    scale, to_parent = float(np.cbrt(np.linalg.det(parent))), np.linalg.inv(parent)
    poses, lenses = keying.read_path(camera, frames)
    poses[:, :3, 3] *= scale
    subject = transform(to_parent, subject) * scale
    path = Path(frames, frame_rate(scene), poses, lenses, subject, unit(to_parent[:3, 2])).with_move(move)
    distance = float(np.linalg.norm(path.poses[:, :3, 3] - subject, axis=1).min()) + 1e-3
    path.poses[:, :3, 3] /= scale
    keying.write_path(camera, frames, path.poses, path.zooms, distance / scale, kept)
    scene.frame_set(scene.frame_current)
