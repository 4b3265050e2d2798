from dataclasses import dataclass

import numpy as np

from ..conform import Size
from ..masks import resize_mask


@dataclass(frozen=True)
class Crowd:
    """The people in a photo, numbered from 1, largest first."""

    labels: np.ndarray  # [H,W] uint8: each pixel's person, or 0
    keypoints: np.ndarray | None  # [N,17,3]: x, y and confidence. None where no model for them is installed.

    def mask(self, numbers: list[int], size: Size) -> np.ndarray | None:
        """[H,W] uint8, 255 on these people, if any of them is there."""
        chosen = np.isin(self.labels, [number for number in numbers if number])
        return resize_mask(chosen, size) if chosen.any() else None
