"""Tells motion files apart by what they hold, and writes our own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..array_file import open_arrays
from ..atomic import appearing_whole
from ..errors import InputError
from ..people.body import Body
from ..people.skeleton import FROM_SMPL, JOINT_NAMES
from ..rotations import to_axis_angle, to_matrices, to_quaternions
from . import joint_dialects, pose_dialects
from .bvh import read_bvh
from .motion import Motion
from .recording import Recording

_FOR_BLENDER = (".fbx", ".glb", ".gltf", ".dae", ".usd", ".usdc", ".usdz", ".blend")


def read_recording(path: Path, clip: int = 1) -> Recording:
    """`clip` chooses among a file's samples or people."""
    if path.suffix.lower() == ".bvh":
        return read_bvh(path)
    if path.suffix.lower() in _FOR_BLENDER:
        raise InputError(f"Import {path.name} into Blender, select its armature, and press Retarget Armature.")
    with open_arrays(path, "a motion") as content:
        if recording := pose_dialects.recognise(content, clip) or joint_dialects.recognise(content, clip):
            return recording
        raise ValueError(f"it {_describe(content)}. The manual's page on people lists the dialects that are read.")


def _describe(content: Any) -> str:
    if isinstance(content, np.ndarray):
        return f"is an array of shape {content.shape}"
    if not isinstance(content, Mapping):
        return "is a list, as HaMeR's hands are" if isinstance(content, tuple) else "holds no arrays"
    if "v_template" in content:
        return "is a body model, which belongs in the SMPL-X folder"
    if any(isinstance(value, dict) and "tid" in value for value in content.values()):
        return "is 4D-Humans output, which has no world to stand in; solve the video with GVHMR or WHAM"
    return f"holds {', '.join(map(str, list(content)[:8]))[:160] or 'nothing'}"


def write_motion(motion: Motion, body: Body, path: Path) -> None:
    """The joints, and beside them the poses as AMASS has them, so that the file can be read as a motion again."""
    poses = to_axis_angle(motion.rotations) @ FROM_SMPL
    poses[:, 0] = to_axis_angle(to_quaternions(to_matrices(motion.rotations[:, 0]) @ FROM_SMPL))
    with appearing_whole(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            joints=motion.joints(body).astype(np.float32),
            names=np.array(JOINT_NAMES),
            fps=np.float64(motion.fps),
            poses=poses.reshape(len(poses), -1).astype(np.float32),
            trans=(motion.root - pose_dialects.REST_PELVIS).astype(np.float32),
            flat_hand_mean=True,
        )
