"""Conditions as the tensors that the networks take."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import interpolate

from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import model_frame_count
from shotwright_stage.photo_set import resize_photo

from .rays import pluecker_rays


@dataclass(frozen=True)
class Inputs:
    image: np.ndarray  # [H,W,3] uint8
    render: torch.Tensor  # [1,3,F,H,W], -1..1
    hole_mask: torch.Tensor  # [1,1,F,H,W], 1 in holes
    rays: torch.Tensor  # [1,6,F,H,W]

    @classmethod
    def of(cls, conditions: Conditions, device: torch.device) -> "Inputs":
        """Sides are floored to multiples of 16, and the last frame is held until there are 4n + 1."""
        size, given = conditions.size.floored(), len(conditions.cameras)
        shape, count = (size.height, size.width), model_frame_count(given)
        image = resize_photo(conditions.image, size)
        render = torch.empty(1, 3, count, *shape, device=device)
        hole_mask = torch.empty(1, 1, count, *shape, device=device)
        for at, frame in enumerate(conditions.frames()):
            pixels = _signed(frame.render if at else image, device)
            render[:, :, at] = pixels if pixels.shape[2:] == shape else interpolate(pixels, shape, mode="bicubic")
            holes = torch.tensor(frame.hole_mask > 127, device=device)[None, None].float()
            hole_mask[:, :, at] = interpolate(holes, shape, mode="nearest")
        for video in (render.clamp_(-1, 1), hole_mask):
            video[:, :, given:] = video[:, :, given - 1 : given]
        cameras = conditions.cameras.resized(conditions.size, size).take(np.minimum(np.arange(count), given - 1))
        return cls(image, render, hole_mask, pluecker_rays(cameras, size, device))


def _signed(picture: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.tensor(picture, device=device).permute(2, 0, 1)[None] / 255 * 2 - 1
