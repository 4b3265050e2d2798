"""python -m bench.people: drawing, importing and aligning characters."""

import collections
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import smplx
import torch

from shotwright_backend.cli.people import Character, read_characters
from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import Size
from shotwright_stage.level import Level
from shotwright_stage.parallel import map_on_all_cores
from shotwright_stage.people.cast import Cast
from tests import extras, performer

from .common import median_seconds

SIZE, TRIALS = Size(768, 480), range(500)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/SMPLX_NEUTRAL.npz", **performer.smplx_model(0))
        print("| Frames | Open body | SMPL-X | The smplx package, posing alone | Our peak memory |")
        for frames in (81, 801):
            compare_drawing(Path(folder), frames)
    errors = np.array([extras.alignment_errors(seed) for seed in TRIALS])
    within = (errors < (0.05, 5, 0.05)).all(axis=1).mean()
    print(f"Alignment: {within:.1%} of {len(TRIALS)} within bounds. Root (m), heading (degrees), drift (m):")
    print(f"median {np.median(errors, axis=0).round(3)}, 95th percentile {np.quantile(errors, 0.95, axis=0).round(3)}")


def compare_drawing(folder: Path, frames: int) -> None:
    """Posing, and then body, hands and depth, for a figure that fills four fifths of the frame's height."""
    walk = performer.save_walk(folder / "walk.npz", frames, fps=16)
    w2c = np.linalg.inv(Level(0, 0, 0.9).c2w())
    w2c[2, 3] += 3

    K = np.array([[670.0, 0, SIZE.width / 2], [0, 670, SIZE.height / 2], [0, 0, 1]])
    open_body, of_smplx = (
        read_characters([walk], [], each, frames, say=lambda text: None)[0] for each in (None, folder)
    )
    model = smplx.SMPLX(str(folder), batch_size=frames).requires_grad_(False)

    def draw(character: Character) -> None:
        cast, cameras = Cast([character.actor]), character.followed_by(Cameras.checked(K, np.tile(w2c, (frames, 1, 1))))
        drawn = map_on_all_cores(lambda at: cast.draw(at, np.eye(4), K, cameras.w2c[at], SIZE), range(frames))
        collections.deque(drawn, maxlen=0)

    works = partial(draw, open_body), partial(draw, of_smplx), partial(model, body_pose=torch.randn(frames, 63))
    times = [median_seconds(work) for work in works]
    tracemalloc.start()
    draw(open_body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"| {frames} | {' | '.join(f'{seconds:.2f} s' for seconds in times)} | {peak / 1e6:.0f} MB |")


if __name__ == "__main__":
    main()
