import math
from dataclasses import dataclass

import numpy as np

from .cameras import rotation, translation


@dataclass(frozen=True)
class Level:
    """How the photo's camera stood over the floor. Tilt is positive looking up; roll turns the camera clockwise."""

    tilt: float
    roll: float
    height: float

    @classmethod
    def from_up(cls, up: np.ndarray, height: float) -> "Level":
        return cls(math.asin(np.clip(up[2], -1, 1)), math.atan2(-up[0], -up[1]), height)

    @property
    def up(self) -> np.ndarray:
        """In the camera's frame."""
        return self.c2w()[2, :3]

    def c2w(self) -> np.ndarray:
        """The camera's pose in a world with Z up and the floor at z = 0; it stands over the origin and faces +Y."""
        stand = translation((0, 0, self.height))
        return stand @ rotation((1, 0, 0), self.tilt - math.pi / 2) @ rotation((0, 0, 1), self.roll)
