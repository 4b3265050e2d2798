"""python -m bench.rasteriser [--pytorch3d PYTHON]: our rasteriser beside a plain sort-and-splat, and PyTorch3D."""

import argparse
import collections
import subprocess
import tempfile
import time
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numba import njit

from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import Size
from shotwright_stage.depth import fill_missing
from shotwright_stage.floor import CAMERA_UP
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot

from .common import median_seconds, motorcycle

_IN_PYTORCH3DS_PYTHON = """
import runpy, sys, types, numpy as np
given = np.load(sys.argv[2])
cloud = types.SimpleNamespace(points=given["points"], colours=given["colours"], hole_level=127.5)
rasterise = runpy.run_path(sys.argv[1])["rasterise"]
np.savez(sys.argv[3], *rasterise(cloud, given["K"], given["w2c"], given["size"].tolist()))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pytorch3d", metavar="PYTHON", help="a Python that has it; one frame takes minutes on a CPU")
    peer = parser.parse_args().pytorch3d
    print("| Size | Frames | Ours | Plain sort-and-splat | Ratio | Our peak memory |")
    for size, frames in ((Size(768, 480), 81), (Size(768, 480), 801), (Size(1280, 720), 81)):
        compare_with_baseline(orbit(size, frames))
    if peer:
        compare_with_pytorch3d(orbit(Size(768, 480), 81), peer)


def orbit(size: Size, frames: int) -> Shot:
    measured = motorcycle()
    photo_set = PhotoSet(measured.photo, fill_missing(measured.depth), measured.K).resized(size)
    return Shot(
        Scenery(photo_set),
        cameras_for([Move("orbit", "right", 20)], Cameras.still(photo_set.K, frames), 2.5, CAMERA_UP),
        size,
        2.5,
    )


def compare_with_baseline(shot: Shot) -> None:
    def ours() -> None:
        fresh = Shot(Scenery(shot.scenery.photo_set), shot.cameras, shot.size, shot.pivot)  # So the cloud is timed too.
        collections.deque(fresh.conditions().frames(), maxlen=0)

    def baseline() -> None:
        cloud = shot.scenery.cloud
        for projection in (shot.cameras.K @ shot.cameras.w2c[:, :3]).astype(np.float32):
            projected = cloud.points @ projection[:, :3].T + projection[:, 3]
            _splat(projected, cloud.colours, np.argsort(projected[:, 2]), *shot.size)

    our_seconds, baseline_seconds = median_seconds(ours), median_seconds(baseline, runs=1)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"| {shot.size} | {len(shot.cameras)} | {our_seconds:.2f} s | {baseline_seconds:.2f} s "
        f"| {baseline_seconds / our_seconds:.1f} | {peak / 1e6:.0f} MB |"
    )


@njit
def _splat(projected: np.ndarray, colours: np.ndarray, order: np.ndarray, width: int, height: int) -> np.ndarray:
    radius = 0.004 * min(width, height)
    picture, clear = np.zeros((height, width, 3), np.float32), np.ones((height, width), np.float32)
    counts = np.zeros((height, width), np.uint8)
    for point in order:
        if projected[point, 2] <= 0:
            continue
        x, y = projected[point, 0] / projected[point, 2] - 0.5, projected[point, 1] / projected[point, 2] - 0.5
        for row in range(max(int(y - radius) + 1, 0), min(int(y + radius) + 1, height)):
            for column in range(max(int(x - radius) + 1, 0), min(int(x + radius) + 1, width)):
                alpha = 1 - ((column - x) ** 2 + (row - y) ** 2) / radius**2
                if alpha > 0 and counts[row, column] < 8:
                    for channel in range(3):
                        picture[row, column, channel] += alpha * clear[row, column] * colours[point, channel]
                    clear[row, column] *= 1 - alpha
                    counts[row, column] += 1
    return (picture + np.float32(127.5) * clear.reshape(height, width, 1)).astype(np.uint8)


def compare_with_pytorch3d(shot: Shot, python: str) -> None:
    cloud, K, w2c = shot.scenery.cloud, shot.cameras.K[-1], shot.cameras.w2c[-1]
    wrapper = find_spec("shotwright_backend.pytorch3d_rasteriser")
    assert wrapper and wrapper.origin
    with tempfile.TemporaryDirectory() as scratch:
        given, drawn = Path(scratch, "given.npz"), Path(scratch, "drawn.npz")
        np.savez(given, points=cloud.points, colours=cloud.colours, K=K, w2c=w2c, size=shot.size)
        started = time.perf_counter()
        subprocess.run([python, "-c", _IN_PYTORCH3DS_PYTHON, wrapper.origin, given, drawn], check=True)
        seconds, (render, hole_mask) = time.perf_counter() - started, np.load(drawn).values()
    ours, our_seconds = (
        shot.scenery.frame(K, w2c, shot.size),
        median_seconds(lambda: shot.scenery.frame(K, w2c, shot.size)),
    )
    print(
        f"One frame: PyTorch3D {seconds:.0f} s, ours {our_seconds * 1000:.0f} ms. Pixels off by more than 1: "
        f"{(np.abs(render.astype(int) - ours.render).max(2) > 1).mean():.4%}; "
        f"mask differs in {(hole_mask != ours.hole_mask).mean():.4%}."
    )


if __name__ == "__main__":
    main()
