"""Either kind of MotionCanvas model, from its folder."""

from pathlib import Path
from typing import Any

import torch

from shotwright_stage.errors import InputError

from ...checkpoints import fill_strictly, load_strictly, loading
from ..wan import original_layout
from ..wan.latents import IMAGE_MASK_CHANNELS, LATENT_CHANNELS
from .model import MotionCanvasTransformer
from .recipe import RELEASED_WEIGHTS, read_recipe
from .release import ReleasedTransformer


def load_motioncanvas(folder: Path, dtype: torch.dtype) -> MotionCanvasTransformer | ReleasedTransformer:
    if read_recipe(folder).is_released:
        model = _load_released(folder, dtype)
    else:
        model = load_strictly(MotionCanvasTransformer, folder / "transformer", dtype)
    if model.config.in_channels != 2 * LATENT_CHANNELS + IMAGE_MASK_CHANNELS:
        raise InputError(f"{folder} takes no first frame. Use a model that was trained from Wan2.1 image-to-video.")
    return model


def _load_released(folder: Path, dtype: torch.dtype) -> ReleasedTransformer:
    """The file holds the whole backbone, so the base model's own is not read."""
    with loading(path := folder / RELEASED_WEIGHTS):
        stored: dict[str, Any] = original_layout.read_tensors(path)
        stored = stored.get("state_dict", stored.get("module", stored))  # as Lightning and DeepSpeed wrap it
        renamed = {
            name.removeprefix("pipe.").removeprefix("dit.").replace("bbox_zeroconv.conv", "box_mixer"): tensor
            for name, tensor in stored.items()
        }
        tensors = original_layout.converted(renamed, dtype)
        model = original_layout.empty_transformer(folder, tensors, ReleasedTransformer)
    return fill_strictly(model, tensors, path)
