"""Wan's text encoder, image encoder and VAE."""

import html
from pathlib import Path

import ftfy
import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch import Tensor
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPVisionModel, UMT5EncoderModel

from ...checkpoints import Unavailable, load_strictly, loading, locate
from ...models import WAN
from .controller import IMAGE_MASK_CHANNELS

TEXT_TOKENS = 512


def clean_prompt(prompt: str) -> str:
    return " ".join(html.unescape(html.unescape(ftfy.fix_text(prompt))).split())


def _image_processor(folder: Path, side: int) -> CLIPImageProcessorPil:
    """RealisDance is published without one, and Uni3C gives it Wan's."""
    if not (folder / "image_processor").is_dir():
        try:
            folder = locate(WAN.name, ["image_processor/*"])
        except Unavailable:  # Then as in RealisDance's own code, which stretches the photo.
            return CLIPImageProcessorPil(size={"height": side, "width": side}, do_center_crop=False)
    with loading(folder / "image_processor"):
        return CLIPImageProcessorPil.from_pretrained(folder / "image_processor")


class Encoders:
    def __init__(self, folder: Path, dtype: torch.dtype, device: torch.device, takes_image: bool) -> None:
        self._device = device
        with loading(folder / "tokenizer"):
            self._tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer", trust_remote_code=False)
        self._text = load_strictly(UMT5EncoderModel, folder / "text_encoder", dtype).to(device)
        if takes_image:
            self._clip = load_strictly(CLIPVisionModel, folder / "image_encoder", torch.float32, ("visual_projection",))
            self._image_processor = _image_processor(folder, self._clip.to(device).config.image_size)
        self._vae = load_strictly(AutoencoderKLWan, folder / "vae", torch.float32).to(device)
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
        pixels = self._image_processor(image, return_tensors="pt", input_data_format="channels_last").pixel_values
        return self._clip(pixels.to(self._device), output_hidden_states=True).hidden_states[-2]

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
