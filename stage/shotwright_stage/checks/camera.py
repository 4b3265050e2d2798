"""Faults of the camera's move. The thresholds are our judgement: docs/shot-check.md says why each is what it is."""

import dataclasses

import numpy as np

from ..cameras import pixels_in_view
from ..conform import MODEL_FPS
from ..level import Level
from ..moves.shortening import shortened
from ..parallel import map_on_all_cores
from ..rotations import unit
from ..shot import Shot
from .finding import Finding, Kind, runs
from .obstacles import Obstacles

MOST_HOLES = 0.5  # of a frame
FASTEST = 0.04  # of the picture's longer side, from one frame to the next

_RENDERS, _RENDERS_FOR_A_TRIAL = 21, 5
_POINTS = 1000
_TRIALS, _LEAST_KEPT, _MARGIN = 5, 0.05, 0.95


def check_camera(shot: Shot, level: Level, obstacles: Obstacles) -> list[Finding]:
    findings, cameras = [], shot.cameras
    if not shot.scenery.is_photo_view(cameras.K[0], cameras.w2c[0], shot.size):
        advice = "The shot will open on a previs frame, which costs quality. Start from the photo's view."
        has_moved = not np.allclose(cameras.w2c[0], np.eye(4), atol=1e-3)
        if has_moved or shot.size == shot.scenery.photo_set.size:
            findings.append(Finding("off-photo", 0, 0, advice, "rebase"))
        else:
            findings.append(Finding("off-photo", 0, 0, f"{advice} Give the scene's output the photo's shape."))
    faults = _faults(shot, level, obstacles, _RENDERS)
    kept = _share_that_fits(shot, level, obstacles) if any(flags.any() for flags, _ in faults.values()) else 0
    for kind, (flags, advice) in faults.items():
        if spans := list(runs(flags)):
            findings.append(Finding(kind, spans[0][0], spans[-1][1], advice, "shorten" if kept else "", kept))
    return findings


def _faults(shot: Shot, level: Level, obstacles: Obstacles, renders: int) -> dict[Kind, tuple[np.ndarray, str]]:
    """For each kind, the frames that have it and what to do."""
    places = np.linalg.inv(shot.cameras.w2c)[:, :3, 3]
    points = shot.scenery.cloud.points[:: len(shot.scenery.cloud.points) // _POINTS + 1].astype(float)
    holes, (speeds, from_behind) = _hole_shares(shot, renders), _views_of(points, places, shot)
    heights = places @ level.up + level.height
    return {
        "holes": (
            holes > MOST_HOLES,
            f"Up to {holes.max():.0%} of the view must be invented. Shorten the move, or add stand-ins.",
        ),
        "through": (
            obstacles.beyond(places) | (heights < min(heights[0], 0) - 1e-3),
            "The camera passes through a surface or the floor. Stop it short, or steer round.",
        ),
        "behind": (from_behind > 0.5, "The photo has only the set's front. Keep the camera on that side."),
        "fast": (
            speeds > FASTEST,
            f"The view crosses the frame in {1 / max(speeds.max(), 1e-9) / MODEL_FPS:.1f} s, and will smear. "
            "Give the move more time, or shorten it.",
        ),
    }


def _hole_shares(shot: Shot, renders: int) -> np.ndarray:
    """Some frames are drawn, and the rest lie between. A long shot gets as many again for each 20 seconds."""
    count = len(shot.cameras)
    drawn = np.unique(np.linspace(0, count - 1, renders * (1 + count // (20 * MODEL_FPS))).round().astype(int))
    shares = map_on_all_cores(lambda at: shot.frame(at).hole_mask.mean() / 255, drawn.tolist())
    return np.interp(np.arange(count), drawn, list(shares))


def _views_of(points: np.ndarray, places: np.ndarray, shot: Shot) -> np.ndarray:
    """[2,F]: how fast the points in view have just moved, and the share of them that is seen from behind."""
    cameras, figures, before = shot.cameras, np.zeros((2, len(places))), None
    for at, (K, w2c) in enumerate(zip(cameras.K, cameras.w2c, strict=True)):
        pixels, in_view = pixels_in_view(points, K, w2c, shot.size)
        if in_view.any():
            steps = np.linalg.norm(pixels - (pixels if before is None else before), axis=1)[in_view]
            facing = (unit(points - places[at]) * points).sum(axis=1)[in_view]
            figures[:, at] = np.median(steps) / max(shot.size), (facing < 0).mean()
        before = pixels
    return figures


def _share_that_fits(shot: Shot, level: Level, obstacles: Obstacles) -> float:
    """Of the move, with none of the faults. 0 if next to nothing would be left."""
    good, bad = 0.0, 1.0
    for _ in range(_TRIALS):
        trial = dataclasses.replace(shot, cameras=shortened(shot.cameras, middle := (good + bad) / 2))
        faults = _faults(trial, level, obstacles, _RENDERS_FOR_A_TRIAL)
        good, bad = (good, middle) if any(flags.any() for flags, _ in faults.values()) else (middle, bad)
    return _MARGIN * good if good >= _LEAST_KEPT else 0
