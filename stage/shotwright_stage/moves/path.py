"""Moves laid on top of a camera's path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..cameras import Cameras
from ..conform import MODEL_FPS
from ..errors import InputError
from ..rotations import axes_from, from_axis_angle, inverse, to_matrices, turn
from .move import EASINGS, KINDS, Move
from .uni3c import uni3c_steps

_RIGHT, _DOWN, _FORWARD = np.eye(3)
_NEGATIVE = ("left", "up", "out", "anticlockwise")
_SHAKE_HERTZ = np.array([0.23, 0.41, 0.77, 1.31])


@dataclass(frozen=True)
class Path:
    """A camera through time, in any world."""

    frames: np.ndarray  # [F], rising
    fps: float
    poses: np.ndarray  # [F,4,4]: camera to world, in OpenCV's axes
    zooms: np.ndarray  # [F]: factors on the focal length
    subject: np.ndarray  # [3]
    up: np.ndarray  # [3]

    def with_move(self, move: Move) -> "Path":
        """The move acts in the frame of the camera as it already moves, and what it has done stays done."""
        first, last = move.frames or (self.frames[0], max(self.frames[-1], self.frames[0] + 1))
        if move.frames and not (self.frames[0] <= first and last <= self.frames[-1]):
            raise InputError(f"A move's frames must lie within the shot's, {self.frames[0]:g}-{self.frames[-1]:g}.")
        time = np.clip((self.frames - first) / (last - first), 0, 1)
        start, end = (min(int(np.searchsorted(self.frames, each)), len(time) - 1) for each in (first, last))
        if move.kind == "static":
            return self._held(start, end)
        progress = EASINGS[move.easing or ("linear" if move.kind == "uni3c" else "in-out")](time)
        steps, zooms = self._steps(move, progress, time * (last - first) / self.fps, start)
        return replace(self, poses=self.poses @ steps, zooms=self.zooms * zooms)

    def _held(self, start: int, end: int) -> "Path":
        poses, zooms = self.poses.copy(), self.zooms.copy()
        poses[end:] = poses[start] @ np.linalg.inv(poses[end]) @ poses[end:]
        zooms[end:] *= zooms[start] / zooms[end]
        poses[start:end], zooms[start:end] = poses[start], zooms[start]
        return replace(self, poses=poses, zooms=zooms)

    def _steps(
        self, move: Move, progress: np.ndarray, seconds: np.ndarray, start: int
    ) -> tuple[np.ndarray, np.ndarray]:
        to_camera = inverse(self.poses[:, :3, :3])
        down, subject = turn(to_camera, -self.up), turn(to_camera, self.subject - self.poses[:, :3, 3])
        # A camera that looks away from the subject still needs something to go round.
        depths = np.maximum(subject[:, 2], 0.2 * np.linalg.norm(subject, axis=1) + 1e-6)
        kind, zooms = KINDS[move.kind], np.ones(len(progress))
        amount = (
            kind.default * (depths[start] if kind.measure == "metres" else 1) if move.amount is None else move.amount
        )
        if move.kind == "uni3c":
            return uni3c_steps(move.direction, move.parameters, amount, progress, depths[start])
        sign = -1 if move.direction in _NEGATIVE else 1
        done = (sign * (np.radians(amount) if kind.measure == "degrees" else amount) * progress)[:, None]

        steps = np.tile(np.eye(4), (len(progress), 1, 1))
        turns, shifts = steps[:, :3, :3], steps[:, :3, 3]
        match move.kind:
            case "truck" | "pedestal" | "dolly":
                shifts[:] = done * {"truck": _RIGHT, "pedestal": down, "dolly": _FORWARD}[move.kind]
            case "pan" | "tilt" | "roll":
                turns[:] = _turning(done * {"pan": down, "tilt": -_RIGHT, "roll": _FORWARD}[move.kind])
            case "zoom":
                zooms = amount ** (sign * progress)
            case "orbit":
                turns[:] = _turning(done * (_RIGHT if move.direction in ("up", "down") else -down))
                centres = np.outer(move.radius or depths, _FORWARD)
                shifts[:] = centres - turn(turns, centres)
            case "circle":
                angle = 2 * np.pi * progress
                shifts[:] = amount * np.column_stack([sign * np.sin(angle), 1 - np.cos(angle), 0 * angle])
                aimed = axes_from(np.outer(depths, _FORWARD) - shifts, down)
                turns[:] = aimed @ inverse(axes_from(_FORWARD, down))
            case "dolly-zoom":
                shifts[:], zooms = done * _FORWARD, 1 - done[:, 0] / depths
                if zooms.min() <= 0:
                    raise InputError(f"A dolly-zoom of {amount:g} m passes the subject, {depths[start]:.2f} m off.")
            case "handheld":
                turns[:] = _turning(np.radians(amount) * _shake(seconds))
        return steps, zooms


def _turning(axis_angles: np.ndarray) -> np.ndarray:
    return to_matrices(from_axis_angle(axis_angles))


def _shake(seconds: np.ndarray) -> np.ndarray:
    """[F,3], about 1 at most: tilt, pan and a little roll. It fades in and out, so a shot opens on the photo."""
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (3, len(_SHAKE_HERTZ)))
    waves = np.sin(2 * np.pi * seconds[:, None, None] * _SHAKE_HERTZ * [[1], [1.13], [0.83]] + phases)
    fade = EASINGS["in-out"](np.clip(np.minimum(seconds, seconds[-1] - seconds) / 0.5, 0, 1))
    return waves @ (0.5, 0.35, 0.2, 0.1) * (1, 1, 0.4) * fade[:, None]


def cameras_for(moves: Sequence[Move], base: Cameras, pivot: float, up: np.ndarray) -> Cameras:
    """For a shot made without Blender. `base` is in the photo's frame, with the subject `pivot` metres ahead."""
    path = Path(np.arange(len(base)), MODEL_FPS, np.linalg.inv(base.w2c), np.ones(len(base)), pivot * _FORWARD, up)
    for move in moves:
        path = path.with_move(move)
    return Cameras.posed(base.K, path.poses, path.zooms)
