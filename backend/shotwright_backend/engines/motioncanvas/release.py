"""The first author's release, on Wan2.1-Fun-1.3B-InP. Its tracks and boxes go in otherwise than the paper's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from torch import Tensor, nn
from torch.nn import functional

from shotwright_stage.conform import Size
from shotwright_stage.tracks import Tracks

from ..wan.denoiser import Controls
from ..wan.latents import LATENT_CHANNELS, to_patches
from .signals import choose_tracks

SHIFT = 5

_MOST_TRACKS = 144
_COLOURS = np.vstack([191 * np.eye(3), 64 * np.eye(3)]).astype(np.uint8)


class ReleasedTransformer(WanTransformer3DModel):
    """Holds the weights, which `Denoiser` runs. Tracks and boxes both go through Wan's own patch embedding."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.box_mixer = nn.Conv3d(LATENT_CHANNELS, LATENT_CHANNELS, 1)

    def box_maps(self, tracks: Tracks, size: Size) -> Iterator[np.ndarray]:
        """As in its training: colours add up, the last row and column stay black, and no boxes at all is grey."""
        for boxes in tracks.box_pixels(Size(size.width - 1, size.height - 1)):
            picture = np.zeros((size.height, size.width, 3), np.uint8)
            for number, (left, top, right, bottom) in enumerate(boxes):
                picture[top:bottom, left:right] += _COLOURS[number % len(_COLOURS)]
            yield picture if len(boxes) else picture + np.float32(127.5)

    def controls(self, image_condition: Tensor, box_latents: Tensor, tracks: Tracks, size: Size) -> Controls:
        """The boxes are added to the noisy latents at every step. The embedding is linear, so their share is constant.

        The author's sampler adds them to the noise instead. The steps are the same, but it then decodes them too.
        """
        kernel, bias = self.patch_embedding.weight, self.patch_embedding.bias
        boxes = to_patches(self.box_mixer(box_latents.to(kernel.dtype)).contiguous())
        marks = track_map(tracks, size, box_latents.shape[2:]).to(image_condition)
        second_video = to_patches(torch.cat([marks, image_condition], 1)).to(kernel.dtype)
        return Controls(
            image_condition,
            box_tokens=functional.linear(boxes, kernel[:, :LATENT_CHANNELS].flatten(1)),
            track_tokens=functional.linear(second_video, kernel.flatten(1), bias),
            track_anchors=torch.arange(second_video.shape[1], device=kernel.device),
        )


def track_map(tracks: Tracks, size: Size, shape: tuple[int, ...]) -> Tensor:
    """Latents of that [F,H,W], in which each visible point adds the sines and cosines of its number to its cell."""
    (frames, rows, columns), chosen = shape, choose_tracks(tracks, _MOST_TRACKS)
    cells, shown = (each[:, chosen] for each in tracks.cells(size, frames, Size(columns, rows)))
    angles = np.outer(np.arange(len(chosen)) + 1, 1e-4 ** np.linspace(0, 1, LATENT_CHANNELS // 2, endpoint=False))
    marks, (time, track) = np.zeros((frames, rows * columns, LATENT_CHANNELS), np.float32), np.nonzero(shown)
    np.add.at(marks, (time, cells[time, track]), np.hstack([np.sin(angles), np.cos(angles)])[track])
    return torch.tensor(marks).movedim(2, 0).reshape(1, LATENT_CHANNELS, *shape)
