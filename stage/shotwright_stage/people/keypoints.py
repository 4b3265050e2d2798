"""COCO's 17 keypoints on our bodies, and how deep each lies under the skin that a camera sees."""

import numpy as np

from ..rotations import unit
from .skeleton import JOINT, SIDES

HEAD, SHOULDERS, HIPS = [0, 1, 2, 3, 4], [5, 6], [11, 12]
# Pairs that keep their distance: the arms, the sides of the trunk and the legs.
BONES = [
    (top + side, bottom + side) for top, bottom in ((5, 7), (7, 9), (5, 11), (11, 13), (13, 15)) for side in (0, 1)
]
_LIMB_RADII = {"shoulder": 0.055, "elbow": 0.04, "wrist": 0.025, "hip": 0.08, "knee": 0.055, "ankle": 0.035}
_HIP_WIDTH = 0.2  # Between COCO's hips. SMPL-X's hip joints are much closer together.
_TRUNK_RADII = 0.07, 0.1  # at the shoulders and at the hips
_HEAD_RADIUS = 0.075


def body_keypoints(joints: np.ndarray) -> np.ndarray:
    """[17,3] from [55,3]: nose, eyes and ears, then shoulders, elbows, wrists, hips, knees and ankles, left first."""
    head, eyes = joints[JOINT["head"]], joints[[JOINT[f"{side}_eye_smplhf"] for side in SIDES]]
    left, ahead = unit(eyes[0] - eyes[1]), unit(eyes.mean(0) - head)
    nose = eyes.mean(0) + 0.02 * ahead - 0.045 * np.cross(ahead, left)
    ears = eyes.mean(0) - 0.08 * ahead + np.outer((0.075, -0.075), left)
    limbs = joints[[JOINT[f"{side}_{part}"] for part in _LIMB_RADII for side in SIDES]]
    keypoints = np.vstack([nose, eyes + 0.01 * ahead, ears, limbs])
    hips = keypoints[HIPS]
    keypoints[HIPS] = hips.mean(0) + np.outer((0.5, -0.5), _HIP_WIDTH * unit(hips[0] - hips[1]))
    return keypoints


def depths_under_skin(keypoints: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """[17] metres, along these lines of sight. The body is taken to be balls, so a far hip lies behind the near one."""
    across = np.linspace(0, 1, 5)[:, None]
    balls = [(keypoints[3:5].mean(0, keepdims=True), _HEAD_RADIUS)]
    for (left, right), radius in zip((SHOULDERS, HIPS), _TRUNK_RADII, strict=True):
        inset = 0.1 * (keypoints[right] - keypoints[left])
        balls.append(((keypoints[left] + inset) * (1 - across) + (keypoints[right] - inset) * across, radius))
    depths = np.concatenate([np.zeros(len(HEAD)), np.repeat(list(_LIMB_RADII.values()), 2)])
    for (centres, radius), covered in zip(balls, (HEAD, SHOULDERS, HIPS), strict=True):
        offsets = keypoints[covered, None] - centres
        along = (offsets * rays[covered, None]).sum(-1)
        inside = radius**2 - (offsets**2).sum(-1) + along**2
        depths[covered] = np.maximum(depths[covered], np.where(inside > 0, along + np.sqrt(np.abs(inside)), 0).max(1))
    return depths
