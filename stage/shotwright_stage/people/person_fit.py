"""The scale, rotation and translation that put a posed skeleton on a person in the photo.

Weighted Umeyama on the keypoints gives the estimate. Four keypoints are all that is left of it when the poses differ,
and one false one then turns the body right round, so it is refined on the depth of the whole trunk.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..photo_set import PhotoSet
from ..rotations import about, axes_from, from_axis_angle, to_matrices, transform, umeyama, unit
from .body_file import Shape, load_body
from .keypoints import BONES, HIPS, SHOULDERS, body_keypoints, depths_under_skin
from .skeleton import JOINT

MIN_CONFIDENCE = 0.7

_TRUNK = SHOULDERS + HIPS
# How far a keypoint can be trusted to keep its place when the motion's first pose is not the photo's.
_RIGIDITY = np.array([0.2] * 5 + [1, 1, 0.1, 0.1, 0.05, 0.05, 1, 1, 0.15, 0.15, 0.15, 0.15])
# The errors that are expected: in metres across and along a line of sight and off the skin, and in scale and lean.
_ACROSS, _ALONG, _OFF_SKIN, _IN_SCALE, _IN_LEAN = 0.02, 0.04, 0.015, 0.03, 0.3
_TRUNK_WORTH = 12  # as many keypoints


class Fit(NamedTuple):
    matrix: np.ndarray  # 4x4, into the frame of the photo's camera
    agreeing: int  # keypoints


def fit_person(own: np.ndarray, seen: np.ndarray, mask: np.ndarray, photo_set: PhotoSet, up: np.ndarray) -> Fit | None:
    """`own` is the character's keypoints, [17,3], with Z up. `seen` is the person's: x, y and confidence."""
    person = _Person.lifted(seen, mask, photo_set)
    usable, scale = person.weights > 0, _scale_by_bones(own, person)
    if not usable[_TRUNK].any() or usable.sum() < 5 or not scale:
        return None
    problem = _Problem(own, *_trunk_skin(own), person, scale, up)

    estimate = umeyama(own, person.points, person.weights * _RIGIDITY)
    upright = axes_from(up, np.array([1.0, 0, 0]))[:, [1, 2, 0]]
    turns = [unit(estimate[:3, :3].T).T, *(upright @ about(2, angle) for angle in np.arange(6) * np.pi / 3)]
    return min((problem.solve(turn) for turn in turns), key=lambda solved: solved[0])[1]


def _scale_by_bones(own: np.ndarray, person: "_Person") -> float | None:
    """Bones keep their lengths in any pose."""
    inside = person.points + 0.05 * unit(person.points)
    pairs = [(own[a] - own[b], inside[a] - inside[b]) for a, b in BONES if person.weights[a] and person.weights[b]]
    if not pairs:
        return None
    ours, theirs = np.linalg.norm(pairs, axis=2).T
    # A false keypoint gives a length that agrees with no other.
    alike = np.abs(np.log((theirs / ours + 1e-9)[:, None] / (theirs / ours + 1e-9))) < 0.08
    agreeing = alike[(alike @ ours**2).argmax()]
    return float(theirs[agreeing] @ ours[agreeing] / (ours[agreeing] @ ours[agreeing]))


@dataclass(frozen=True)
class _Person:
    points: np.ndarray  # [17,3]: the keypoints, on the skin
    weights: np.ndarray  # 0 for those that are unsure, or on another surface
    depth: np.ndarray  # [H,W], 0 off the person
    typical_depth: float
    K: np.ndarray

    @classmethod
    def lifted(cls, seen: np.ndarray, mask: np.ndarray, photo_set: PhotoSet) -> "_Person":
        depths, typical = np.zeros(len(seen)), float(np.median(photo_set.depth[mask]))
        extent = float(max(np.ptp(np.argwhere(mask), axis=0)))
        reach = max(round(extent / 70), 1)
        on_person = mask & (np.abs(photo_set.depth - typical) < 0.4 * extent * typical / photo_set.K[0, 0])
        depth = photo_set.depth * on_person
        for at, (x, y, confidence) in enumerate(seen):
            if confidence >= MIN_CONFIDENCE and 0 <= x < mask.shape[1] and 0 <= y < mask.shape[0]:
                patch = depth[max(int(y) - reach, 0) : int(y) + reach + 1, max(int(x) - reach, 0) : int(x) + reach + 1]
                depths[at] = np.median(patch[patch > 0]) if patch.any() else 0
        rays = np.column_stack([np.nan_to_num(seen[:, :2]), np.ones(len(seen))]) @ np.linalg.inv(photo_set.K).T
        return cls(rays * depths[:, None], np.where(depths > 0, seen[:, 2], 0), depth, typical, photo_set.K)

    def skin_towards(self, points: np.ndarray) -> np.ndarray:
        """What the photo shows on the line of sight to each; the camera's own place where that is not the person."""
        rays = points / np.maximum(points[:, 2:], 1e-6)
        columns, rows = np.clip(rays @ self.K[:2].T, 0, np.array(self.depth.shape[::-1]) - 1).astype(int).T
        return rays * self.depth[rows, columns, None]


@dataclass(frozen=True)
class _Problem:
    keypoints: np.ndarray
    skin: np.ndarray
    normals: np.ndarray
    person: _Person
    scale: float
    up: np.ndarray

    def solve(self, turn: np.ndarray) -> tuple[float, Fit]:
        """Gauss-Newton, in which whatever disagrees loses its weight as the fit tightens. Returns its cost too."""
        person, scale, rays = self.person, self.scale, unit(self.person.points + 1e-9)
        anchors = [at for at in _TRUNK if person.weights[at]]
        # At the person's typical depth, since an arm in front can give a hip its own.
        start = rays[anchors] / rays[anchors, 2:] * (person.typical_depth + 0.08 * scale)
        shift = np.median(start - scale * self.keypoints[anchors] @ turn.T, axis=0)
        sideways = axes_from(rays, self.up)
        directions = np.concatenate([rays, sideways[..., 1], sideways[..., 2]])
        of_keypoints = np.tile(person.weights * _RIGIDITY, 3)
        for slack in (4, 4, 3, 3, 2, 2, 1.5, 1.5, 1, 1, 1, 1):
            keypoints, skin = (scale * each @ turn.T + shift for each in (self.keypoints, self.skin))
            inside = person.points + rays * scale * depths_under_skin(self.keypoints, rays @ turn)[:, None]
            normals = self.normals @ turn.T
            facing = np.maximum(-(normals * unit(skin)).sum(axis=1), 0) ** 2
            # Each row: a point of the character, where it should be, and the direction in which that counts.
            points, along = np.vstack([keypoints] * 3 + [skin]), np.vstack([directions, normals])
            errors = ((np.vstack([inside] * 3 + [person.skin_towards(skin)]) - points) * along).sum(axis=1)
            deviations = self.scale * np.repeat([_ALONG, _ACROSS, _OFF_SKIN], [17, 34, len(skin)])
            squares = (errors / deviations / slack) ** 2
            squares[17:51] = np.tile(squares[17:34] + squares[34:51], 2)
            squares[:17] += squares[17:34]  # A keypoint that is out of place has no depth worth having.
            agreement = 1 / (1 + squares / 4)
            weights = np.append(of_keypoints, _TRUNK_WORTH * facing / facing.sum())

            centre = keypoints[_TRUNK].mean(axis=0)
            arms = points - centre
            rows = np.column_stack([np.cross(arms, along), along, (arms * along).sum(axis=1)])
            strength = np.sqrt(weights) * agreement / deviations
            lean, growth = np.cross(turn[:, 2], self.up) / _IN_LEAN, np.log(self.scale / scale) / _IN_SCALE
            priors = np.zeros((4, 7))
            priors[:3, :3], priors[3, 6] = (np.eye(3) - np.outer(self.up, self.up)) / _IN_LEAN, 1 / _IN_SCALE
            system, wanted = np.vstack([rows * strength[:, None], priors]), np.hstack([errors * strength, lean, growth])
            step = np.linalg.lstsq(system, wanted, rcond=1e-6)[0]
            change = np.exp(step[6]) * to_matrices(from_axis_angle(step[:3]))
            turn, scale = change @ turn / np.exp(step[6]), scale * np.exp(step[6])
            shift = centre + change @ (shift - centre) + step[3:6]
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([scale * turn, shift])
        cost = 4 * weights @ (1 - agreement) + lean @ lean + growth**2
        return float(cost), Fit(matrix, int(((agreement[17:34] > 0.25) & (person.weights > 0)).sum()))


def _trunk_skin(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals of an average trunk, stretched and twisted between these hips and shoulders."""
    points, normals, rest = _average_trunk()
    (old_hips, old_shoulders), (hips, shoulders) = _girdles(rest), _girdles(keypoints)
    share = np.clip((points[:, 2:] - old_hips[2, 3]) / (old_shoulders[2, 3] - old_hips[2, 3]), 0, 1)
    low, high = hips @ np.linalg.inv(old_hips), shoulders @ np.linalg.inv(old_shoulders)
    posed = (1 - share) * transform(low, points) + share * transform(high, points)
    return posed, unit((1 - share) * normals @ low[:3, :3].T + share * normals @ high[:3, :3].T)


def _girdles(keypoints: np.ndarray) -> np.ndarray:
    matrices, spine = np.tile(np.eye(4), (2, 1, 1)), keypoints[SHOULDERS].mean(0) - keypoints[HIPS].mean(0)
    for matrix, (left, right) in zip(matrices, (keypoints[HIPS], keypoints[SHOULDERS]), strict=True):
        matrix[:3] = np.column_stack([axes_from(spine, left - right), (left + right) / 2])
    return matrices


@functools.cache
def _average_trunk() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points spread evenly over the open body's trunk, their normals, and its keypoints."""
    body = load_body(Shape(), None)
    held = body.weights[:, [JOINT[name] for name in ("pelvis", "spine1", "spine2", "spine3")]].sum(axis=1)
    corners = body.vertices[body.faces[(held[body.faces] > 0.6).all(axis=1)]].astype(np.float64)
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    total = np.cumsum(np.linalg.norm(areas, axis=1))
    chosen = np.searchsorted(total, np.linspace(0, total[-1], 1500, endpoint=False))
    return corners[chosen].mean(axis=1), unit(areas[chosen]), body_keypoints(body.joints)
