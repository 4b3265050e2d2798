"""Pluecker rays, with the conventions that the published weights were trained on."""

import numpy as np
import torch

from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import Size
from shotwright_stage.depth import lower_median


def normalised_poses(w2c: np.ndarray) -> np.ndarray:
    """Camera-to-world poses whose positions are centred, and scaled so that the first is 2 from the origin."""
    # Not the pose relative to the first camera: the weights expect the product in this order.
    poses = np.linalg.inv(w2c) @ w2c[0]
    positions = poses[:, :3, 3]
    distances = np.linalg.norm(positions - lower_median(positions), axis=1)
    positions -= positions[distances <= 10 * np.quantile(distances, 0.97)].mean(axis=0)
    # An orbit's positions are all zero. In a large set, the rounding of float32 cameras must not be blown up.
    rounding = max(1e-5, 1e-6 * float(np.linalg.norm(w2c[0, :3, 3])))
    first = float(np.linalg.norm(positions[0]))
    positions *= 2 / first if first > rounding else 2
    return poses


def pluecker_rays(cameras: Cameras, size: Size, device: torch.device) -> torch.Tensor:
    """[1,6,F,H,W] float32: each pixel's unit direction, then its moment."""
    poses = normalised_poses(cameras.w2c)
    to_world = torch.tensor(poses[:, :3, :3] @ np.linalg.inv(cameras.K), dtype=torch.float32, device=device)
    origins = torch.tensor(poses[:, :3, 3], dtype=torch.float32, device=device)
    x = torch.arange(size.width, device=device) - 0.5  # Minus, as in training.
    y = torch.arange(size.height, device=device)[:, None] + 0.5
    rays = torch.empty(1, 6, len(cameras), size.height, size.width, device=device)
    for frame, (matrix, origin) in enumerate(zip(to_world[..., None, None], origins[..., None, None], strict=True)):
        directions = matrix[:, 0] * x + matrix[:, 1] * y + matrix[:, 2]
        directions *= directions.square().sum(0).rsqrt()
        rays[0, :3, frame] = directions
        rays[0, 3:, frame] = torch.linalg.cross(origin, directions, dim=0)
    return rays
