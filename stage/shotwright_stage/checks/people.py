"""Faults of the characters. Uni3C's paper names motion that conflicts with the set as where it fails."""

import numpy as np

from ..cameras import pixels_in_view, unproject
from ..conform import MODEL_FPS
from ..level import Level
from ..rotations import transform
from ..shot import Shot
from ..stand_in_rasteriser import are_crossed
from .finding import Finding, Kind, runs
from .obstacles import Obstacles

_OFF_GROUND_METRES = 0.15
_LONGEST_JUMP = MODEL_FPS  # frames
_FOOTING_METRES = 0.3  # around the lowest point of a body
_LEAST_IN_VIEW = 0.3  # of as much of a body as the shot ever shows
_EVERY = 20  # vertices


def check_people(shot: Shot, level: Level, obstacles: Obstacles) -> list[Finding]:
    findings: list[Finding] = []
    for number, actor in enumerate(shot.cast.actors if shot.cast else ()):
        bodies = np.array([actor.vertices(frame)[::_EVERY] for frame in range(len(shot.cameras))], float)
        own = [*_in_frame(shot, bodies), *_on_ground(shot, level, obstacles, bodies)]
        middles = (bodies.min(axis=1) + bodies.max(axis=1)) / 2
        for first, last in runs(obstacles.beyond(middles)):
            advice = "It walks into the set, and the two controls will disagree. Turn it, or end the shot sooner."
            own.append(Finding("wall", first, last, advice))
        findings += [each._replace(actor=number) for each in own]
    return findings


def _in_frame(shot: Shot, bodies: np.ndarray) -> list[Finding]:
    """One that walks into the shot is meant to start outside it."""
    views = zip(bodies, shot.cameras.K, shot.cameras.w2c, strict=True)
    shares = np.array([pixels_in_view(*view, shot.size)[1].mean() for view in views])
    if not shares.any():
        return [Finding("leaves", 0, len(shares) - 1, "It is never in view. Align it, or move it into the frame.")]
    is_out = shares < _LEAST_IN_VIEW * np.maximum.accumulate(shares)
    advice = "It leaves the frame, and may come back as someone else. Follow it with the camera."
    return [Finding("leaves", first, last, advice, "follow") for first, last in runs(is_out)]


def _on_ground(shot: Shot, level: Level, obstacles: Obstacles, bodies: np.ndarray) -> list[Finding]:
    """The ground is the floor, or any of the set that is near the feet: a stair, a seat or a slope."""
    to_level, depth = level.c2w(), obstacles.depth
    ground = unproject(depth, shot.scenery.photo_set.K)[::4, ::4][depth[::4, ::4] > 0]
    points, upright = transform(to_level, ground), transform(to_level, bodies)
    feet = upright[np.arange(len(upright)), upright[..., 2].argmin(axis=1)]
    heights = feet[:, 2].copy()
    for frame in np.flatnonzero(np.abs(heights) > _OFF_GROUND_METRES).tolist():
        near = points[np.abs(points[:, :2] - feet[frame, :2]).max(axis=1) < _FOOTING_METRES, 2]
        under = transform(np.linalg.inv(to_level), feet[frame] + np.outer((1, -1), (0, 0, _OFF_GROUND_METRES)))
        is_on_stand_in = shot.stand_ins and are_crossed(shot.stand_ins, under, [frame, frame])
        heights[frame] *= not (is_on_stand_in or (np.abs(near - heights[frame]) < _OFF_GROUND_METRES).any())

    usual, findings = float(np.median(heights)), []
    is_steady = np.quantile(np.abs(heights - usual), 0.9) < _OFF_GROUND_METRES
    sides: dict[Kind, tuple[int, str]] = {"floats": (1, "above"), "sinks": (-1, "below")}
    for kind, (sign, side) in sides.items():
        for first, last in runs(sign * heights > _OFF_GROUND_METRES, min(_LONGEST_JUMP, len(heights))):
            advice = f"Its feet are up to {np.abs(heights[first : last + 1]).max():.2f} m {side} the ground."
            if is_steady:
                findings.append(Finding(kind, first, last, f"{advice} Move it there.", "shift", -usual))
            else:
                findings.append(Finding(kind, first, last, f"{advice} Lock its motion to the ground.", "lock"))
    return findings
