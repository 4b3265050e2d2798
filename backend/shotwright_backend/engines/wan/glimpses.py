"""Rough pictures of latents, for watching a shot form."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, pad


class RoughDecoder:
    """A linear map from a latent cell to its colour, fitted to the shot's own first frame."""

    def __init__(self, picture: Tensor, latent: Tensor) -> None:
        cells, colours = _cells(latent).flatten(0, 2), avg_pool3d(picture, (1, 8, 8))[0].flatten(1).T
        damping = 1e-3 * len(cells) * torch.eye(cells.shape[1], device=cells.device)  # A photo may have few colours.
        self._to_colour = torch.linalg.solve((cells.T @ cells + damping).cpu(), (cells.T @ colours).cpu()).to(cells)

    def __call__(self, latents: Tensor) -> np.ndarray:
        """[n+1,H/8,W/8,3] uint8."""
        return to_bytes(_cells(latents) @ self._to_colour * 0.5 + 0.5)


def to_bytes(pictures: Tensor) -> np.ndarray:
    return pictures.nan_to_num().clamp(0, 1).mul(255).round().byte().cpu().numpy()


def _cells(latents: Tensor) -> Tensor:
    return pad(latents[0].movedim(0, -1), (0, 1), value=1)
