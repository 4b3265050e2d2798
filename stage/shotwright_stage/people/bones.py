"""A body as a Blender armature has it: bones that point along the limbs, each with axes of its own."""

import itertools

import numpy as np

from ..motions.motion import Motion
from ..rotations import axes_from, continuous, unit
from .body import Body
from .skeleton import BONE_ENDS, FIRST_FINGER, JOINT_NAMES, PARENTS

# Less the identity, a rotation matrix is a sum over these products of its quaternion's components.
PRODUCTS = ("WX", "WY", "WZ", *map("".join, itertools.combinations_with_replacement("XYZ", 2)))

_TIPS = {"head": (0, 0, 0.15), "jaw": (0, -0.07, -0.05), "foot": (0, -0.06, 0), "eye_smplhf": (0, -0.02, 0)}


def bone_layout(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bone's axes, [55,3,3], and its length. Y runs along it, and X is the axis that it mostly bends about."""
    vectors = np.empty_like(joints)
    for joint, (name, end) in enumerate(zip(JOINT_NAMES, BONE_ENDS, strict=True)):
        if end:
            vectors[joint] = joints[end] - joints[joint]
        elif joint >= FIRST_FINGER:
            vectors[joint] = 0.9 * vectors[PARENTS[joint]]
        else:
            vectors[joint] = _TIPS[name.removeprefix("left_").removeprefix("right_")]
    sideways = np.abs(unit(vectors)[:, :1]) > 0.6
    is_finger = np.arange(len(joints))[:, None] >= FIRST_FINGER
    bends = np.where(
        is_finger, np.cross(vectors, (0, 0, -1)), np.where(sideways, np.cross(vectors, (0, -1, 0)), (1, 0, 0))
    )
    return axes_from(vectors, bends)[..., [1, 0, 2]] * (1, 1, -1), np.linalg.norm(vectors, axis=1)


def bone_rotations(rotations: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """One joint's rotations, [T,4], as the rotation_quaternion of its bone."""
    return continuous(np.column_stack([rotations[:, 0], rotations[:, 1:] @ axes]))


def pelvis_location(motion: Motion, axes: np.ndarray, pelvis: np.ndarray) -> np.ndarray:
    return (motion.root - pelvis) @ axes[0]


def pelvis_of_channels(quaternion: np.ndarray, location: np.ndarray, axes: np.ndarray, pelvis: np.ndarray) -> tuple:
    """The inverse of those two, for one frame of the pelvis."""
    return unit(np.append(quaternion[0], axes[0] @ quaternion[1:])), pelvis + axes[0] @ location


def corrective_shapes(body: Body) -> np.ndarray | None:
    """[54,9,V,3]: pose correctives as shapes, each weighted by one of the PRODUCTS of its bone's quaternion."""
    if body.correctives is None:
        return None
    axes = bone_layout(body.joints)[0][1:]
    crosses = {name: np.cross(np.eye(3), axes[:, None, :, at]) for at, name in enumerate("XYZ")}
    terms = [
        2 * crosses[b] if a == "W" else (crosses[a] @ crosses[b] + crosses[b] @ crosses[a]) * (1 if a == b else 2)
        for a, b in map(tuple, PRODUCTS)
    ]
    mixes = np.stack(terms, axis=1).reshape(-1, 9, 9).astype(np.float32)
    return (mixes @ body.correctives.reshape(len(mixes), 9, -1)).reshape(len(mixes), 9, -1, 3)
