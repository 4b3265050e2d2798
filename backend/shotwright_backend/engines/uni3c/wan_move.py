"""Wan-Move (arXiv 2512.08765) follows point tracks. It has no layers for them: they edit the first frame's latent."""

import numpy as np
from torch import Tensor

from shotwright_stage.conform import Size
from shotwright_stage.tracks import Tracks

from ..wan.latents import IMAGE_MASK_CHANNELS


def carry_along(image_condition: Tensor, tracks: Tracks, size: Size) -> Tensor:
    """In each later latent frame, a visible point's cell gets the feature of the cell that the point started in.

    The authors settle a collision at random, and read a point that starts hidden from the last cell. Here the track of
    the higher kind wins, and such a point is left out.
    """
    frames, rows, columns = image_condition.shape[2:]
    order = np.argsort(tracks.kinds, kind="stable")[::-1]
    places, shown = (each[:, order] for each in tracks.cells(size, frames, Size(columns, rows)))
    time, track = np.nonzero(shown & shown[0])
    time, track = time[time > 0], track[time > 0]
    starts, cells = places[0, track], places[time, track]
    targets, winners = np.unique(time * rows * columns + cells, return_index=True)
    edited = image_condition.clone()
    features = edited.view(len(edited), -1, frames * rows * columns)[:, IMAGE_MASK_CHANNELS:]
    features[:, :, targets.tolist()] = features[:, :, starts[winners].tolist()]
    return edited
