"""Wan's own checkpoint layout, in which Wan-Move is published, as diffusers' and transformers' networks.

Only the backbone has a configuration there, so the other sizes are read off the tensors.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers, convert_wan_vae_to_diffusers
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import CLIPVisionConfig, CLIPVisionModel, UMT5Config, UMT5EncoderModel
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from ...checkpoints import fill_strictly, loading
from ...models import WAN_IMAGE_ENCODER, WAN_TEXT_ENCODER, WAN_VAE

SCHEDULE = {"prediction_type": "flow_prediction", "use_flow_sigmas": True, "flow_shift": 3.0}  # as for 480p

_CLIP_HEADS = 16
_TEXT_NAMES = {
    r"^token_embedding": "shared",
    r"^norm": "encoder.final_layer_norm",
    r"^blocks": "encoder.block",
    r"\.norm1": ".layer.0.layer_norm",
    r"\.attn": ".layer.0.SelfAttention",
    r"\.pos_embedding\.embedding": ".layer.0.SelfAttention.relative_attention_bias",
    r"\.norm2": ".layer.1.layer_norm",
    r"\.ffn\.gate\.0": ".layer.1.DenseReluDense.wi_0",
    r"\.ffn\.fc1": ".layer.1.DenseReluDense.wi_1",
    r"\.ffn\.fc2": ".layer.1.DenseReluDense.wo",
}
_IMAGE_NAMES = {
    r"^visual\.cls_embedding": "embeddings.class_embedding",
    r"^visual\.pos_embedding": "embeddings.position_embedding.weight",
    r"^visual\.patch_embedding": "embeddings.patch_embedding",
    r"^visual\.pre_norm": "pre_layrnorm",
    r"^visual\.post_norm": "post_layernorm",
    r"^visual\.transformer": "encoder.layers",
    r"\.norm": ".layer_norm",
    r"\.attn\.proj": ".self_attn.out_proj",
    r"\.mlp\.0": ".mlp.fc1",
    r"\.mlp\.2": ".mlp.fc2",
}


def is_original(folder: Path) -> bool:
    return (folder / "config.json").is_file() and not (folder / "transformer").is_dir()


def load_transformer(folder: Path, dtype: torch.dtype) -> WanTransformer3DModel:
    with loading(folder / "config.json"):
        tensors: dict[str, Tensor] = {}
        for shard in sorted(folder.glob("diffusion_pytorch_model*.safetensors")):
            tensors |= converted(load_file(shard), dtype)
        if not tensors:
            raise ValueError("there is no diffusion_pytorch_model*.safetensors beside it.")
        model = empty_transformer(folder, tensors)
    return fill_strictly(model, tensors, folder)


def converted(stored: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """A backbone's tensors under diffusers' names, in the types that it would load them in."""
    in_float32 = set(WanTransformer3DModel._keep_in_fp32_modules)
    return {
        name: tensor.to(torch.float32 if in_float32 & set(name.split(".")) else dtype)
        for name, tensor in convert_wan_transformer_to_diffusers(stored).items()
    }


def empty_transformer(folder: Path, tensors: dict[str, Tensor], model_class: Any = WanTransformer3DModel) -> Any:
    stored = json.loads((folder / "config.json").read_bytes())
    with init_empty_weights():
        return model_class(
            num_attention_heads=stored["num_heads"],
            attention_head_dim=stored["dim"] // stored["num_heads"],
            in_channels=stored["in_dim"],
            text_dim=tensors["condition_embedder.text_embedder.linear_1.weight"].shape[1],
            image_dim=len(tensors["condition_embedder.image_embedder.norm1.weight"]),
            added_kv_proj_dim=stored["dim"],
            **{name: stored[name] for name in ("freq_dim", "ffn_dim", "num_layers", "eps")},
        )


def load_text_encoder(folder: Path, dtype: torch.dtype) -> UMT5EncoderModel:
    with loading(folder / WAN_TEXT_ENCODER):
        stored = read_tensors(folder / WAN_TEXT_ENCODER)
        (words, width), (buckets, heads) = (
            stored[f"{name}.weight"].shape for name in ("token_embedding", "blocks.0.pos_embedding.embedding")
        )
        config = UMT5Config(
            vocab_size=words,
            d_model=width,
            d_kv=len(stored["blocks.0.attn.q.weight"]) // heads,
            d_ff=len(stored["blocks.0.ffn.fc1.weight"]),
            num_layers=sum(name.endswith(".norm1.weight") for name in stored),
            num_heads=heads,
            relative_attention_num_buckets=buckets,
        )
        tensors = _renamed(stored, _TEXT_NAMES, dtype)
        tensors["encoder.embed_tokens.weight"] = tensors["shared.weight"]
    return fill_strictly(_empty(UMT5EncoderModel, config), tensors, folder / WAN_TEXT_ENCODER)


def load_image_encoder(folder: Path) -> CLIPVisionModel:
    with loading(folder / WAN_IMAGE_ENCODER):
        stored = {
            name: each for name, each in read_tensors(folder / WAN_IMAGE_ENCODER).items() if name.startswith("visual.")
        }
        del stored["visual.head"]
        (_, tokens, width), patch = (
            stored["visual.pos_embedding"].shape,
            stored["visual.patch_embedding.weight"].shape[2],
        )
        config = CLIPVisionConfig(
            hidden_size=width,
            intermediate_size=len(stored["visual.transformer.0.mlp.0.weight"]),
            num_hidden_layers=sum(name.endswith(".norm1.weight") for name in stored),
            num_attention_heads=_CLIP_HEADS,
            image_size=round((tokens - 1) ** 0.5) * patch,
            patch_size=patch,
            hidden_act="gelu",
        )
        for name in ("visual.cls_embedding", "visual.pos_embedding"):
            stored[name] = stored[name].squeeze()
        for name in [name for name in stored if ".to_qkv." in name]:
            for letter, part in zip("qkv", stored.pop(name).chunk(3), strict=True):
                stored[name.replace("attn.to_qkv", f"self_attn.{letter}_proj")] = part
    model = _empty(CLIPVisionModel, config)
    return fill_strictly(model, _renamed(stored, _IMAGE_NAMES, torch.float32), folder / WAN_IMAGE_ENCODER)


def image_processor(side: int) -> Callable[[np.ndarray], Tensor]:
    """Wan's own code does not antialias as it shrinks the photo, and Wan-Move was trained on that."""
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))
    return lambda image: (
        (interpolate(torch.tensor(image).permute(2, 0, 1)[None] / 255, (side, side), mode="bicubic") - mean) / deviation
    )


def load_vae(folder: Path) -> AutoencoderKLWan:
    with loading(folder / WAN_VAE):
        tensors = convert_wan_vae_to_diffusers(read_tensors(folder / WAN_VAE))
        model = _empty(AutoencoderKLWan, len(tensors["encoder.conv_in.weight"]))
    return fill_strictly(model, tensors, folder / WAN_VAE).float()


def read_tensors(path: Path) -> dict[str, Tensor]:
    return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def _empty(model_class: Any, configuration: Any) -> Any:
    with init_empty_weights():
        return model_class(configuration)


def _renamed(tensors: dict[str, Tensor], names: dict[str, str], dtype: torch.dtype) -> dict[str, Tensor]:
    def renamed(name: str) -> str:
        for old, new in names.items():
            name = re.sub(old, new, name)
        return name

    return {renamed(name): tensor.to(dtype) for name, tensor in tensors.items()}
