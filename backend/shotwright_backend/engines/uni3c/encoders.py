"""Wan's text encoder, image encoder and VAE."""

import html
from collections.abc import Callable
from pathlib import Path

import ftfy
import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch import Tensor
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPVisionModel, UMT5EncoderModel

from ...checkpoints import Unavailable, load_strictly, loading, locate
from ...models import WAN
from . import original_layout
from .controller import IMAGE_MASK_CHANNELS

TEXT_TOKENS = 512


def clean_prompt(prompt: str) -> str:
    return " ".join(html.unescape(html.unescape(ftfy.fix_text(prompt))).split())


def _image_processor(folder: Path, side: int) -> Callable[[np.ndarray], Tensor]:
    """RealisDance is published without one, and Uni3C gives it Wan's."""
    try:
        folder = folder if (folder / "image_processor").is_dir() else locate(WAN.name, ["image_processor/*"])
        with loading(folder / "image_processor"):
            processor = CLIPImageProcessorPil.from_pretrained(folder / "image_processor")
    except Unavailable:  # Then as in RealisDance's own code, which stretches the photo.
        processor = CLIPImageProcessorPil(size={"height": side, "width": side}, do_center_crop=False)
    return lambda image: processor(image, return_tensors="pt", input_data_format="channels_last").pixel_values


class Encoders:
    def __init__(self, folder: Path, dtype: torch.dtype, device: torch.device, takes_image: bool) -> None:
        self._device, is_original = device, original_layout.is_original(folder)
        tokenizer = folder / (original_layout.TOKENIZER if is_original else "tokenizer")
        with loading(tokenizer):
            self._tokenizer = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
        if is_original:
            self._text = original_layout.load_text_encoder(folder, dtype).to(device)
            self._vae = original_layout.load_vae(folder).to(device)
            self._clip = original_layout.load_image_encoder(folder).to(device)
            self._pixels = original_layout.image_processor(self._clip.config.image_size)
        else:
            self._text = load_strictly(UMT5EncoderModel, folder / "text_encoder", dtype).to(device)
            self._vae = load_strictly(AutoencoderKLWan, folder / "vae", torch.float32).to(device)
        if takes_image and not is_original:
            self._clip = load_strictly(CLIPVisionModel, folder / "image_encoder", torch.float32, ("visual_projection",))
            self._pixels = _image_processor(folder, self._clip.to(device).config.image_size)
        self._mean, self._deviation = (
            torch.tensor(values, device=device).view(1, -1, 1, 1, 1)
            for values in (self._vae.config.latents_mean, self._vae.config.latents_std)
        )

    def text(self, prompt: str) -> Tensor:
        """[1,512,D], zero past the end token."""
        tokens = self._tokenizer(clean_prompt(prompt), truncation=True, max_length=TEXT_TOKENS, return_tensors="pt")
        embeds = self._text(tokens.input_ids.to(self._device)).last_hidden_state
        return torch.nn.functional.pad(embeds, (0, 0, 0, TEXT_TOKENS - embeds.shape[1]))

    def image(self, image: np.ndarray) -> Tensor:
        """[1,257,D]."""
        return self._clip(self._pixels(image).to(self._device), output_hidden_states=True).hidden_states[-2]

    def video(self, video: Tensor) -> Tensor:
        """[B,3,4n+1,H,W] in -1..1 to normalised latents, [B,16,n+1,H/8,W/8]."""
        return (self._vae.encode(video).latent_dist.mode() - self._mean) / self._deviation

    def first_frame(self, photo: Tensor, frames: int, given: bool) -> Tensor:
        """[B,20,n+1,H/8,W/8]: a mask that says whether the first frame is given, and that frame followed by grey."""
        latents = self.video(torch.nn.functional.pad(photo * given, (0, 0, 0, 0, 0, frames - 1)))
        mask = torch.zeros_like(latents[:, :IMAGE_MASK_CHANNELS])
        mask[:, :, 0] = given
        return torch.cat([mask, latents], 1)

    def decode(self, latents: Tensor) -> Tensor:
        """[F,H,W,3] in 0..1."""
        video = self._vae.decode(latents * self._deviation + self._mean).sample
        return video[0].permute(1, 2, 3, 0).mul_(0.5).add_(0.5)
