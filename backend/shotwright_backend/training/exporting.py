"""Trained weights as the folders that the server loads."""

import dataclasses
import json
import shutil
import tempfile
from pathlib import Path

import torch
from diffusers import WanTransformer3DModel
from diffusers.utils import SAFETENSORS_WEIGHTS_NAME
from safetensors.torch import save_file
from torch import Tensor

from shotwright_stage.atomic import appearing_whole, put_in_place

from ..engines.wan.controller import ControllerConfig
from .latents import ENCODER_FOLDERS


def export_controller(config: ControllerConfig, weights: dict[str, Tensor], folder: Path) -> None:
    with appearing_whole(folder / "config.json") as draft:
        draft.write_text(json.dumps({"camera_embedding": True, "controlnet_cfg": dataclasses.asdict(config)}, indent=1))
    with appearing_whole(folder / "controlnet.pth") as draft:
        torch.save(weights, draft)


def export_backbone(model: WanTransformer3DModel, weights: dict[str, Tensor], source: Path, folder: Path) -> None:
    """The encoders and the schedule are those of `source`."""
    for name in (*ENCODER_FOLDERS, "scheduler"):
        if (source / name).is_dir() and not (folder / name).exists():
            with appearing_whole(folder / name) as draft:
                shutil.copytree(source / name, draft, copy_function=_link_or_copy)
                draft.chmod(0o755)  # A download may be read-only, and such a folder cannot be moved.
    (folder / "transformer").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model.save_config(scratch)
        save_file(weights, Path(scratch) / SAFETENSORS_WEIGHTS_NAME, {"format": "pt"})
        for file in Path(scratch).iterdir():
            put_in_place(file, folder / "transformer" / file.name)


def _link_or_copy(source: str, target: str) -> None:
    try:
        Path(target).hardlink_to(Path(source).resolve())
    except OSError:  # They are on two disks.
        shutil.copyfile(source, target)
