import numpy as np

from ..motions.motion import smooth

_SMOOTHING_SECONDS = 0.5


def follow_offsets(centres: np.ndarray, fps: float) -> np.ndarray:
    """[F,3]: how far to carry a camera so that it keeps up with a character, without each step's sway."""
    path = smooth(centres.astype(np.float64), _SMOOTHING_SECONDS * fps)
    return path - path[0]
