"""The shapes of Wan's latents, and the ways between pictures, latents and tokens."""

from collections.abc import Sequence

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor

from shotwright_stage.conform import FRAME_STEP

PATCH = (1, 2, 2)
LATENT_CHANNELS = 16
IMAGE_MASK_CHANNELS = 4


def to_chunks(video: Tensor) -> tuple[Tensor, ...]:
    """[3,F,H,W] in -1..1, as the VAE takes it."""
    return video[None].tensor_split(list(range(1, video.shape[1], FRAME_STEP)), dim=2)


def to_patches(latents: Tensor) -> Tensor:
    """[B,C,F,H,W] as tokens, [B,N,4C], in the order of a patch embedding's kernel."""
    (batch, channels, frames, rows, columns), side = latents.shape, PATCH[1]
    cells = latents.view(batch, channels, frames, rows // side, side, columns // side, side)
    return cells.permute(0, 2, 3, 5, 1, 4, 6).flatten(4).flatten(1, 3)


def from_patches(cells: Tensor, shape: Sequence[int]) -> Tensor:
    """What Wan's last layer gives, [B,N,4C], as latents of that [F,H,W]. Here the channels come last."""
    grid = (side // patch for side, patch in zip(shape, PATCH, strict=True))
    return cells.view(len(cells), *grid, *PATCH, -1).permute(0, 7, 1, 4, 2, 5, 3, 6).reshape(len(cells), -1, *shape)


def last_layer(backbone: WanTransformer3DModel, tokens: Tensor, time: Tensor) -> Tensor:
    """Its norm is in float32, whatever the tokens are."""
    shift, scale = (backbone.scale_shift_table + time[:, None]).chunk(2, dim=1)
    return backbone.proj_out(torch.addcmul(shift, backbone.norm_out(tokens.float()), 1 + scale).type_as(tokens))
