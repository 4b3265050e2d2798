"""PCDController on a frozen backbone (Uni3C, sections 4.1 and 5.1)."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from torch import Tensor, nn

from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError

from ..engines.wan.attention import Positions
from ..engines.wan.controller import ControllerConfig, PCDController, image_mask_of
from ..engines.wan.encoders import Encoders
from ..engines.wan.inputs import Inputs
from ..engines.wan.latents import LATENT_CHANNELS, to_patches
from ..engines.wan.rays import pluecker_rays
from .clip_file import Clip
from .exporting import export_controller
from .latents import Part, Sample
from .trainee import Trainee, stacked

Signals = Literal["both", "cloud", "rays"]

_NO_CAMERA = 0.05  # of the samples
_WIDEST = 1024


def new_controller(backbone: WanTransformer3DModel) -> PCDController:
    """It steers the first half of the blocks, and at first changes nothing. For Wan 14B it has the published sizes."""
    width = backbone.patch_embedding.out_channels
    dim = min(width, _WIDEST)
    heads, middle = max(dim // 64, 2), max(dim // 32, 1) * 8
    controller = PCDController(
        ControllerConfig(width, width, dim, 4 * dim, heads, -(-len(backbone.blocks) // 2), 7, middle)
    )
    for closed in (controller.controlnet.proj_out, controller.controlnet_mask_embedding.mask_zero_proj):
        for parameter in closed.parameters():
            nn.init.zeros_(parameter)
    return controller


class ControllerTrainee(Trainee):
    def __init__(
        self, backbone: WanTransformer3DModel, source: Path, controller: PCDController, signals: Signals = "both"
    ) -> None:
        super().__init__(backbone.requires_grad_(False), source)
        if not controller.fits(backbone.patch_embedding.out_channels, len(backbone.blocks)):
            raise InputError("The controller was made for a backbone of another size. Leave out --controller.")
        self.controller, self._signals = controller.requires_grad_(True), signals
        # Weights of zero that see only zeros stay zero. So the server, which gives every signal, need not be told.
        of_holes_and_rays = controller.controlnet_mask_embedding.mask_proj.get_parameter("0.weight").data
        if signals == "cloud":
            of_holes_and_rays[:, 1:] = 0
        elif signals == "rays":
            of_holes_and_rays[:, :1] = controller.controlnet_patch_embedding.weight.data[:, -LATENT_CHANNELS:] = 0

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"camera": _encode_camera}

    def settings(self) -> dict[str, Any]:
        return {"model": "controller", "signals": self._signals}

    def blocks(self) -> list[nn.Module]:
        return [*super().blocks(), *self.controller.controlnet.controlnet_blocks]

    def batch(self, samples: Sequence[Sample], randoms: Sequence[np.random.Generator], device: torch.device) -> Sample:
        batch = super().batch(samples, randoms, device)
        kept = torch.tensor([random.random() >= _NO_CAMERA for random in randoms], device=device).view(-1, 1, 1, 1, 1)
        for name in ("render", "holes"):
            batch[name] = stacked(samples, name, device) * (kept & (self._signals != "rays"))
        size = Size(*reversed(batch["holes"].shape[3:]))
        rays = [pluecker_rays(Cameras(each["K"].numpy(), each["w2c"].numpy()), size, device) for each in samples]
        return batch | {"rays": torch.cat(rays).mul_(kept & (self._signals != "cloud"))}

    def export(self, gather: Callable[[nn.Module], dict[str, Tensor]], folder: Path | None) -> None:
        weights = gather(self.controller)
        if folder:
            export_controller(self.controller.config, weights, folder)

    def _steering(self, latents: Tensor, time: Tensor, batch: Sample) -> Callable[[int, Tensor], Tensor]:
        controller = self.controller
        hints = controller.prepare(image_mask_of(batch["given"]), batch["render"], batch["holes"], batch["rays"])
        blocks = map(self._recomputed, controller.controlnet.controlnet_blocks)
        states = controller(blocks, to_patches(latents), time, hints, Positions.of(controller.rope(latents)))
        return lambda at, tokens: tokens + controller.residual(at, states[at]) if at < len(states) else tokens


def _encode_camera(clip: Clip, encoders: Encoders) -> Sample:
    """The rays are 50 times the size of the latents, so the cameras are kept instead."""
    conditions = clip.conditions
    if conditions.tracks and conditions.tracks.are_from_clip:
        raise InputError("Plain clips have no cameras to train a controller on. Prepare posed or synthetic ones.")
    renders, holes = zip(*Inputs(conditions, encoders.device).render_and_holes(), strict=True)
    cameras = conditions.cameras.resized(conditions.size, conditions.size.floored())
    return {
        "render": encoders.vae.encode(renders)[0],
        "holes": torch.cat(holes, 2)[0].bool(),
        "K": torch.tensor(cameras.K),
        "w2c": torch.tensor(cameras.w2c),
    }
