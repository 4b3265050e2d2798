"""python -m bench.learning FOLDER: train small models on synthetic clips, and see through a server what they learnt.

It is a small-scale check of the method. Run again on the same folder, it goes on from where it stopped.
"""

import argparse
import dataclasses
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from shotwright_backend.engines.wan.latents import to_chunks
from shotwright_backend.engines.wan.stand_in_vae import StandInVae
from shotwright_backend.measuring import measure
from shotwright_backend.training.clip_file import Clip
from shotwright_backend.training.latents import to_pixels
from shotwright_backend.training.preparing import SYNTHETIC_FRAMES, SYNTHETIC_SIZE
from shotwright_backend.training.synthetic import Scene
from shotwright_protocol.client import Client
from shotwright_protocol.tasks import Delivery, Settings
from tests.conftest import COMMAND, serving
from tests.jobs import run

from .learning_truth import camera_errors, disc_errors

CLIPS, TRAINING_SEED, UNSEEN_SEED = 3000, 0, 2
RECIPE = "--batch=16", "--at-once=16", "--warm-up=100", "--decay", "--resume"
CONTROLLER = "controller", "--steps=1500", "--rate=2e-3", "--shift=3"
CANVAS = "motioncanvas", "--tracks=32", "--shift=8"  # Where things go is settled at the noisiest steps.
RUNS = {
    "backbone": ("backbone", "--steps=5000", "--rate=2e-3", "--shift=3"),
    "both": (*CONTROLLER, "--signals=both"),
    "cloud": (*CONTROLLER, "--signals=cloud"),
    "rays": (*CONTROLLER, "--signals=rays"),
    "canvas-frozen": (*CANVAS, "--steps=2500", "--rate=3e-3", "--freeze=16"),
    "canvas": (*CANVAS, "--steps=4500", "--rate=2e-3"),
}
SAMPLING_STEPS = 20
BARE = "Bare backbone"

Take = Callable[[Clip, int], np.ndarray]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the clips (2 GB), the models and pictures of the takes")
    parser.add_argument("--scenes", type=int, default=32, help="for each table")
    parser.add_argument("--seed", type=int, default=UNSEEN_SEED, help="of those scenes; use another while tuning")
    options = parser.parse_args()
    if options.seed == TRAINING_SEED:
        parser.error("The models are trained on the scenes of that seed.")
    folder = options.folder.resolve()
    train_all(folder)

    with tempfile.TemporaryDirectory() as state, serving(Path(state)) as server, Client(server.address) as client:

        def through_server(engine: str, backbone: str, **chosen: Any) -> Take:
            def take(clip: Clip, seed: int) -> np.ndarray:
                sampling: dict[str, Any] = chosen | {"steps": SAMPLING_STEPS, "guidance": 1, "seed": seed}
                settings = Settings(clip.prompt, backbone=str(folder / backbone), **sampling)
                shot = clip.conditions.arrays(), clip.conditions.videos, False
                return np.load(run(client, engine, *shot, settings, Delivery("npy")))

            return take

        def steered(controller: str, strength: float = 1) -> Take:
            steering = {"controller": str(folder / controller), "control_strength": strength, "follow_tracks": False}
            return through_server("uni3c", "backbone", **steering)

        baselines = {"True clip through the VAE": _through_vae, "The photo, held": _held, BARE: steered("both", 0)}
        controllers = {"Rays": steered("rays"), "Cloud": steered("cloud"), "Rays and cloud": steered("both")}
        canvases = {}
        for label, name in ("Backbone frozen", "canvas-frozen"), ("All trained", "canvas"):
            canvas = through_server("motioncanvas", name)
            canvases[f"{label}: tracks and boxes"] = canvas
            canvases[f"{label}: only tracks"] = partial(_without, "boxes", canvas)
            canvases[f"{label}: only boxes"] = partial(_without, "visible", canvas)
        numbers = range(options.scenes)
        print("\nThe camera moves, and the discs stand still.")
        scenes = [Scene.random(options.seed, number, camera=True, discs=False) for number in numbers]
        measured = "track_error_px", "rot_err"
        compare(baselines | controllers, scenes, camera_errors, measured, folder / "cameras.png")
        print("\nThe discs move, and in every second scene so does the camera.")
        scenes = [Scene.random(options.seed, options.scenes + at, camera=at % 2 == 1, discs=True) for at in numbers]
        compare(baselines | canvases, scenes, disc_errors, ("obj_mc",), folder / "objects.png")


def train_all(folder: Path) -> None:
    clips = folder / "clips"
    if len(list(clips.glob("*.npz"))) < CLIPS:
        _shotwright("prepare", "synthetic", f"--count={CLIPS}", f"--seed={TRAINING_SEED}", "-o", clips)
    for name, (model, *options) in RUNS.items():
        start = () if model == "backbone" else ("--backbone", folder / "backbone")
        _shotwright("train", model, clips, *start, *RECIPE, *options, "-o", folder / name)


def compare(
    takers: dict[str, Take],
    scenes: list[Scene],
    true_errors: Callable[[Scene, np.ndarray], dict[str, float]],
    measured: tuple[str, ...],
    sheet: Path,
) -> None:
    """Means over the scenes. Where `measure` gave a figure for only some, their number follows in brackets."""
    clips, rows, pictures = [scene.clip(SYNTHETIC_SIZE, SYNTHETIC_FRAMES) for scene in scenes], {}, []
    for label, take in takers.items():
        takes = [take(clip, seed) for seed, clip in enumerate(clips)]
        truths = list(map(true_errors, scenes, takes))
        scores = [measure(frames, clip.conditions) for frames, clip in zip(takes, clips, strict=True)]
        rows[label] = {name: [truth[name] for truth in truths] for name in truths[0]} | {
            name: [figure for score in scores if (figure := getattr(score, name)) is not None] for name in measured
        }
        pictures.append(np.vstack([np.hstack(list(frames[::4])) for frames in takes[:8]]))
    Image.fromarray((np.hstack(pictures) * 255).round().astype(np.uint8)).save(sheet)

    def cell(figures: list[float]) -> str:
        return (f"{np.mean(figures):.3g}" if figures else "none") + f" ({len(figures)})" * (
            0 < len(figures) < len(scenes)
        )

    main_figure, *others = rows[BARE]
    print(f"| | {main_figure} | of the bare backbone's | {' | '.join(others)} |\n{'|---' * (len(others) + 3)}|")
    for label, row in rows.items():
        share = np.mean(row[main_figure]) / np.mean(rows[BARE][main_figure])
        print(
            f"| {label} | {cell(row[main_figure])} | {share:.0%} | {' | '.join(cell(row[name]) for name in others)} |"
        )


def _shotwright(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True)


def _without(field: str, take: Take, clip: Clip, seed: int) -> np.ndarray:
    """With that field of the tracks at zero."""
    tracks = clip.conditions.tracks
    assert tracks
    blanked = dataclasses.replace(tracks, **{field: np.zeros_like(getattr(tracks, field))})
    return take(clip._replace(conditions=dataclasses.replace(clip.conditions, tracks=blanked)), seed)


def _through_vae(clip: Clip, seed: int) -> np.ndarray:
    """What the VAE and the measure lose by themselves."""
    vae = StandInVae()
    video = torch.cat(list(vae.decode(vae.encode(to_chunks(to_pixels(clip.video))))), dim=2)
    return (video[0].permute(1, 2, 3, 0) / 2 + 0.5).numpy()


def _held(clip: Clip, seed: int) -> np.ndarray:
    return np.repeat(clip.video[:1], len(clip.video), axis=0) / np.float32(255)


if __name__ == "__main__":
    main()
