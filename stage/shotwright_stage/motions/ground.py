"""Which way is up in a motion, and where its ground is."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..people.body import Body
from ..people.skeleton import BODY_JOINTS, JOINT, pose_joints
from ..rotations import about, to_matrices, unit
from .motion import smooth
from .recording import Axis

# Each turns that axis to +Z.
TO_Z_UP: dict[Axis, np.ndarray] = {
    "Y": about(0, np.pi / 2), "Z": np.eye(3), "X": about(1, -np.pi / 2),
    "-Y": about(0, -np.pi / 2), "-Z": about(0, np.pi), "-X": about(1, np.pi / 2),
}  # fmt: skip
_LONGEST_JUMP_SECONDS = 1.2
_DIRECTIONS = np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1)
_FEET = [JOINT["left_ankle"], JOINT["right_ankle"]]


def find_up(body: Body, rotations: np.ndarray, root: np.ndarray, usual: Axis) -> Axis:
    """Mostly people stand. Where they do not, as in a clip of lying down, the dialect's axis and its floor tell."""
    step = max(len(root) // 200, 1)
    turns, places = pose_joints(body.joints, to_matrices(rotations[::step, :BODY_JOINTS]), root[::step])
    upwards = unit(places[:, JOINT["head"]] - places[:, _FEET].mean(axis=1)).mean(axis=0)
    standing = max(TO_Z_UP, key=lambda axis: TO_Z_UP[axis][2] @ upwards)

    def rests_on_zero(axis: Axis) -> bool:
        return bool(np.median(np.abs(_lowest(body, turns, places, TO_Z_UP[axis][2]))) < 0.07)

    if TO_Z_UP[usual][2] @ upwards > 0.5 or (rests_on_zero(usual) and not rests_on_zero(standing)):
        return usual
    return standing


def ground_heights(body: Body, rotations: np.ndarray, root: np.ndarray, fps: float, locked: bool) -> np.ndarray:
    """[T]. Locked, the ground is wherever the body keeps touching down; otherwise it is where the clip starts."""
    lowest = lowest_points(body, rotations, root)
    reach = max(round(_LONGEST_JUMP_SECONDS * fps / 2), 1)
    touching = _running(np.max, _running(np.min, lowest, reach), reach)
    if locked:
        # A rise at either end is drift if it is small, and otherwise a jump that the clip cuts short.
        held = _running(np.max, _running(np.min, np.pad(lowest, reach, "edge"), reach), reach)[reach:-reach]
        return np.minimum(smooth(np.minimum(held, touching + 0.06), 0.15 * fps), lowest)
    return np.full(len(root), np.median(touching[: 2 * reach]))


def lowest_points(body: Body, rotations: np.ndarray, root: np.ndarray) -> np.ndarray:
    turns, places = pose_joints(body.joints, to_matrices(rotations[:, :BODY_JOINTS]), root)
    return _lowest(body, turns, places, np.array([0, 0, 1]))


def _lowest(body: Body, turns: np.ndarray, places: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Near enough, each vertex moves with the joint that holds most of it."""
    owners, lowest = body.weights.argmax(axis=1), places[:, 0] @ up
    for joint in range(BODY_JOINTS):
        offsets = body.vertices[owners == joint] - body.joints[joint]
        if len(offsets):
            outermost = offsets[np.unique((offsets @ _DIRECTIONS).argmax(axis=0))]
            lowest = np.minimum(lowest, (up @ turns[:, joint] @ outermost.T).min(axis=1) + places[:, joint] @ up)
    return lowest


def _running(extreme: Callable[..., np.ndarray], values: np.ndarray, reach: int) -> np.ndarray:
    return extreme(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1), axis=1)
