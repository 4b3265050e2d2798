"""Conditions as the tensors that the networks take."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from shotwright_stage.colour import as_bytes
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import FRAME_STEP, model_frame_count
from shotwright_stage.photo_set import resize_photo

from .latents import to_chunks
from .rays import pluecker_rays


def tail_chunks(tail: np.ndarray, device: torch.device) -> tuple[Tensor, ...]:
    """Generated frames, [4n+1,H,W,3] in 0..1, as the VAE takes them."""
    return to_chunks(torch.tensor(tail, device=device).permute(3, 0, 1, 2) * 2 - 1)


class Inputs:
    """Sides are floored to multiples of 16, and the last frame is held until there are 4n + 1. Pictures are -1..1."""

    def __init__(self, conditions: Conditions, device: torch.device, tail: np.ndarray | None = None) -> None:
        """`tail` is the end of the window before, in 0..1. Its first frame opens this one, in place of the photo."""
        self._conditions, self._device, self._size = conditions, device, conditions.size.floored()
        self._shape = self._size.height, self._size.width
        self.frame_count = model_frame_count(len(conditions.cameras))
        self.image = resize_photo(conditions.image, self._size)  # [H,W,3] uint8
        self.opening = self.image if tail is None else as_bytes(tail[0])

    def still(self, picture: np.ndarray) -> Tensor:
        """[1,3,1,H,W]."""
        return self._picture(picture)[:, :, None]

    def video(self, pictures: Iterator[np.ndarray]) -> Iterator[Tensor]:
        """Chunks of [1,3,F,H,W]."""
        return (chunk for (chunk,) in self._chunks((self._picture(each),) for each in pictures))

    def render_and_holes(self) -> Iterator[tuple[Tensor, ...]]:
        """Chunks of [1,3,F,H,W], and of [1,1,F,H,W] with 1 in holes."""
        frames = self._conditions.frames()
        first_holes = next(frames).hole_mask * (self.opening is self.image)  # A generated frame has none.
        opened = itertools.chain([(self.opening, first_holes)], frames)
        return self._chunks((self._picture(render), self._mask(holes)) for render, holes in opened)

    def body_and_hands(self) -> Iterator[tuple[Tensor, ...]]:
        assert self._conditions.figures
        return self._chunks(
            (self._picture(each.body), self._picture(each.hands)) for each in self._conditions.figures()
        )

    def rays(self) -> Tensor:
        """[1,6,F,H,W]."""
        cameras = self._conditions.cameras.resized(self._conditions.size, self._size)
        return pluecker_rays(
            cameras.take(np.minimum(np.arange(self.frame_count), len(cameras) - 1)), self._size, self._device
        )

    def _chunks(self, frames: Iterator[tuple[Tensor, ...]]) -> Iterator[tuple[Tensor, ...]]:
        """As the VAE takes them: the first frame, and then four at a time."""
        for length in [1] + [FRAME_STEP] * (self.frame_count // FRAME_STEP):
            chunk = list(itertools.islice(frames, length))
            chunk += chunk[-1:] * (length - len(chunk))
            yield tuple(torch.stack(planes, dim=2) for planes in zip(*chunk, strict=True))

    def _picture(self, picture: np.ndarray) -> Tensor:
        pixels = torch.tensor(picture, device=self._device).permute(2, 0, 1)[None] / 255 * 2 - 1
        return (
            pixels
            if pixels.shape[2:] == self._shape
            else interpolate(pixels, self._shape, mode="bicubic").clamp_(-1, 1)
        )

    def _mask(self, mask: np.ndarray) -> Tensor:
        return interpolate(
            torch.tensor(mask > 127, device=self._device)[None, None].float(), self._shape, mode="nearest"
        )
