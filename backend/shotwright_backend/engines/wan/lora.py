"""LoRAs, merged into the backbone's weights. Unlike diffusers' loader, this drops no tensor."""

import re
from collections import defaultdict

import torch
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from safetensors.torch import load_file
from torch import Tensor, nn

from shotwright_protocol.tasks import Lora

from ...checkpoints import check_tensors, loading
from ...hub import locate
from ...models import DRAFT_LORA

_KEY = re.compile(
    r"(?:model\.)?(?:diffusion_model\.|transformer\.|base_model\.model\.|(?P<flat>lora_unet_+))?(?P<layer>.+?)\."
    r"(?P<role>lora_down|lora_up|lora_A|lora_B|alpha|diff_b|diff_m|diff)(?:\.default)?(?P<end>\.weight|\.bias)?"
)
_ROLES = {"lora_A": "lora_down", "lora_B": "lora_up", "diff_b": "diff", "diff_m": "diff"}
_LARGEST = 1e6


class LoraFile:
    """In Wan's own names, ComfyUI's, kohya's or diffusers'."""

    def __init__(self, lora: Lora, backbone: nn.Module) -> None:
        path, self._strength = locate(DRAFT_LORA.replaced_by(lora.name)), lora.strength
        self._parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        shapes = {name: parameter.shape for name, parameter in backbone.named_parameters()}
        with loading(path):
            stored, unknown = load_file(path), []
            is_original = any(re.search(r"self_attn|cross_attn|ffn[._]\d", key) for key in stored)
            for key, tensor in stored.items():
                if (target := _target(key, is_original)) and target[0] in shapes:
                    self._parts[target[0]][target[1]] = tensor
                else:
                    unknown.append(key)
            halves = [name for name, parts in self._parts.items() if ("lora_up" in parts) != ("lora_down" in parts)]
            check_tensors(path, halves, (), unknown)
            check_tensors(path, (), [name for name in self._parts if not self._fits(name, shapes[name])], ())
            if not stored:
                raise ValueError("it holds no tensors.")
            for key, tensor in stored.items():  # One such number would turn every frame to NaN.
                if tensor.is_complex() or not tensor.float().abs().max() < _LARGEST:
                    raise ValueError(f"its {key} must hold finite numbers only.")

    def merge_into(self, name: str, parameter: Tensor) -> None:
        if parts := {role: each.to(parameter.device).float() for role, each in self._parts.get(name, {}).items()}:
            merged = parameter.to(torch.float32, copy=True)
            if "diff" in parts:
                merged.add_(parts["diff"].view_as(merged), alpha=self._strength)
            if "lora_up" in parts:
                up, down = parts["lora_up"].flatten(1), parts["lora_down"].flatten(1)
                scale = float(parts.get("alpha", len(down))) / len(down)
                merged.view(len(up), -1).addmm_(up, down, alpha=self._strength * scale)
            parameter.data = merged.to(parameter.dtype)

    def _fits(self, name: str, shape: torch.Size) -> bool:
        parts = self._parts[name]
        if "diff" in parts and parts["diff"].numel() != shape.numel():
            return False
        if not all(map(torch.numel, parts.values())) or ("alpha" in parts and parts["alpha"].numel() != 1):
            return False
        if "lora_up" not in parts:
            return True
        up, down = parts["lora_up"].flatten(1), parts["lora_down"].flatten(1)
        return (*up.shape, down.shape[1]) == (shape[0], len(down), shape[1:].numel())


def _target(key: str, is_original: bool) -> tuple[str, str] | None:
    """The parameter that a tensor changes, and its part in that."""
    if not (match := _KEY.fullmatch(key)):
        return None
    layer, role = match["layer"], match["role"]
    if match["flat"]:  # kohya's has underscores for dots.
        layer = re.sub(r"_(?=\d)|(?<=\d)_|(?<=attn)_|(?<=head)_|(?<=emb)_", ".", layer)
    if role == "diff_b" or match["end"] == ".bias":
        name, role = f"{layer}.bias", "diff"
    elif role == "diff_m":
        name = f"{layer}.modulation"
    else:
        name = layer if layer.endswith(("modulation", "scale_shift_table")) else f"{layer}.weight"
    (name,) = convert_wan_transformer_to_diffusers({name: None}) if is_original else (name,)
    return name, _ROLES.get(role, role)
