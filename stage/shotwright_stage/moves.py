"""Named camera moves, for shots made without Blender."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cameras import Cameras, rotation, translation
from .errors import InputError

_RIGHT, _DOWN, _FORWARD = np.eye(3)
_SLIDES = {
    "truck-right": _RIGHT, "truck-left": -_RIGHT,
    "pedestal-down": _DOWN, "pedestal-up": -_DOWN,
    "dolly-in": _FORWARD, "dolly-out": -_FORWARD,
}  # fmt: skip
_TURNS = {
    "pan-right": _DOWN, "pan-left": -_DOWN,
    "tilt-up": _RIGHT, "tilt-down": -_RIGHT,
    "roll-right": _FORWARD, "roll-left": -_FORWARD,
}  # fmt: skip
_ORBITS = {"orbit-left": _DOWN, "orbit-right": -_DOWN, "orbit-down": _RIGHT, "orbit-up": -_RIGHT}
_ZOOMS = {"zoom-in": 1, "zoom-out": -1}
MOVE_NAMES = ("static", *_SLIDES, *_TURNS, *_ORBITS, *_ZOOMS, "dolly-zoom")

_DEFAULT_PIVOTS, _DEFAULT_DEGREES, _DEFAULT_ZOOM = 0.15, 12.0, 1.4


@dataclass(frozen=True)
class Move:
    name: str
    amount: float | None = None  # metres, degrees or a zoom factor

    @classmethod
    def parse(cls, text: str) -> "Move":
        """NAME or NAME:AMOUNT."""
        name, colon, amount = (part.strip() for part in text.lower().partition(":"))
        if name not in MOVE_NAMES:
            raise InputError(f"There is no move called '{name}'. Choose from {', '.join(MOVE_NAMES)}.")
        if not colon:
            return cls(name)
        try:
            number = float(amount)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e6 or (name in _ZOOMS and number <= 0):
            raise InputError(f"The amount in '{text}' must be a number such as 1.5, and above 0 for a zoom.")
        return cls(name, number)

    def at(self, progress: float, pivot: float, up: np.ndarray) -> tuple[np.ndarray, float]:
        """The camera's pose in the photo's frame, and the factor on its focal length."""

        def amount(default: float) -> float:
            return default if self.amount is None else self.amount

        def levelled(direction: np.ndarray) -> np.ndarray:
            return -up * direction[1] if direction[1] else direction  # Pans and pedestals follow gravity.

        if self.name in _SLIDES:
            return translation(levelled(_SLIDES[self.name]) * amount(_DEFAULT_PIVOTS * pivot) * progress), 1
        angle = math.radians(amount(_DEFAULT_DEGREES)) * progress
        if self.name in _TURNS:
            return rotation(levelled(_TURNS[self.name]), angle), 1
        if self.name in _ORBITS:
            turn = rotation(levelled(_ORBITS[self.name]), angle)
            return translation(pivot * _FORWARD) @ turn @ translation(-pivot * _FORWARD), 1
        if self.name in _ZOOMS:
            return np.eye(4), amount(_DEFAULT_ZOOM) ** (_ZOOMS[self.name] * progress)
        if self.name == "dolly-zoom":
            travel = amount(_DEFAULT_PIVOTS * pivot)
            if travel >= pivot:
                raise InputError(f"A dolly-zoom of {travel:g} m passes the subject, {pivot:.2f} m away. Shorten it.")
            return translation(travel * progress * _FORWARD), 1 - travel * progress / pivot
        return np.eye(4), 1


def cameras_for(moves: Sequence[Move], frames: int, K: np.ndarray, pivot: float, up: np.ndarray) -> Cameras:
    """All the moves at once, easing in and out. Each acts in the frame that those before it leave."""
    intrinsics, poses = np.tile(K, (frames, 1, 1)), np.tile(np.eye(4), (frames, 1, 1))
    for frame, time in enumerate(np.linspace(0, 1, frames)):
        for move in moves:
            pose, zoom = move.at(time * time * (3 - 2 * time), pivot, up)
            poses[frame] = poses[frame] @ pose
            intrinsics[frame, :2, :2] *= zoom
    return Cameras(intrinsics, np.linalg.inv(poses))
