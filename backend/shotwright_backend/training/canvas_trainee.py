"""The MotionCanvas model (sections 3.3 and 3.4 of its paper)."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shotwright_stage.errors import InputError
from shotwright_stage.tracks import Kind, Tracks

from ..engines.motioncanvas.model import MotionCanvasTransformer
from ..engines.motioncanvas.signals import batch_tracks, box_video, given_condition, track_coefficients
from ..engines.wan.encoders import Encoders
from .adapters import add_adapters, merged
from .clip_file import Clip
from .latents import Part, Sample, encode_video, to_pixels
from .trainee import Trainee, stacked

_ANYWHERE, _MOVING_ONLY = 0.8, 0.1  # where a sample's tracks come from. The rest have the background's only.
_NO_BOXES = 0.5  # With boxes in nearly every sample, a model never needs the tracks, and does not learn to read them.
_CONTINUED = 0.5  # The auto-regressive model also opens a shot, from one frame.


class CanvasTrainee(Trainee):
    def __init__(self, model: MotionCanvasTransformer, source: Path, rank: int | None = None) -> None:
        """With a `rank` the backbone is frozen: the controls' embeddings learn, and adapters of that rank."""
        super().__init__(model.requires_grad_(rank is None), source)
        model.box_embedding.requires_grad_(True)
        model.track_embedding.requires_grad_(True)
        if rank:
            add_adapters(model.blocks, rank)
        self._rank, self._context = rank, model.config.context_frames

    def parts(self) -> dict[str, Part]:
        parts = super().parts() | {f"motion-{self.backbone.config.dct_terms}": self._encode_motion}
        return parts | ({f"after-{self._context}": self._encode_context} if self._context > 1 else {})

    def settings(self) -> dict[str, Any]:
        own = {"freeze": self._rank, "context": self._context, "tracks": self.backbone.config.max_tracks}
        return {"model": "motioncanvas", **own}

    def get_ready(self, sample: Sample, recomputes: bool) -> None:
        super().get_ready(sample, recomputes)
        if recomputes:
            self.backbone.enable_gradient_checkpointing()

    def batch(self, samples: Sequence[Sample], randoms: Sequence[np.random.Generator], device: torch.device) -> Sample:
        drawn = list(map(self._drawn, samples, randoms))
        # There is always one token, if only of padding: every device must have a gradient for the tracks' embedding.
        blank = torch.zeros(1, self.backbone.config.dct_terms, 2)
        tracks, real = (each[1:] for each in batch_tracks([blank, *(sample["tracks"] for sample in drawn)]))
        motion = {"tracks": tracks.to(device), "real": real.to(device), "boxes": stacked(drawn, "boxes", device)}
        return super().batch(drawn, randoms, device) | motion

    def forward(self, latents: Tensor, timestep: Tensor, batch: Sample) -> Tensor:
        signals = batch["text"], batch.get("image"), batch["tracks"], batch["real"], batch["boxes"]
        return self.backbone(torch.cat([latents, batch["given"]], 1), timestep, *signals)

    def export(self, gather: Callable[[nn.Module], dict[str, Tensor]], folder: Path | None) -> None:
        super().export(lambda module: merged(gather(module)), folder)

    def _drawn(self, sample: Sample, random: np.random.Generator) -> Sample:
        moving, (place, boxes, opening) = sample["moving"].numpy(), random.random(3)
        pool = np.flatnonzero((place < _ANYWHERE) | (moving == (place < _ANYWHERE + _MOVING_ONLY)))
        chosen = random.permutation(pool)[: random.integers(self.backbone.config.max_tracks + 1)]
        drawn = {"tracks": sample["tracks"][chosen], "boxes": sample["no_boxes" if boxes < _NO_BOXES else "boxes"]}
        if self._context > 1 and opening < _CONTINUED:
            drawn["given"] = sample["continued"]
        return sample | drawn

    def _encode_motion(self, clip: Clip, encoders: Encoders) -> Sample:
        if not (tracks := clip.conditions.tracks):
            raise InputError("It has no tracks to train MotionCanvas on. Make the clips with `shotwright prepare`.")
        size, in_view = clip.conditions.size, tracks.visible[0]
        boxes = box_video(tracks, size)
        return {
            "tracks": track_coefficients(tracks.positions[:, in_view], size, self.backbone.config.dct_terms),
            "moving": torch.tensor(_are_on_objects(tracks)[in_view]),
            "boxes": encode_video(boxes, encoders),
            "no_boxes": encode_video(torch.full_like(boxes, -1), encoders),
        }

    def _encode_context(self, clip: Clip, encoders: Encoders) -> Sample:
        video = to_pixels(clip.video)
        video[:, self._context :] = 0
        return {"continued": given_condition(encode_video(video, encoders)[None], self._context)[0]}


def _are_on_objects(tracks: Tracks) -> np.ndarray:
    """Optical flow does not say whose a track is, so there it is an object's if it starts in a box."""
    starts, boxes = tracks.positions[0, :, None], tracks.boxes[0]
    in_a_box = ((starts >= boxes[:, :2]) & (starts < boxes[:, 2:4])).all(axis=2).any(axis=1)
    return np.where(tracks.kinds == Kind.CLIP, in_a_box, tracks.kinds != Kind.CAMERA)
