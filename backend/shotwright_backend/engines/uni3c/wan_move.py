"""Wan-Move (arXiv 2512.08765) follows point tracks. It has no layers for them: they edit the first frame's latent."""

import numpy as np
from torch import Tensor

from shotwright_stage.conform import FRAME_STEP, Size
from shotwright_stage.tracks import Tracks

from .controller import IMAGE_MASK_CHANNELS


def carry_along(image_condition: Tensor, tracks: Tracks, size: Size) -> Tensor:
    """In each later latent frame, a visible point's cell gets the feature of the cell that the point started in.

    The authors settle a collision at random, and read a point that starts hidden from the last cell. Here the track of
    the higher kind wins, and such a point is left out.
    """
    frames, rows, columns = image_condition.shape[2:]
    sampled = np.minimum(np.arange(frames) * FRAME_STEP, len(tracks.positions) - 1)
    order = np.argsort(tracks.kinds, kind="stable")[::-1]
    places = np.floor(tracks.positions[sampled][:, order].astype(float) * (columns, rows) / size)
    shown = tracks.visible[sampled][:, order] & ((places >= 0) & (places < (columns, rows))).all(axis=2)
    time, track = np.nonzero(shown & shown[0])
    time, track = time[time > 0], track[time > 0]
    starts, cells = ((places[when, track] @ (1, columns)).astype(int) for when in (0, time))
    targets, winners = np.unique(time * rows * columns + cells, return_index=True)
    edited = image_condition.clone()
    features = edited.view(len(edited), -1, frames * rows * columns)[:, IMAGE_MASK_CHANNELS:]
    features[:, :, targets.tolist()] = features[:, :, starts[winners].tolist()]
    return edited
