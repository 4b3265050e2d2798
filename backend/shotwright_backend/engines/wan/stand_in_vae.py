"""A fixed, linear stand-in for Wan's VAE, for small backbones that are trained from scratch.

Its latents have Wan's shape. They hold the last frame of each chunk in colour and the middle one in grey, both at a
quarter of the picture's sides. It has no weights, and keeps only large, smooth features.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from shotwright_stage.conform import FRAME_STEP

from ...checkpoints import loading

_CONFIG = {"_class_name": "StandInVae"}
_CELL = 4  # pixels
_GAIN = 2.0  # It brings the latents of ordinary pictures near to unit variance.
_COLOUR_CHANNELS = 12


class StandInVae:
    """It takes and gives chunks as `Vae` does."""

    @staticmethod
    def is_in(folder: Path) -> bool:
        with loading(folder / "config.json"):
            return json.loads((folder / "config.json").read_bytes()) == _CONFIG

    @staticmethod
    def save(folder: Path) -> None:
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(_CONFIG))

    def encode(self, chunks: Iterable[Tensor]) -> Tensor:
        latents, before = [], None
        for chunk in chunks:
            last, middle = (functional.avg_pool2d(chunk[:, :, at], _CELL) for at in (-1, (chunk.shape[2] - 1) // 2))
            missed = middle - last.lerp(last if before is None else before, 0.5)  # by a cross-fade
            latents.append(functional.pixel_unshuffle(torch.cat([last, missed.mean(1, keepdim=True)], 1), 2))
            before = last
        return torch.stack(latents, 2) * _GAIN

    def encode_before_grey(self, first: Tensor, frames: int) -> Tensor:
        return self.encode([first, *[torch.zeros_like(first).expand(-1, -1, FRAME_STEP, -1, -1)] * (frames // 4)])

    def decode(self, latents: Tensor) -> Iterator[Tensor]:
        before = None
        for latent in (latents.float() / _GAIN).unbind(2):
            last, missed = (functional.pixel_shuffle(part, 2) for part in latent.split(_COLOUR_CHANNELS, dim=1))
            frames = [last]
            if before is not None:
                shares = [at / FRAME_STEP for at in range(1, FRAME_STEP + 1)]
                frames = [before.lerp(last, share) + 4 * share * (1 - share) * missed for share in shares]
            enlarged = [functional.interpolate(frame, scale_factor=_CELL, mode="bicubic") for frame in frames]
            yield torch.stack(enlarged, 2).clamp_(-1, 1)
            before = last
