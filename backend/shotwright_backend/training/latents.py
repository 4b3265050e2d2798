"""Clips through a backbone's encoders, kept on disk beside them so that each is encoded once."""

import gc
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from shotwright_stage.errors import InputError, reading

from ..engines.wan import original_layout
from ..engines.wan.encoders import Encoders
from ..engines.wan.latents import to_chunks
from ..models import WAN_IMAGE_ENCODER, WAN_TEXT_ENCODER, WAN_VAE
from .clip_file import Clip, read_clip

Sample = dict[str, Tensor]
Part = Callable[[Clip, Encoders], Sample]

ENCODER_FOLDERS = "tokenizer", "text_encoder", "image_encoder", "image_processor", "vae"
_SAMPLED_BYTES = 1 << 20


def encode_video(video: Tensor, encoders: Encoders) -> Tensor:
    return encoders.vae.encode(to_chunks(video.to(encoders.device)))[0]


def to_pixels(video: np.ndarray) -> Tensor:
    return torch.tensor(video).permute(3, 0, 1, 2) / 255 * 2 - 1


class LatentCache:
    """`parts` encode what a trainee needs. Each has its own files, so that trainees can share some."""

    def __init__(self, clips: list[Path], backbone: Path, dtype: torch.dtype, parts: Mapping[str, Part]) -> None:
        self.clips, self._parts = clips, parts
        self._folder = clips[0].parent / "latents" / _digest([str(dtype).encode(), *_encoder_marks(backbone)])
        self._names = [_digest([clip.name.encode(), *_clip_marks(clip)]) for clip in clips]

    def fill(self, numbers: Iterable[int], load_encoders: Callable[[], Encoders], say: Callable[[str], None]) -> None:
        missing = {
            number: [part for part in self._parts if not self._path(number, part).exists()] for number in numbers
        }
        if any(missing.values()):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._encode({number: parts for number, parts in missing.items() if parts}, load_encoders(), say)
            gc.collect()  # The encoders' room is needed.

    @torch.no_grad()
    def _encode(self, wanted: dict[int, list[str]], encoders: Encoders, say: Callable[[str], None]) -> None:
        say(f"Encoding {len(wanted)} clip(s) into {self._folder}")
        for number, parts in wanted.items():
            clip = read_clip(self.clips[number])
            for part in parts:
                try:
                    tensors, path = self._parts[part](clip, encoders), self._path(number, part)
                except InputError as error:
                    raise InputError(f"{self.clips[number]}: {error}") from error
                draft = path.with_suffix(f".{os.getpid()}")
                save_file({name: tensor.contiguous().cpu().clone() for name, tensor in tensors.items()}, draft)
                draft.replace(path)

    def __getitem__(self, number: int) -> Sample:
        sample: Sample = {}
        for part in self._parts:
            with reading(path := self._path(number, part), "cached latents, which may be deleted"):
                sample |= load_file(path)
        return sample

    def _path(self, number: int, part: str) -> Path:
        return self._folder / f"{self._names[number]}-{part}.safetensors"


def _digest(marks: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(marks)).hexdigest()[:16]


def _clip_marks(clip: Path) -> list[bytes]:
    files = filter(Path.exists, map(clip.with_suffix, (".npz", ".npy", ".txt")))
    return [f"{facts.st_size} {facts.st_mtime_ns}".encode() for facts in map(Path.stat, files)]


def _encoder_marks(backbone: Path) -> Iterable[bytes]:
    """The encoders may be 25 GB, so only the start of each file is read."""
    files = [file for name in ENCODER_FOLDERS for file in sorted(backbone.glob(f"{name}/*"))]
    if original_layout.is_original(backbone):
        files = [backbone / name for name in (WAN_TEXT_ENCODER, WAN_IMAGE_ENCODER, WAN_VAE)]
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            yield file.read(_SAMPLED_BYTES)
