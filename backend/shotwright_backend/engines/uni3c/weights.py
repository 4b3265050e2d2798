"""The published backbone and controller, checked against each other."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import UniPCMultistepScheduler, WanTransformer3DModel

from shotwright_stage.errors import InputError

from ...checkpoints import fill_strictly, load_strictly, loading, locate
from ...models import CONTROLLER, REALISDANCE, WAN
from . import original_layout
from .controller import ControllerConfig, PCDController
from .denoiser import Denoiser
from .realisdance import RealisDanceTransformer


def locate_backbone(name: str) -> Path:
    return locate(name, ["*.json", "*.safetensors", "tokenizer/*", *original_layout.FILES])


def load_schedule(backbone: Path) -> dict[str, Any]:
    if original_layout.is_original(backbone):
        return original_layout.SCHEDULE
    with loading(backbone / "scheduler"):
        return UniPCMultistepScheduler.load_config(backbone / "scheduler")


def load_controller(name: str) -> PCDController:
    folder = locate(name, ["config.json", "controlnet.pth"])
    with loading(folder / "config.json"):
        stored = json.loads((folder / "config.json").read_bytes())
        sizes = stored["controlnet_cfg"]
        config = ControllerConfig(*(sizes[field.name] for field in dataclasses.fields(ControllerConfig)))
        if config.add_channels != 7 or sizes.get("interp"):
            raise InputError(f"{name} is not a controller for one photo, a hole mask and rays. Use {CONTROLLER.name}.")
        with init_empty_weights():
            controller = PCDController(config)
    path = folder / "controlnet.pth"
    with loading(path):
        return fill_strictly(controller, torch.load(path, map_location="cpu", weights_only=True), path).float()


def load_denoiser(
    backbone: Path, controller: PCDController | None, dtype: torch.dtype, device: torch.device, people: bool = False
) -> Denoiser:
    is_original = original_layout.is_original(backbone)
    folder = backbone if is_original else backbone / "transformer"
    with loading(folder / "config.json"):
        stored = json.loads((folder / "config.json").read_bytes())
    if people != ("RealisDance" in stored.get("_class_name", "") or "add_cond_in_dim" in stored):
        raise InputError(
            f"The shot has people, whom {backbone} cannot follow. Use {REALISDANCE.name}."
            if people
            else f"{backbone} animates people, and the shot has none. Add a motion, or use {WAN.name}."
        )
    if is_original:
        transformer = original_layout.load_transformer(folder, dtype)
    else:
        model_class = RealisDanceTransformer if people else WanTransformer3DModel
        transformer = load_strictly(model_class, folder, dtype, ("norm_added_q",))
    config = transformer.config
    if (config.in_channels, bool(config.image_dim)) not in ((36, True), (16, False)):
        raise InputError(f"{backbone} is not a Wan2.1 image-to-video or text-to-video model. Use {WAN.name}.")
    if controller:
        steering, width = controller.config, config.num_attention_heads * config.attention_head_dim
        if {steering.conv_out_dim, steering.time_embed_dim} != {width} or steering.num_layers > config.num_layers:
            raise InputError(
                f"The controller steers {steering.num_layers} blocks of width {steering.conv_out_dim}, but {backbone} "
                f"has {config.num_layers} of width {width}. Use models that belong together."
            )
        controller = controller.set_precision(dtype).to(device)
    return Denoiser(transformer.to(device), controller)
