"""Less of the same move, over the same time."""

import itertools

import numpy as np

from .. import rotations
from ..cameras import Cameras


def shortened(cameras: Cameras, share: float) -> Cameras:
    """Each step is scaled in the camera's own axes, so an orbit stays an orbit about the same point."""
    steps = cameras.w2c[:-1] @ np.linalg.inv(cameras.w2c[1:])
    turns = rotations.to_axis_angle(rotations.to_quaternions(steps[:, :3, :3]))

    def turned(part: float) -> np.ndarray:
        return rotations.to_matrices(rotations.from_axis_angle(part * turns))

    # A step's chord points half of its turn to the side, and so swings back as the turn gets smaller.
    steps[:, :3, 3] = share * rotations.turn(turned((share - 1) / 2), steps[:, :3, 3])
    steps[:, :3, :3] = turned(share)
    poses = np.array(list(itertools.accumulate(steps, np.matmul, initial=np.linalg.inv(cameras.w2c[0]))))
    return Cameras(cameras.K[0] + share * (cameras.K - cameras.K[0]), np.linalg.inv(poses))
