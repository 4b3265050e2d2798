"""Between sRGB, linear light, and other primaries."""

from collections.abc import Sequence

import numpy as np

# x and y of red, green, blue and white.
REC_709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return _LINEAR[srgb]


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """Bytes, as Blender's Standard view shows it: what is brighter than white is clipped."""
    light = np.nan_to_num(linear.astype(np.float32)).clip(0, 1)
    return as_bytes(np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


def as_bytes(picture: np.ndarray) -> np.ndarray:
    """From bytes, or from floats in 0..1."""
    return picture if picture.dtype == np.uint8 else (picture * 255 + 0.5).astype(np.uint8)


def to_rec_709(linear: np.ndarray, primaries: Sequence[float]) -> np.ndarray:
    return linear @ np.linalg.solve(_to_cones(REC_709), _to_cones(primaries)).T.astype(np.float32)


def _to_cones(primaries: Sequence[float]) -> np.ndarray:
    """White comes out as ones, whichever white it is."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = _BRADFORD @ [x, y, 1 - x - y]
    return cones[:, :3] * np.linalg.solve(cones[:, :3], cones[:, 3]) / cones[:, 3:]
