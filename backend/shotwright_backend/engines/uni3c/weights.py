"""The published backbone and controller, checked against each other."""

import dataclasses
import json
from pathlib import Path

import torch
from accelerate import init_empty_weights
from diffusers import WanTransformer3DModel

from shotwright_stage.errors import InputError

from ...checkpoints import check_tensors, load_strictly, loading, locate
from ...models import CONTROLLER, REALISDANCE, WAN
from .controller import ControllerConfig, PCDController
from .denoiser import Denoiser
from .realisdance import RealisDanceTransformer


def locate_backbone(name: str) -> Path:
    return locate(name, ["*.json", "*.safetensors", "tokenizer/*"])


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
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        wanted = controller.state_dict()
        misshapen = [key for key in wanted.keys() & tensors.keys() if wanted[key].shape != tensors[key].shape]
        check_tensors(path, wanted.keys() - tensors.keys(), misshapen, tensors.keys() - wanted.keys())
    controller.load_state_dict(tensors, assign=True)
    return controller.float().eval().requires_grad_(False)


def load_denoiser(
    backbone: Path, controller: PCDController | None, dtype: torch.dtype, device: torch.device, people: bool = False
) -> Denoiser:
    folder = backbone / "transformer"
    with loading(folder / "config.json"):
        stored = json.loads((folder / "config.json").read_bytes())
    if people != ("RealisDance" in stored.get("_class_name", "") or "add_cond_in_dim" in stored):
        raise InputError(
            f"The shot has people, whom {backbone} cannot follow. Use {REALISDANCE.name}."
            if people
            else f"{backbone} animates people, and the shot has none. Add a motion, or use {WAN.name}."
        )
    transformer = load_strictly(
        RealisDanceTransformer if people else WanTransformer3DModel, folder, dtype, ("norm_added_q",)
    )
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
