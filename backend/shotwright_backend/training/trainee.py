"""What the trainer trains. This one is a bare backbone; the controls build on it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ..engines.wan.attention import Positions, SelfAttention
from ..engines.wan.encoders import Encoders
from ..engines.wan.inputs import Inputs
from ..engines.wan.latents import from_patches, last_layer, to_patches
from .clip_file import Clip
from .exporting import export_backbone
from .latents import Part, Sample, encode_video, to_pixels
from .short_text import ShortCrossAttention, batch_texts, without_padding

_NO_TEXT = 0.1  # of the samples


class Trainee(nn.Module):
    def __init__(self, backbone: WanTransformer3DModel, source: Path) -> None:
        """`source` is the folder that the backbone came from, which has its encoders."""
        super().__init__()
        self.backbone, self.source, self.recomputes = backbone, source, False

    def parts(self) -> dict[str, Part]:
        return {"clip" if self.backbone.config.image_dim else "clip-with-no-photo": self._encode_clip}

    def settings(self) -> dict[str, Any]:
        """Those that a run must keep when it is resumed."""
        return {"model": "backbone"}

    def blocks(self) -> list[nn.Module]:
        """The units that FSDP gathers one at a time."""
        return list(self.backbone.blocks)

    def get_ready(self, sample: Sample, recomputes: bool) -> None:
        self.recomputes = recomputes
        for block in self.backbone.blocks:
            block.attn1.set_processor(SelfAttention())
            block.attn2.set_processor(ShortCrossAttention(len(sample.get("image", ()))))

    def batch(self, samples: Sequence[Sample], randoms: Sequence[np.random.Generator], device: torch.device) -> Sample:
        """The clean latents and their conditions, some of which are dropped."""
        texts = [
            each["no_text" if random.random() < _NO_TEXT else "text"]
            for each, random in zip(samples, randoms, strict=True)
        ]
        names = [name for name in ("video", "given", "image") if name in samples[0]]
        return {"text": batch_texts(texts).to(device)} | {name: stacked(samples, name, device) for name in names}

    def forward(self, latents: Tensor, timestep: Tensor, batch: Sample) -> Tensor:
        backbone, embedding = self.backbone, self.backbone.patch_embedding
        patches = to_patches(torch.cat([latents, batch["given"]], 1))
        tokens = functional.linear(patches, embedding.weight.flatten(1), embedding.bias)
        time, modulation, context, image = backbone.condition_embedder(timestep, batch["text"], batch.get("image"))
        context = context if image is None else torch.cat([image, context], 1)
        given = context, modulation.unflatten(1, (6, -1)), Positions.of(backbone.rope(latents))
        steer = self._steering(latents, time, batch)
        for at, block in enumerate(backbone.blocks):
            tokens = steer(at, self._recomputed(block)(tokens, *given))
        return from_patches(last_layer(backbone, tokens, time), latents.shape[2:])

    def export(self, gather: Callable[[nn.Module], dict[str, Tensor]], folder: Path | None) -> None:
        """Every process gathers, and the one with a `folder` writes what the server loads."""
        weights = gather(self.backbone)
        if folder:
            export_backbone(self.backbone, weights, self.source, folder)

    def _steering(self, latents: Tensor, time: Tensor, batch: Sample) -> Callable[[int, Tensor], Tensor]:
        """What is done to the tokens after each block."""
        return lambda at, tokens: tokens

    def _recomputed(self, block: nn.Module) -> Any:
        return partial(checkpoint, block, use_reentrant=False) if self.recomputes else block

    def _encode_clip(self, clip: Clip, encoders: Encoders) -> Sample:
        inputs, video = Inputs(clip.conditions, encoders.device), encode_video(to_pixels(clip.video), encoders)
        texts = {"text": clip.prompt, "no_text": ""}
        sample = {"video": video, "given": video[:0]}
        if (image := encoders.image(inputs.image)) is not None:
            given = encoders.first_frame(inputs.still(inputs.image), inputs.frame_count, given=True)
            sample |= {"image": image[0], "given": given[0]}
        return sample | {name: without_padding(encoders.text(text)).float() for name, text in texts.items()}


def stacked(samples: Sequence[Sample], name: str, device: torch.device) -> Tensor:
    return torch.stack([sample[name] for sample in samples]).to(device).float()
