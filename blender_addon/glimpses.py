"""The frames of a take that is still being generated."""

import numpy as np

from shotwright_protocol.arrays import from_jpeg
from shotwright_protocol.progress import Picture


class Glimpses:
    def __init__(self, scene_id: int, times: np.ndarray) -> None:
        self.scene_id, self._times = scene_id, times
        self._jpegs: dict[int, bytes] = {}
        self._shown: tuple[bytes, np.ndarray] | None = None

    def add(self, pictures: tuple[Picture, ...]) -> None:
        self._jpegs |= {picture.frame: picture.jpeg for picture in pictures if 0 <= picture.frame < len(self._times)}

    def nearest(self, scene_frame: float) -> np.ndarray | None:
        """Only the one on show is decoded."""
        if not self._jpegs:
            return None
        jpeg = self._jpegs[min(self._jpegs, key=lambda frame: abs(self._times[frame] - scene_frame))]
        if not (self._shown and self._shown[0] is jpeg):
            self._shown = jpeg, from_jpeg(jpeg)
        return self._shown[1]
