"""Poses our body like another skeleton, whatever that one's proportions, rest pose, bone axes and units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..people.body import Body
from ..people.skeleton import BONE_ENDS, FIRST_FINGER, JOINT, JOINT_NAMES, PARENTS, SIDES, within_parents
from ..rotations import axes_from, blend, inverse, nearest_rotation, swing, to_matrices, to_quaternions, turn, unit
from .humanoid import find_joints
from .recording import Rig

Points = Mapping[str, np.ndarray]  # [T,3] by SMPL-X's names

# The axis about which the next joint down bends, at rest.
_HINGES = {"left_shoulder": (0, 0, -1), "right_shoulder": (0, 0, 1), "left_hip": (1, 0, 0), "right_hip": (1, 0, 0)}
_SPINE_SHARES = {"spine1": 0.4, "spine2": 0.75}
# Skeletons disagree on where these bones point at rest, so only their movement is taken.
_RELATIVE = ("neck", "left_collar", "right_collar")


class Retargeted(NamedTuple):
    rotations: np.ndarray  # [T,55,4], with the root's in the rig's world
    hips: np.ndarray  # [T,3]: midway between the hip joints, in the rig's units
    metres_per_unit: float  # at which the rig's legs are as long as the body's, so that feet do not slide
    has_fingers: bool


def retarget(rig: Rig, body: Body) -> Retargeted:
    found = find_joints(rig)
    points = {name: rig.places[:, joint] for name, joint in found.items()}
    own = {name: body.joints[None, joint] for name, joint in JOINT.items()}
    legs = _leg_lengths(points)
    if not legs.std() < 0.15 * legs.mean():
        raise InputError("The skeleton's legs keep changing length. If these are normalised features, undo that first.")
    turns = _fit(points, own) if rig.turns is None else _copy_turns(rig, found, points, own)
    scale = float(_leg_lengths(own)[0] / np.median(legs))
    return Retargeted(to_quaternions(within_parents(turns)), _between(points, "hip"), scale, "left_index1" in found)


def _copy_turns(rig: Rig, found: Mapping[str, int], points: Points, own: Points) -> np.ndarray:
    """The rig's own rotations know of twist and of the head. A fit to positions tells how each relates to ours."""
    assert rig.turns is not None
    rest = np.zeros_like(rig.places[0])
    for joint, parent in enumerate(rig.parents):
        above = rig.turns[0, parent].T @ (rig.places[0, joint] - rig.places[0, parent])
        rest[joint] = rest[parent] + above if parent >= 0 else rig.places[0, joint]
    at_rest = {name: rest[None, joint] for name, joint in found.items()}
    theirs = rig.turns[:, [found.get(name, 0) for name in JOINT_NAMES]]
    if _stands(at_rest):
        offsets = _fit(at_rest, own, standing=True)[0]
    else:  # Some exporters' rest pose is every bone along one axis.
        offsets = nearest_rotation((inverse(theirs) @ _fit(points, own)).mean(axis=0))
    turns = theirs @ offsets.astype(np.float32)
    for name, joint in JOINT.items():
        if name not in found:
            turns[:, joint] = turns[:, PARENTS[joint]]
    return turns


def _stands(points: Points) -> bool:
    up = unit(_between(points, "shoulder") - _between(points, "hip"))
    legs_down = (unit(_between(points, "hip") - _between(points, "ankle")) * up).sum() > 0.8
    return bool(legs_down and (unit(_across(points, "elbow")) * unit(_across(points, "hip"))).sum() > 0.8)


def _fit(points: Points, own: Points, standing: bool = False) -> np.ndarray:
    """[T,55,3,3]: the turns from rest that point our bones as theirs point."""
    turns = np.empty((len(points["pelvis"]), len(JOINT_NAMES), 3, 3), np.float32)
    theirs, ours = (_upright(each) if standing else _trunk(each, has_neck="neck" in points) for each in (points, own))
    turns[:, JOINT["pelvis"]], turns[:, JOINT["spine3"]] = theirs @ inverse(ours)
    pelvis, chest = (to_quaternions(turns[:, JOINT[name]]) for name in ("pelvis", "spine3"))
    for name, share in _SPINE_SHARES.items():
        turns[:, JOINT[name]] = to_matrices(blend(pelvis, chest, share))

    for name, joint in JOINT.items():
        if name in ("pelvis", "spine3", *_SPINE_SHARES):
            continue
        carried, end_joint = turns[:, PARENTS[joint]], BONE_ENDS[joint]
        end = JOINT_NAMES[end_joint] if end_joint else ""
        if name not in points or end not in points:
            turns[:, joint] = carried
            continue
        bone, own_bone = points[end] - points[name], own[end] - own[name]
        if name in _RELATIVE:
            own_bone = np.median(turn(inverse(carried), bone), axis=0)
        turns[:, joint] = swing(turn(carried, own_bone), bone) @ carried
        side = name.partition("_")[0]
        if name in _HINGES:
            lower = points[JOINT_NAMES[BONE_ENDS[JOINT[end]] or 0]] - points[end]
            hinge = _hinge(bone, lower, turn(turns[:, joint], np.array(_HINGES[name])))
            turns[:, joint] = axes_from(bone, hinge) @ inverse(axes_from(own_bone, np.array(_HINGES[name])))
        elif joint < FIRST_FINGER <= JOINT[end] and {f"{side}_index1", f"{side}_pinky1"} <= points.keys():
            palm, own_palm = (each[f"{side}_index1"] - each[f"{side}_pinky1"] for each in (points, own))
            turns[:, joint] = axes_from(bone, palm) @ inverse(axes_from(own_bone, own_palm))
    return turns


def _trunk(points: Points, has_neck: bool) -> np.ndarray:
    """The axes of the pelvis and of the chest."""
    hips, top = _between(points, "hip"), points["neck"] if has_neck else _between(points, "shoulder")
    # Drawn towards the straight line, since each skeleton has a curve of its own in the spine.
    middle = (points["spine2"] + (hips + top) / 2) / 2
    return np.array(
        [axes_from(_across(points, "hip"), middle - hips), axes_from(top - middle, _across(points, "shoulder"))]
    )


def _upright(points: Points) -> np.ndarray:
    """Like `_trunk`, for a figure that is known to stand straight, however its spine's joints are laid out."""
    return np.array([axes_from(_across(points, "hip"), _between(points, "shoulder") - _between(points, "hip"))] * 2)


def _hinge(upper: np.ndarray, lower: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """A bent limb shows the axis of its elbow or knee. A straight one keeps the axis that its parent carries."""
    bend = np.arccos(np.clip((unit(upper) * unit(lower)).sum(-1, keepdims=True), -1, 1))
    trust = np.clip((bend - 0.25) / 0.35, 0, 1)
    return trust * unit(np.cross(upper, lower)) + (1 - trust) * carried


def _leg_lengths(points: Points) -> np.ndarray:
    bones = [points[f"{side}_knee"] - points[f"{side}_{end}"] for side in SIDES for end in ("hip", "ankle")]
    return np.linalg.norm(bones, axis=-1).sum(axis=0) / 2


def _between(points: Points, part: str) -> np.ndarray:
    return (points[f"left_{part}"] + points[f"right_{part}"]) / 2


def _across(points: Points, part: str) -> np.ndarray:
    return points[f"left_{part}"] - points[f"right_{part}"]
