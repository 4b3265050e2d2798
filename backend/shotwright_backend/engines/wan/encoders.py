"""Wan's text encoder, image encoder and VAE."""

import functools
import html
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import accelerate
import ftfy
import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch import Tensor, nn
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPVisionModel, UMT5EncoderModel

from ...checkpoints import load_strictly, loading
from ...hardware import can_compile
from ...hub import Unavailable, locate
from ...models import WAN, WAN_TOKENIZER
from . import memory, original_layout
from .latents import IMAGE_MASK_CHANNELS
from .stand_in_vae import StandInVae
from .vae import Vae

TEXT_TOKENS = 512

_PROMPTS_KEPT = 32
_ROOMY_CARD = 70 * memory.GB  # It holds the encoders, the backbone and a 720p shot.


def clean_prompt(prompt: str) -> str:
    return " ".join(html.unescape(html.unescape(ftfy.fix_text(prompt))).split())


@dataclass
class Networks:
    tokenizer: Any
    text: nn.Module
    vae: AutoencoderKLWan | StandInVae
    clip: nn.Module | None = None
    to_pixels: Callable[[np.ndarray], Tensor] | None = None


class Encoders:
    """Unless the card has room to spare, the text and image encoders stay off it, and pass over it layer by layer."""

    def __init__(self, networks: Networks, dtype: torch.dtype, device: torch.device) -> None:
        self._networks, self.device = networks, device
        stays = memory.free_bytes(device) + torch.cuda.memory_allocated() > _ROOMY_CARD
        for network in filter(None, (networks.text, networks.clip)):
            if stays:
                network.to(device)
            else:
                accelerate.cpu_offload(network, device)
        vae = networks.vae
        self.vae = vae if isinstance(vae, StandInVae) else Vae(vae, dtype, device, can_compile(device.type))
        self.text = functools.lru_cache(_PROMPTS_KEPT)(self._text)

    def _text(self, prompt: str) -> Tensor:
        """[1,512,D], zero past the end token."""
        cleaned = clean_prompt(prompt)
        tokens = self._networks.tokenizer(cleaned, truncation=True, max_length=TEXT_TOKENS, return_tensors="pt")
        embeds = self._networks.text(tokens.input_ids.to(self.device)).last_hidden_state
        return torch.nn.functional.pad(embeds, (0, 0, 0, TEXT_TOKENS - embeds.shape[1]))

    def image(self, image: np.ndarray) -> Tensor | None:
        """[1,257,D], if the backbone takes an image."""
        clip, to_pixels = self._networks.clip, self._networks.to_pixels
        if not (clip and to_pixels):
            return None
        return clip(to_pixels(image).to(self.device), output_hidden_states=True).hidden_states[-2]

    def first_frame(self, photo: Tensor, frames: int, given: bool) -> Tensor:
        """[B,20,n+1,H/8,W/8]: a mask that says whether the first frame is given, and that frame followed by grey."""
        latents = self.vae.encode_before_grey(photo * given, frames)
        mask = torch.zeros_like(latents[:, :IMAGE_MASK_CHANNELS])
        mask[:, :, 0] = given
        return torch.cat([mask, latents], 1)


def load_networks(folder: Path, dtype: torch.dtype, takes_image: bool) -> Networks:
    is_original = original_layout.is_original(folder)
    with loading(path := folder / (WAN_TOKENIZER if is_original else "tokenizer")):
        tokenizer = AutoTokenizer.from_pretrained(path, trust_remote_code=False)
    if is_original:
        text, clip = original_layout.load_text_encoder(folder, dtype), original_layout.load_image_encoder(folder)
        return Networks(
            tokenizer,
            text,
            original_layout.load_vae(folder),
            clip,
            original_layout.image_processor(clip.config.image_size),
        )
    text = load_strictly(UMT5EncoderModel, folder / "text_encoder", dtype)
    path = folder / "vae"
    vae = StandInVae() if StandInVae.is_in(path) else load_strictly(AutoencoderKLWan, path, torch.float32)
    if not takes_image:
        return Networks(tokenizer, text, vae)
    clip = load_strictly(CLIPVisionModel, folder / "image_encoder", torch.float32, ("visual_projection",))
    return Networks(tokenizer, text, vae, clip, _image_processor(folder, clip.config.image_size))


def _image_processor(folder: Path, side: int) -> Callable[[np.ndarray], Tensor]:
    """RealisDance is published without one, and Uni3C gives it Wan's."""
    try:
        folder = folder if (folder / "image_processor").is_dir() else locate(WAN._replace(files=("image_processor/*",)))
        with loading(folder / "image_processor"):
            processor = CLIPImageProcessorPil.from_pretrained(folder / "image_processor")
    except Unavailable:  # Then as in RealisDance's own code, which stretches the photo.
        processor = CLIPImageProcessorPil(size={"height": side, "width": side}, do_center_crop=False)
    return lambda image: processor(image, return_tensors="pt", input_data_format="channels_last").pixel_values
