"""The published backbone and controller, checked against each other and put on the device."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import UniPCMultistepScheduler, WanTransformer3DModel

from shotwright_protocol.tasks import Lora
from shotwright_stage.errors import InputError

from ...checkpoints import fill_strictly, load_strictly, loading
from ...hardware import can_compile
from ...hub import locate
from ...models import CONTROLLER, REALISDANCE, WAN
from .. import Models
from ..motioncanvas.weights import load_motioncanvas
from . import memory, original_layout
from .controller import ControllerConfig, PCDController
from .denoiser import Denoiser
from .fp8 import has_fp8, quantise_block
from .lora import LoraFile
from .ranks import Layout
from .realisdance import RealisDanceTransformer
from .shelf import Shelf

_USUAL_TOKENS = 30_240


def precision_of(models: Models, device: torch.device) -> torch.dtype:
    return getattr(torch, models.dtype or ("bfloat16" if device.type == "cuda" else "float32"))


def load_models(models: Models, device: torch.device, layout: Layout) -> Denoiser:
    memory.cap_allocator(device)
    dtype = precision_of(models, device)
    controller = load_controller(models.controller or CONTROLLER.name) if models.camera_control else None
    folder, is_uni3c = locate(models.backbone_model), models.engine == "uni3c"
    backbone = load_backbone(folder, dtype, models.people) if is_uni3c else load_motioncanvas(folder, dtype)
    denoiser = assemble(backbone, controller, device, models.loras, models.fp8, layout)
    if can_compile(device.type):
        denoiser.compile()
    return denoiser


def load_schedule(backbone: Path) -> dict[str, Any]:
    if original_layout.is_original(backbone):
        return original_layout.SCHEDULE
    with loading(backbone / "scheduler"):
        return UniPCMultistepScheduler.load_config(backbone / "scheduler")


def load_controller(name: str) -> PCDController:
    folder = locate(CONTROLLER.replaced_by(name))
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


def load_backbone(backbone: Path, dtype: torch.dtype, people: bool = False) -> WanTransformer3DModel:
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
    if (transformer.config.in_channels, bool(transformer.config.image_dim)) not in ((36, True), (16, False)):
        raise InputError(f"{backbone} is not a Wan2.1 image-to-video or text-to-video model. Use {WAN.name}.")
    return transformer


def assemble(
    backbone: WanTransformer3DModel,
    controller: PCDController | None,
    device: torch.device,
    loras: Sequence[Lora] = (),
    fp8: bool = False,
    layout: Layout = Layout(),  # noqa: B008 (it is frozen)
) -> Denoiser:
    """Each block goes to the device by itself, to be merged and quantised, so the weights are never held twice."""
    dtype, width = backbone.patch_embedding.weight.dtype, backbone.patch_embedding.out_channels
    if controller:
        steering, depth = controller.config, len(backbone.blocks)
        if not controller.fits(width, depth):
            raise InputError(
                f"The controller steers {steering.num_layers} blocks of width {steering.conv_out_dim}, but the "
                f"backbone has {depth} of width {width}. Use models that belong together."
            )
        controller = controller.set_precision(dtype).to(device)
    files = [LoraFile(lora, backbone) for lora in loras]

    def put_on_device(name: str, parameter: torch.Tensor) -> None:
        parameter.data = parameter.data.to(device)
        for file in files:
            file.merge_into(name, parameter)

    backbone.rope.to(device)
    for name, parameter in backbone.named_parameters():
        if not name.startswith("blocks."):
            put_on_device(name, parameter)
    shelf = Shelf(device)
    for at, block in enumerate(backbone.blocks):
        for name, parameter in block.named_parameters(f"blocks.{at}"):
            put_on_device(name, parameter)
        if fp8 and has_fp8(device):
            quantise_block(block)
        shelf.add(
            block, stays=memory.free_bytes(device) > memory.working_bytes(_USUAL_TOKENS, 2, width, dtype.itemsize)
        )
    return Denoiser(backbone, shelf, controller, layout)
