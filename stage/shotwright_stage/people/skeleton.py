"""SMPL-X's 55 joints. Our bodies stand on z = 0 with Z up and face -Y, as Blender's characters do."""

import numpy as np

from ..rotations import inverse, turn

SIDES = ("left", "right")
FINGERS = ("index", "middle", "pinky", "ring", "thumb")
JOINT_NAMES = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle",
    "spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head", "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "jaw", "left_eye_smplhf",
    "right_eye_smplhf", *(f"{side}_{finger}{part}" for side in SIDES for finger in FINGERS for part in (1, 2, 3)),
)  # fmt: skip
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
BODY_JOINTS = JOINT["jaw"]
FIRST_FINGER = JOINT["left_index1"]
PARENTS = (
    -1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 15, 15, 15,
    *(20 + joint // 15 if joint % 3 == 0 else FIRST_FINGER + joint - 1 for joint in range(30)),
)  # fmt: skip

# From SMPL's axes, in which a body has Y up and faces +Z.
FROM_SMPL = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def _bone_end(joint: int) -> int | None:
    children = [child for child, parent in enumerate(PARENTS) if parent == joint]
    onward = ("spine1", "neck", "left_middle1", "right_middle1")
    return (
        children[0] if len(children) == 1 else next((JOINT[name] for name in onward if JOINT[name] in children), None)
    )


# The joint that each bone points at. The head and the tips have none.
BONE_ENDS = tuple(map(_bone_end, range(len(PARENTS))))


def pose_joints(rest: np.ndarray, local: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's turn from rest, [...,J,3,3], and its place, [...,J,3], given its turn within its parent."""
    turns, places = np.empty_like(local), np.empty(local.shape[:-1], local.dtype)
    turns[..., 0, :, :], places[..., 0, :] = local[..., 0, :, :], root
    for joint in range(1, local.shape[-3]):
        parent = PARENTS[joint]
        turns[..., joint, :, :] = turns[..., parent, :, :] @ local[..., joint, :, :]
        places[..., joint, :] = places[..., parent, :] + turn(turns[..., parent, :, :], rest[joint] - rest[parent])
    return turns, places


def within_parents(turns: np.ndarray) -> np.ndarray:
    """The inverse of `pose_joints`, for [T,55,3,3]."""
    return np.concatenate([turns[:, :1], inverse(turns[:, PARENTS[1:]]) @ turns[:, 1:]], axis=1)
