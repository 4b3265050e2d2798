"""Stands a character where a person stands in the photo (Uni3C, section 4.3).

All of it is in the set's level world: metres, Z up, the floor at z = 0, and the photo's camera over the origin.
"""

import math
from typing import NamedTuple

import numpy as np

from ..cameras import unproject
from ..level import Level
from ..motions.motion import heading
from ..photo_set import PhotoSet
from ..pivot import pivot_distance
from ..rotations import about, transform, unit
from .crowd import Crowd
from .keypoints import HIPS, body_keypoints
from .person_fit import fit_person

_HALF_THICKNESS = 0.1
_STANDING_PELVIS = 0.52  # of a body's height
_SCALES = 0.25, 4  # Estimated depth may be far out of scale, and the character has to match the set.


class Placement(NamedTuple):
    matrix: np.ndarray  # 4x4: from the character's own space, whose ground is z = 0
    how: str


def align(
    joints: np.ndarray, height: float, photo_set: PhotoSet, level: Level, crowd: Crowd | None, number: int
) -> Placement:
    """`joints` [55,3] is the character's first pose, and `height` its height at rest. `number` counts from 1."""
    camera = level.c2w()
    points = transform(camera, unproject(np.where(photo_set.depth > 0, photo_set.depth, np.nan), photo_set.K))
    known = photo_set.depth > 0
    mask = known & (crowd.labels == number) if crowd and number else None
    if crowd is None or mask is None or mask.sum() < 20:
        reason = f"The photo has no person {number}" if number else "It plays nobody in the photo"
        return Placement(_in_the_open(joints, photo_set, camera, points, number), f"{reason}, so it stands in view.")

    keypoints, fit = body_keypoints(joints), None
    if crowd.keypoints is not None and number <= len(crowd.keypoints):
        fit = fit_person(keypoints, crowd.keypoints[number - 1], mask, photo_set, level.up)
    is_cropped = bool((crowd.labels[-2:] == number).any())
    if fit and not (fit.agreeing >= 3 and _SCALES[0] < _scale(fit.matrix) < _SCALES[1]):
        fit = None
    if fit:
        # The motion's gravity becomes the set's by a turn about the hips, which so stay on the person's.
        leaning, hips = camera @ fit.matrix, keypoints[HIPS].mean(axis=0)
        matrix = _placed(hips, transform(leaning, hips), heading(leaning), _scale(leaning))
        how = f"Fitted to {fit.agreeing} keypoints of person {number}."
    else:
        matrix = _on_mask(joints, height, points, mask, photo_set, camera, is_cropped)
        reason = "ViTPose is not installed" if crowd.keypoints is None else "Too few keypoints were clear"
        how = f"{reason}, so it stands on the outline of person {number}, facing the camera."

    pelvis = transform(matrix, joints[0])
    ground = _ground_near(pelvis, _scale(matrix), points[known & (crowd.labels == 0)])
    if ground is None or (is_cropped and abs(ground - matrix[2, 3]) > 0.35 * _scale(matrix)):
        # With no ground in sight, the set's floor is believed only if it is near the feet.
        ground = 0 if abs(matrix[2, 3]) < 0.5 * _scale(matrix) else matrix[2, 3]
    elif fit and joints[0, 2] > _STANDING_PELVIS * height:
        # If both stand, the height of the hips says more about size than a few bones do.
        growth = (pelvis[2] - ground) / (pelvis[2] - matrix[2, 3])
        if abs(growth - 1) < 0.18:
            matrix = _placed(joints[0], pelvis, heading(matrix), _scale(matrix) * growth**0.75)
    elif not fit and not is_cropped and abs(ground - matrix[2, 3]) < 0.08 * (level.height - ground):
        # Where the feet meet the ground is surer than the person's depth. Sliding along the view keeps the outline.
        slide = (level.height - ground) / (level.height - matrix[2, 3])
        matrix[:3] *= slide
    matrix[2, 3] = ground
    return Placement(matrix, how)


def _on_mask(
    joints: np.ndarray,
    height: float,
    points: np.ndarray,
    mask: np.ndarray,
    photo_set: PhotoSet,
    camera: np.ndarray,
    is_cropped: bool,
) -> np.ndarray:
    """The person is taken to stand upright, at one distance: depth along an outline is often the background's."""
    eye = camera[:3, 3]
    offsets = points[mask] - eye
    ranges = np.linalg.norm(offsets[:, :2], axis=1)
    upright = eye + offsets * (np.median(ranges) / ranges)[:, None]
    bottom, top = np.quantile(upright[:, 2], (0.001, 0.999))
    if is_cropped:  # The legs may go on down to the floor.
        bottom = 0 if 0.75 < top / height < 1.3 and bottom > 0 else min(bottom, top - height)
    scale = float(np.clip((top - bottom) / height, *_SCALES))
    waist = np.abs(upright[:, 2] - (top - 0.42 * scale * height)) < 0.15 * scale
    middle = np.median(upright[waist if waist.any() else slice(None), :2], axis=0)
    away = unit(middle - eye[:2])
    place = np.append(middle + _HALF_THICKNESS * scale * away, top - scale * height)
    return _placed(joints[0] * (1, 1, 0), place, _turn_to_face(joints, -away), scale)


def _in_the_open(
    joints: np.ndarray, photo_set: PhotoSet, camera: np.ndarray, points: np.ndarray, number: int
) -> np.ndarray:
    """On open floor near the middle of the view, far enough off to be seen whole. Later characters go aside."""
    distance = max(2.4 * photo_set.K[1, 1] / photo_set.size.height, 0.8 * pivot_distance(photo_set.depth))
    wanted = np.array([0.9 * (number // 2) * (-1) ** number, distance, 0])
    floor = points[np.abs(points[..., 2]) < 0.05 * camera[2, 3]]
    if len(floor) > 0.02 * photo_set.depth.size:
        nearest = np.argsort(np.linalg.norm((floor - wanted) * (2, 1, 0), axis=1))[: len(floor) // 100]
        wanted = floor[nearest].mean(axis=0)
    return _placed(joints[0] * (1, 1, 0), wanted, _turn_to_face(joints, camera[:2, 3] - wanted[:2]), 1)


def _ground_near(pelvis: np.ndarray, scale: float, points: np.ndarray) -> float | None:
    """People stand on steps and slopes, and estimated floors are not quite flat."""
    near = np.linalg.norm(points[:, :2] - pelvis[:2], axis=1) < 0.5 * scale
    heights = points[near & (points[:, 2] < pelvis[2] - 0.2 * scale), 2]
    if len(heights) < 30:
        return None
    return float(np.median(heights[heights < np.quantile(heights, 0.1) + 0.15 * scale]))


def _turn_to_face(joints: np.ndarray, direction: np.ndarray) -> float:
    left = joints[1] - joints[2]
    return math.atan2(direction[0], -direction[1]) - math.atan2(left[1], left[0])


def _placed(own: np.ndarray, place: np.ndarray, angle: float, scale: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] = scale * about(2, angle)
    matrix[:3, 3] = place - matrix[:3, :3] @ own
    return matrix


def _scale(matrix: np.ndarray) -> float:
    return max(float(np.linalg.norm(matrix[:3, 0])), 1e-9)
