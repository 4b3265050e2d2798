"""Tracks, boxes and given frames as the paper's model takes them, in training and in the engine alike."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from shotwright_stage.conform import FRAME_STEP, Size
from shotwright_stage.tracks import Kind, Tracks

from ..wan.latents import IMAGE_MASK_CHANNELS

DCT_TERMS = 10
TRACKS_SHOWN = 100

_FARTHEST = 3  # in half pictures from the middle. A point that passes the camera goes off to infinity.


def choose_tracks(tracks: Tracks, most: int) -> np.ndarray:
    """The numbers of some that start in view: the drags and pins, and then each other kind in turn, at random."""
    usable = np.random.default_rng(0).permutation(np.flatnonzero(tracks.visible[0]))
    kinds, turns = tracks.kinds[usable], np.zeros(len(usable), int)
    for kind in (Kind.CAMERA, Kind.CLIP, Kind.OBJECT):
        turns[kinds == kind] = 1 + np.arange((kinds == kind).sum())
    return np.sort(usable[np.argsort(turns, kind="stable")[:most]])


def track_coefficients(positions: np.ndarray, size: Size, terms: int = DCT_TERMS) -> Tensor:
    """From `Tracks.positions`, [F,N,2] in pixels, to [N,terms,2], with the picture spanning -1..1.

    Term 0 is the start, and term k the amplitude of cos(pi k (f + 1/2) / F), so that none depends on the clip's length.
    """
    paths, frames = np.clip(positions / np.array(size) * 2 - 1, -_FARTHEST, _FARTHEST), len(positions)
    waves = np.cos(np.pi * np.outer(range(terms), np.arange(frames) + 0.5) / frames)
    waves[frames:] = 0  # They would only repeat the lower ones.
    coefficients = np.einsum("kf,fnc->nkc", waves, paths) * 2 / frames
    coefficients[:, 0] = paths[0]
    return torch.tensor(coefficients, dtype=torch.float32)


def batch_tracks(samples: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Each sample's coefficients, padded to [B,N,terms,2], and [B,N] that is true for the real ones."""
    tracks = pad_sequence(list(samples), batch_first=True)
    return tracks, torch.arange(tracks.shape[1]) < torch.tensor([len(each) for each in samples])[:, None]


def box_video(tracks: Tracks, size: Size) -> Tensor:
    """[3,F,H,W] in -1..1, for the VAE."""
    return torch.tensor(np.array(list(tracks.box_maps(size)))).permute(3, 0, 1, 2) / 127.5 - 1


def given_condition(latents: Tensor, given: int) -> Tensor:
    """[B,20,F,H,W], from the VAE's latents of a clip that is grey (0) after its first `given` frames, 4n + 1."""
    mask = torch.zeros_like(latents[:, :IMAGE_MASK_CHANNELS])
    mask[:, :, : given // FRAME_STEP + 1] = 1
    return torch.cat([mask, latents], 1)
