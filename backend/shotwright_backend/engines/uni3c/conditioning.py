"""A window's conditions, through the encoders."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from shotwright_stage.conditions import Conditions

from ..wan.denoiser import CameraControl, Controls, Denoiser
from ..wan.encoded import Encoded
from ..wan.encoders import Encoders
from ..wan.glimpses import RoughDecoder
from ..wan.inputs import Inputs
from .wan_move import carry_along


def encode_window(
    window: Conditions,
    tail: np.ndarray | None,
    encoders: Encoders,
    denoiser: Denoiser,
    follows_tracks: bool,
    report: Callable[[str], None],
) -> Encoded:
    """The photo comes first, because the frames may still be on their way. Those are then encoded as they come."""
    inputs, people, vae = Inputs(window, denoiser.device, tail), bool(window.figures), encoders.vae
    # RealisDance takes the photo as a reference in every window. Wan takes each window's first frame.
    image = inputs.image if people else inputs.opening
    report("Encoding the photo")
    still = inputs.still(image)
    latent = vae.encode([still])
    photos = [(encoders.image(image), latent if people else None)] * 2
    if people and not denoiser.controller:  # On its own, RealisDance is guided away from a grey photo too.
        photos[1] = encoders.image(np.full_like(image, 128)), vae.encode([torch.zeros_like(still)])
    first_frame = latent.new_empty(1, 0, inputs.frame_count // 4 + 1, *latent.shape[3:])
    if denoiser.backbone.config.image_dim:
        first_frame = encoders.first_frame(still, inputs.frame_count, given=not people)
    if follows_tracks and window.tracks:
        # For both guidance passes. The authors' code names an unedited copy, but edits that too, in place.
        first_frame = carry_along(first_frame, window.tracks, window.size)

    hints = pose = None
    if denoiser.controller:
        holes: list[Tensor] = []

        def renders() -> Iterator[Tensor]:
            for render, hole_mask in inputs.render_and_holes():
                report("Encoding the point render")
                holes.append(hole_mask)
                yield render

        hints = denoiser.hints(first_frame, CameraControl(vae.encode(renders()), torch.cat(holes, 2), inputs.rays()))
    if people:
        report("Encoding the people")
        pose = vae.encode(map(torch.cat, inputs.body_and_hands())).flatten(0, 1)[None]
    return Encoded(Controls(first_frame, hints, pose), photos, RoughDecoder(still, latent))
