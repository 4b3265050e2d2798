"""From the names of a model and some folders to a finished run."""

import datetime
import os
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from accelerate import Accelerator
from torch import distributed

from shotwright_stage.conditions_file import read_cameras
from shotwright_stage.conform import FRAME_STEP, OVERLAP
from shotwright_stage.errors import InputError

from ..checkpoints import loading
from ..engines.motioncanvas.model import MotionCanvasTransformer
from ..engines.motioncanvas.recipe import CLASS_NAME
from ..engines.motioncanvas.signals import TRACKS_SHOWN
from ..engines.motioncanvas.weights import load_motioncanvas
from ..engines.wan import original_layout
from ..engines.wan.weights import load_backbone, load_controller
from ..hub import locate
from ..models import WAN
from ..processes import team_size
from .canvas_trainee import CanvasTrainee
from .clip_file import list_clips
from .controller_trainee import ControllerTrainee, Signals, new_controller
from .recipe import Recipe
from .small_backbone import write_small_backbone
from .trainee import Trainee
from .trainer import STATE, Machinery, Trainer


class Subject(NamedTuple):
    """What is trained, and what it starts from."""

    model: Literal["backbone", "controller", "motioncanvas"]
    backbone: str | None = None
    controller: str | None = None
    signals: Signals = "both"
    freeze: int | None = None  # the rank of the adapters
    context: int = 1
    tracks: int = TRACKS_SHOWN


def train(subject: Subject, data: Path, out: Path, recipe: Recipe, machinery: Machinery, resume: bool = False) -> None:
    clips = list_clips(data)
    if not (subject.backbone or subject.model == "backbone"):
        raise InputError(f"The {subject.model} needs a backbone to build on. Name one with --backbone.")
    if out.is_file() or (out.exists() and any(out.iterdir()) and not (resume and (out / STATE.parent).is_dir())):
        raise InputError(f"{out} is not empty. Name a new folder, or if it holds a run, go on with --resume.")
    _meet()
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision="bf16" if machinery.dtype == torch.bfloat16 else "no",
        log_with="tensorboard",
        project_dir=out / STATE.parent,
    )
    if recipe.batch % accelerator.num_processes:
        raise InputError(f"{accelerator.num_processes} devices cannot share {recipe.batch} clips. Change --batch.")
    if machinery.fsdp and accelerator.num_processes == 1:
        raise InputError("--fsdp shards a model over several devices. Start this with torchrun, or leave it out.")
    accelerator.wait_for_everyone()  # All have seen that `out` is empty.
    source = locate(WAN.replaced_by(subject.backbone)) if subject.backbone else out / STATE.parent / "untrained"
    if accelerator.is_main_process and not source.exists():
        write_small_backbone(source, recipe.seed)
    accelerator.wait_for_everyone()
    torch.manual_seed(recipe.seed)
    trainee = make_trainee(subject, source, clips, machinery.dtype)
    try:
        Trainer(accelerator, trainee, clips, recipe, machinery).run(out)
    finally:
        for tracker in accelerator.trackers:
            tracker.finish()
    accelerator.end_training()


def make_trainee(subject: Subject, source: Path, clips: list[Path], dtype: torch.dtype) -> Trainee:
    if subject.model == "controller":
        backbone = load_backbone(source, dtype)
        controller = load_controller(subject.controller) if subject.controller else new_controller(backbone)
        return ControllerTrainee(backbone, source, controller, subject.signals)
    if original_layout.is_original(source):
        raise InputError(f"{source} is in Wan's own layout, which is not written here. Use its Diffusers release.")
    if subject.model == "backbone":
        return Trainee(load_backbone(source, torch.float32).requires_grad_(True), source)

    lengths = [len(read_cameras(clip)) for clip in clips]
    if subject.context % FRAME_STEP != 1 or subject.context > min(OVERLAP, min(lengths) - 1):
        raise InputError(
            f"--context must be 4n + 1, at most {OVERLAP}, and less than the shortest clip's {min(lengths)}."
        )
    with loading(source / "transformer"):
        is_canvas = MotionCanvasTransformer.load_config(source / "transformer").get("_class_name") == CLASS_NAME
    backbone = (load_motioncanvas if is_canvas else load_backbone)(source, torch.float32)
    if not backbone.config.image_dim:
        raise InputError(f"{source} is a text-to-video model, and MotionCanvas starts from a photo. Use {WAN.name}.")
    trained_on = {"max_tracks": subject.tracks, "window_frames": max(lengths), "context_frames": subject.context}
    return CanvasTrainee(MotionCanvasTransformer.from_backbone(backbone, **trained_on), source, subject.freeze)


def _meet() -> None:
    """As the engine's processes do. Some may wait hours for the others to encode their clips."""
    if team_size() > 1:
        backend, place = "nccl" if torch.cuda.is_available() else "gloo", os.environ.get("SHOTWRIGHT_RENDEZVOUS")
        distributed.init_process_group(backend, place, datetime.timedelta(days=1), team_size(), int(os.environ["RANK"]))
