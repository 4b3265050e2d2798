"""An untrained image-to-video backbone of Wan's classes, small enough to train on a CPU."""

from pathlib import Path

import torch
from diffusers import UniPCMultistepScheduler, WanTransformer3DModel
from transformers import (
    ByT5Tokenizer,
    CLIPImageProcessorPil,
    CLIPVisionConfig,
    CLIPVisionModel,
    UMT5Config,
    UMT5EncoderModel,
)

from shotwright_stage.atomic import appearing_whole

from ..engines.wan.stand_in_vae import StandInVae

_ENCODED = 16  # the width of both encoders, which stay random
_IMAGE_SIDE = 16
_HEAD = 32


def write_small_backbone(folder: Path, seed: int, heads: int = 4, blocks: int = 4) -> None:
    torch.manual_seed(seed)
    width, tokenizer = heads * _HEAD, ByT5Tokenizer(extra_ids=0)
    transformer = WanTransformer3DModel(
        num_attention_heads=heads,
        attention_head_dim=_HEAD,
        in_channels=36,
        text_dim=_ENCODED,
        freq_dim=64,
        ffn_dim=2 * width,
        num_layers=blocks,
        image_dim=_ENCODED,
        added_kv_proj_dim=width,
    )
    torch.nn.init.zeros_(transformer.proj_out.weight)
    text = UMT5Config(vocab_size=len(tokenizer), d_model=_ENCODED, d_kv=8, d_ff=_ENCODED, num_layers=1, num_heads=2)
    image = CLIPVisionConfig(
        hidden_size=_ENCODED,
        intermediate_size=_ENCODED,
        num_hidden_layers=1,
        num_attention_heads=2,
        image_size=_IMAGE_SIDE,
        patch_size=_IMAGE_SIDE,
    )
    parts = {
        "transformer": transformer,
        "tokenizer": tokenizer,
        "text_encoder": UMT5EncoderModel(text),
        "image_encoder": CLIPVisionModel(image),
        "image_processor": CLIPImageProcessorPil(
            size={"height": _IMAGE_SIDE, "width": _IMAGE_SIDE}, do_center_crop=False
        ),
        "scheduler": UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0),
    }
    with appearing_whole(folder) as draft:
        for name, part in parts.items():
            part.save_pretrained(draft / name)
        StandInVae.save(draft / "vae")
