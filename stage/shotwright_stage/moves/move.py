"""What can be asked for, and how it is written on the command line."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ..errors import InputError
from .uni3c import PARAMETERS, PRESETS

Measure = Literal["metres", "degrees", "factor"]


class Kind(NamedTuple):
    directions: tuple[str, ...]
    measure: Measure | None
    default: float  # Metres are given as a share of the subject's distance.
    description: str


KINDS = {
    "truck": Kind(("left", "right"), "metres", 0.15, "Slide sideways"),
    "pedestal": Kind(("up", "down"), "metres", 0.15, "Rise or sink"),
    "dolly": Kind(("in", "out"), "metres", 0.15, "Move along the view"),
    "pan": Kind(("left", "right"), "degrees", 12, "Turn on the spot"),
    "tilt": Kind(("up", "down"), "degrees", 12, "Look up or down"),
    "roll": Kind(("left", "right"), "degrees", 12, "Lean about the view"),
    "zoom": Kind(("in", "out"), "factor", 1.4, "Change the focal length"),
    "orbit": Kind(("left", "right", "up", "down"), "degrees", 12, "Go round the subject"),
    "circle": Kind(("clockwise", "anticlockwise"), "metres", 0.05, "Loop across the view, watching the subject"),
    "dolly-zoom": Kind(("in", "out"), "metres", 0.15, "Dolly, and zoom so that the subject keeps its size"),
    "handheld": Kind((), "degrees", 0.5, "Shake a little, as a held camera does"),
    "static": Kind((), None, 0, "Hold still, and carry on from there afterwards"),
    "uni3c": Kind((), "factor", 1, "Uni3C's seven parameters, or one of its presets"),
}
EASINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "in-out": lambda time: time * time * (3 - 2 * time),
    "linear": lambda time: time,
    "in": lambda time: time * time,
    "out": lambda time: time * (2 - time),
}
_NAMES = {
    **{f"{kind}-{direction}": (kind, direction) for kind in KINDS for direction in KINDS[kind].directions},
    **{kind: (kind, "") for kind in KINDS if not KINDS[kind].directions},
    **{preset: ("uni3c", preset) for preset in PRESETS},
    "dolly-zoom": ("dolly-zoom", "in"),
}


@dataclass(frozen=True)
class Move:
    kind: str
    direction: str = ""  # or, for Uni3C, a preset
    amount: float | None = None
    frames: tuple[float, float] | None = None  # by default the whole shot
    easing: str | None = None  # by default in-out, but linear for Uni3C's
    radius: float | None = None  # of an orbit; by default the subject's distance
    parameters: Mapping[str, float] = field(default_factory=dict)  # Uni3C's

    def __post_init__(self) -> None:
        amount = 1 if self.amount is None else self.amount
        for holds, rule in (
            (self.kind != "zoom" or amount > 0, "A zoom's amount must be above 0."),
            (self.frames is None or self.frames[0] < self.frames[1], "A move's frames must start before they end."),
            (self.easing is None or self.easing in EASINGS, f"Choose an easing from {', '.join(EASINGS)}."),
            (self.radius is None or (self.radius > 0 and self.kind == "orbit"), "Only an orbit has a radius, above 0."),
            (not self.parameters or self.kind == "uni3c", f"Only uni3c takes {', '.join(self.parameters)}."),
        ):
            if not holds:
                raise InputError(rule)

    @classmethod
    def parse(cls, text: str) -> "Move":
        """NAME[:AMOUNT][,OPTION=VALUE]..."""
        head, *options = (part.strip() for part in text.lower().split(","))
        name, colon, amount = (part.strip() for part in head.partition(":"))
        if name not in _NAMES:
            raise InputError(f"There is no move called '{name}'. Choose from {', '.join(_NAMES)}.")

        def number(written: str) -> float:
            try:
                value = float(written)
            except ValueError:
                value = math.nan
            if not abs(value) < 1e6:
                raise InputError(f"In '{text}', '{written}' must be a number such as 1.5.")
            return value

        given: dict[str, Any] = {"amount": number(amount) if colon else None, "parameters": {}}
        for key, _, value in (map(str.strip, option.partition("=")) for option in options):
            if key == "frames":
                given[key] = tuple(map(number, value.partition("-")[::2]))
            elif key == "ease":
                given["easing"] = value
            elif key == "radius":
                given[key] = number(value)
            elif key in PARAMETERS:
                given["parameters"][key] = number(value)
            else:
                known = ", ".join(("frames", "ease", "radius", *PARAMETERS))
                raise InputError(f"In '{text}', '{key}' is not one of {known}. Decimals need a point, not a comma.")
        return cls(*_NAMES[name], **given)
