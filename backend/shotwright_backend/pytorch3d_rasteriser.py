"""The point render through PyTorch3D, as the paper's authors make it. Optional; ours draws the same picture."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from pytorch3d.renderer import AlphaCompositor, PointsRasterizationSettings, PointsRasterizer, PointsRenderer
from pytorch3d.structures import Pointclouds
from pytorch3d.utils import cameras_from_opencv_projection

if TYPE_CHECKING:
    from shotwright_stage.cloud import Cloud


def rasterise(cloud: "Cloud", K: np.ndarray, w2c: np.ndarray, size: "tuple[int, int]") -> "tuple[np.ndarray, ...]":
    """The render and the hole mask. This file runs on Python 3.9 too, the only one with a conda-forge build."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    width, height = size

    def batch(values: "np.ndarray | list[int]") -> torch.Tensor:
        return torch.tensor(np.asarray(values), dtype=torch.float32, device=device)[None]

    camera = cameras_from_opencv_projection(batch(w2c[:3, :3]), batch(w2c[:3, 3]), batch(K), batch([height, width]))
    settings = PointsRasterizationSettings((height, width), radius=0.008, points_per_pixel=8)
    renderer = PointsRenderer(PointsRasterizer(camera.to(device), settings), AlphaCompositor())
    # The fourth feature composites to the coverage.
    features = np.column_stack([cloud.colours - np.float32(cloud.hole_level), np.ones(len(cloud.colours))])
    picture = renderer(Pointclouds(batch(cloud.points), features=batch(features)))[0].cpu().numpy()
    return (picture[..., :3] + cloud.hole_level).astype(np.uint8), (picture[..., 3] == 0) * np.uint8(255)
