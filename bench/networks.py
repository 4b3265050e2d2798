"""The published networks with random weights, which are as good for timing."""

import copy
import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from transformers import CLIPVisionConfig, CLIPVisionModel, UMT5Config, UMT5EncoderModel

from shotwright_backend.engines.wan.controller import ControllerConfig, PCDController
from shotwright_backend.engines.wan.encoders import Networks
from shotwright_stage.conform import Size

MANIFESTS = Path(__file__).parents[1] / "tests/data/manifests"


class Shape(NamedTuple):
    """The video, and what differs from the published configurations."""

    size: Size
    frames: int
    backbone: dict[str, int]
    controller: dict[str, int]
    vae_width: int
    encoder_layers: tuple[int, int]  # of the text's and the image's


SHAPES = {
    "full": Shape(Size(768, 480), 81, {}, {}, 96, (24, 32)),
    "small": Shape(
        Size(384, 256),
        17,
        {"num_attention_heads": 5, "num_layers": 8, "ffn_dim": 1728, "added_kv_proj_dim": 640},
        {"conv_out_dim": 640, "time_embed_dim": 640, "dim": 128, "ffn_dim": 512, "num_heads": 2, "num_layers": 4},
        12,
        (1, 2),
    ),
}


def backbone(shape: Shape, dtype: torch.dtype) -> WanTransformer3DModel:
    model = _built(WanTransformer3DModel, dtype, **_published("wan_i2v_14b_transformer") | shape.backbone)
    for name, parameter in model.named_parameters():
        if set(name.split(".")) & set(model._keep_in_fp32_modules):
            parameter.data = parameter.data.float()
    model.rope.float()
    return model


def controller(shape: Shape) -> PCDController:
    config = ControllerConfig(**_published("uni3c_controller")["controlnet_cfg"] | shape.controller)
    return _built(PCDController, torch.float32, config)


def encoders(shape: Shape, dtype: torch.dtype) -> Networks:
    def tokenizer(text: str, **unused: Any) -> SimpleNamespace:
        return SimpleNamespace(input_ids=torch.tensor([[*text.encode(), 1]]))

    text = UMT5Config(
        vocab_size=256_384 if shape.encoder_layers[0] > 1 else 256,
        d_model=4096,
        d_ff=10_240,
        num_layers=shape.encoder_layers[0],
        num_heads=64,
    )
    image = CLIPVisionConfig(
        hidden_size=1280,
        intermediate_size=5120,
        num_hidden_layers=shape.encoder_layers[1],
        num_attention_heads=16,
        patch_size=14,
    )
    vae, clip = _built(AutoencoderKLWan, torch.float32, shape.vae_width), _built(CLIPVisionModel, torch.float32, image)
    return Networks(tokenizer, _built(UMT5EncoderModel, dtype, text), vae, clip)


def on_host(networks: Networks) -> Networks:
    """Offloading leaves its hooks in a network, so it gets copies."""
    text, clip = (copy.deepcopy(each.cpu()) for each in (networks.text, networks.clip) if each)
    return dataclasses.replace(networks, text=text, clip=clip)


def _built(model_class: Any, dtype: torch.dtype, *arguments: Any, **options: Any) -> Any:
    torch.set_default_dtype(dtype)  # In float32 the backbone alone would take 66 GB.
    model = model_class(*arguments, **options).eval().requires_grad_(False)
    torch.set_default_dtype(torch.float32)
    return model


def _published(name: str) -> dict[str, Any]:
    return json.loads((MANIFESTS / f"{name}.json").read_bytes())["config"]
