"""Uni3C's own camera moves. Unlike the authors', ours reach their targets, and the swings neither lag nor jump."""

from collections.abc import Mapping

import numpy as np

from ..cameras import first_model_camera
from ..errors import InputError
from ..rotations import about

# Each one's value at the start. Angles are degrees about the subject, and offsets are shares of its distance.
PARAMETERS = {
    "d_r": 1.0,
    "d_theta": 0.0,
    "d_phi": 0.0,
    "x_offset": 0.0,
    "y_offset": 0.0,
    "z_offset": 0.0,
    "focal_length": 1.0,
}
# The values that follow the start, at even intervals.
PRESETS: dict[str, dict[str, tuple[float, ...]]] = {
    "free1": {"d_r": (1.6,), "d_theta": (-15,), "d_phi": (45,)},
    "free2": {"d_phi": (-60,), "x_offset": (-0.05,)},
    "free3": {"d_r": (1.7,), "x_offset": (-0.25,)},
    "free4": {"d_r": (0.75,), "d_theta": (-15,), "d_phi": (-60,)},
    "free5": {"d_r": (1.6,), "d_theta": (-15,), "d_phi": (-120,)},
    "swing1": {
        "d_r": (1.2,),
        "d_theta": (-10.6, -18.2, -15.1, -5.9, 0.7, 3.1, 2.8, 0),
        "d_phi": (-4.4, -19, -29, -27.5, -17.3, -5.7, 0),
    },
    "swing2": {
        "d_r": (0.888, 0.826, 1),
        "d_theta": (-5.6, -13.5, -10.3, -1.9, 2.9, 3.9, 3.4, 0),
        "d_phi": (3.7, 19.3, 29.2, 27.4, 18.1, 7.1, 0),
    },
    "orbit": {"d_phi": (-360,)},
}


def uni3c_steps(
    preset: str, targets: Mapping[str, float], amount: float, progress: np.ndarray, distance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Poses in the frame of the camera that the move starts from, and factors on its focal length."""
    waypoints = PRESETS.get(preset, {}) | {name: (target,) for name, target in targets.items()}

    def along(name: str) -> np.ndarray:
        values = np.array([PARAMETERS[name], *waypoints.get(name, ())]) - PARAMETERS[name]
        curve = np.polyfit(np.linspace(0, 1, len(values)), values, len(values) - 1)
        return PARAMETERS[name] + amount * progress * np.polyval(curve[:-1], progress)

    farther, zooms = along("d_r"), along("focal_length")
    if min(farther.min(), zooms.min()) <= 0:
        raise InputError("d_r and focal_length are factors, and must stay above 0.")
    first, poses = first_model_camera(distance), np.tile(np.eye(4), (len(progress), 1, 1))
    poses[:, :3, :3] = about(1, np.radians(along("d_phi"))) @ about(0, np.radians(along("d_theta")))
    poses = poses @ np.linalg.inv(first)
    poses[:, :3, 3] += distance * np.column_stack([along(f"{axis}_offset") for axis in "xyz"])
    poses[:, :3, 3] *= farther[:, None]
    return first @ poses, zooms
