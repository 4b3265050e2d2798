"""The commands that prepare clips and train on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from .. import processes
from .options import Dtype

_OF_KINDS = {
    "posed": ("images", "depth", "prompt", "fps"),
    "plain": ("masks", "prompt", "fps"),
    "synthetic": ("count", "seed"),
}
_OF_MODELS = {"controller": ("controller", "signals"), "motioncanvas": ("freeze", "context", "tracks"), "backbone": ()}


def prepare(
    given: Context,
    kind: Annotated[
        Literal["posed", "plain", "synthetic"], Argument(metavar="KIND", help="posed, plain or synthetic.")
    ],
    out: Annotated[Path, Option("-o", "--out", metavar="FOLDER", help="Clips that are there already are kept.")],
    sources: Annotated[
        list[Path] | None,
        Argument(
            metavar="[SOURCE]...",
            help="posed: COLMAP projects or RealEstate10K files. plain: videos or folders of frames.",
        ),
    ] = None,
    frames: Annotated[
        int | None, Option(min=5, max=81, help="In a clip, 4n + 1: 81 by default, or 9 if synthetic.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="By default the nearest of Uni3C's five, or 64x64 if synthetic.")
    ] = None,
    fps: Annotated[
        float | None, Option(min=1, max=1000, help="Of COLMAP's images and folders of frames; 16 by default.")
    ] = None,
    prompt: Annotated[str | None, Option(help="For sources with no NAME.prompt.txt or NAME/prompt.txt.")] = None,
    images: Annotated[Path | None, Option(metavar="FOLDER", help="posed: the frames, if they are elsewhere.")] = None,
    depth: Annotated[
        Path | None, Option(metavar="FOLDER", help="posed: depth maps named like the frames; else they are estimated.")
    ] = None,
    masks: Annotated[Path | None, Option(metavar="FOLDER", help="plain: a PNG of the objects for each frame.")] = None,
    count: Annotated[int | None, Option(min=1, help="synthetic: how many scenes; 1000 by default.")] = None,
    seed: Annotated[int | None, Option(min=0, help="synthetic: 0 by default.")] = None,
) -> None:
    """Make training clips from footage, or from random scenes."""
    from shotwright_stage.conform import FRAME_STEP, MODEL_FPS, TRAINED_FRAMES
    from shotwright_stage.errors import InputError

    from ..training import preparing
    from ..training.footage import Cut, parse_size

    _refuse_strays(given, kind, _OF_KINDS)
    if bool(sources) == (kind == "synthetic"):
        raise InputError("Synthetic scenes take no source." if sources else "Name the footage to make clips of.")
    frames = frames or (preparing.SYNTHETIC_FRAMES if kind == "synthetic" else TRAINED_FRAMES)
    if frames % FRAME_STEP != 1:
        raise InputError(f"Wan takes 4n + 1 frames, not {frames}. Use {(frames - 1) // FRAME_STEP * FRAME_STEP + 1}.")
    cut = Cut(frames, parse_size(size) if size else None, fps or MODEL_FPS)
    if not sources:
        made = preparing.prepare_synthetic(out, count or 1000, seed or 0, cut)
    elif kind == "posed":
        made = preparing.prepare_posed(sources, out, cut, images, depth or preparing.depth_model(), prompt or "", print)
    else:
        made = preparing.prepare_plain(sources, out, cut, masks, prompt or "", print)
    print(f"Wrote {made} clip(s) to {out}.")


def train(
    given: Context,
    model: Annotated[
        Literal["controller", "motioncanvas", "backbone"],
        Argument(metavar="MODEL", help="controller, motioncanvas or backbone."),
    ],
    clips: Annotated[Path, Argument(metavar="CLIPS", help="A folder from `shotwright prepare`.")],
    out: Annotated[Path, Option("-o", "--out", metavar="FOLDER", help="It is what --controller or --backbone loads.")],
    backbone: Annotated[
        str | None, Option(metavar="ID_OR_FOLDER", help="Left out, `backbone` starts a small one from scratch.")
    ] = None,
    controller: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="controller: start from this one.")] = None,
    signals: Annotated[
        Literal["both", "cloud", "rays"] | None, Option(help="controller: what it sees; both by default.")
    ] = None,
    freeze: Annotated[
        int | None,
        Option(
            min=0, max=1024, metavar="RANK", help="motioncanvas: freeze the backbone, and train adapters beside it."
        ),
    ] = None,
    context: Annotated[
        int | None, Option(min=1, help="motioncanvas: 17 given frames for the auto-regressive model.")
    ] = None,
    tracks: Annotated[int | None, Option(min=1, help="motioncanvas: the most in a sample; 100 by default.")] = None,
    steps: Annotated[int, Option(min=1)] = 6000,
    batch: Annotated[int, Option(min=1, help="Clips in a step, over all devices.")] = 32,
    rate: Annotated[float, Option(min=0, max=1, help="The learning rate.")] = 1e-5,
    warm_up: Annotated[int, Option(min=0, help="The steps over which the rate rises.")] = 400,
    decay: Annotated[bool, Option(help="Let the rate fall to 0 along a cosine.")] = False,
    shift: Annotated[float, Option(min=0.01, max=100, help="Above 1, more of the samples are very noisy.")] = 1,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    dtype: Dtype = None,
    at_once: Annotated[int, Option(min=1, help="Clips on each device at a time; gradients add up.")] = 1,
    recompute: Annotated[bool, Option(help="Gradient checkpointing: less memory, more time.")] = False,
    fsdp: Annotated[bool, Option(help="Under torchrun, shard the model over the devices.")] = False,
    save_every: Annotated[int, Option(min=1, metavar="STEPS")] = 500,
    resume: Annotated[bool, Option("--resume", help="Go on from the last save in the folder.")] = False,
) -> None:
    """Train PCDController, the MotionCanvas model or a bare backbone on prepared clips."""
    _refuse_strays(given, model, _OF_MODELS)

    import torch

    from ..engines import Models
    from ..engines.wan.weights import precision_of
    from ..training import runs
    from ..training.recipe import Recipe
    from ..training.trainer import Machinery

    subject = runs.Subject(
        **{name: value for name in runs.Subject._fields if (value := given.params[name]) is not None}
    )
    precision = precision_of(Models(dtype=dtype), torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    recipe = Recipe(steps, batch, rate, warm_up, decay, shift, seed)
    runs.train(subject, clips, out, recipe, Machinery(precision, at_once, recompute, fsdp, save_every), resume)
    if not processes.is_follower():
        print(f"{out} is ready for --{'controller' if model == 'controller' else 'backbone'}.")


def _refuse_strays(given: Context, choice: str, options: Mapping[str, tuple[str, ...]]) -> None:
    from shotwright_stage.errors import InputError

    for owner, names in options.items():
        for name in names:
            if given.params[name] is not None and name not in options[choice]:
                raise InputError(f"--{name} goes with `{owner}`, not `{choice}`. Leave it out.")
