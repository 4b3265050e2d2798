"""python -m bench.previs: a warm previs through each interface, beside the time that drawing its frames takes."""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from shotwright_backend.engines.previs import PrevisEngine
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conform import AREAS, video_size
from tests import performer

from .common import enlarged, median_seconds, motorcycle
from .rasteriser import orbit

ROOT = Path(__file__).parents[1]
SHOTWRIGHT = [sys.executable, "-m", "shotwright_backend"]
CASES = (("480p", 81), ("480p", 801), ("720p", 81))


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Few users have it, and Blender ignores it.
    run = partial(subprocess.run, check=True, stdout=subprocess.PIPE, text=True)
    serve = [*SHOTWRIGHT, "serve", "--bind", "127.0.0.1:0", "--engine", "previs"]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address, photo_set = re.findall(r"tcp://[\d.:]+", server.stderr.readline())[0], motorcycle()
            for megapixels in (12, 120):
                enlarged(photo_set.photo, megapixels).save(f"{folder}/{megapixels}.jpg", quality=92)
            np.save(f"{folder}/depth.npy", photo_set.depth)
            np.savez(f"{folder}/SMPLX_NEUTRAL.npz", **performer.smplx_model(0))
            for frames in (2000, 20000):
                performer.save_walk(f"{folder}/walk{frames}.npz", frames, fps=24)
            archive = run([sys.executable, ROOT / "build_addon.py", "--platform=linux-x64", "--out", folder]).stdout
            bpy_python = Path(run([ROOT / "scripts/bpy-env", "4.5"]).stdout.strip(), "bin/python")
            in_blender = [bpy_python, ROOT / "bench/in_blender.py", archive.strip(), address, folder, json.dumps(CASES)]
            for _ in ("to install", "to time"):
                run(in_blender, env=os.environ | {"BLENDER_USER_RESOURCES": f"{folder}/blender"})
            addon = json.loads(Path(folder, "addon.json").read_text())

            print("| Shot | Drawing alone | Command line | Through a server | Add-on |")
            for resolution, frames in CASES:
                in_addon = addon[f"Generate, {resolution}, {frames} frames"][0]
                shot = [*SHOTWRIGHT, "shot", f"{folder}/12.jpg", "--depth", f"{folder}/depth.npy", "--engine=previs"]
                shot += [f"--resolution={resolution}", f"--frames={frames}", "-o", f"{folder}/out.mp4"]
                alone = median_seconds(partial(draw, resolution, frames), runs=1)
                times = [median_seconds(partial(run, shot + more), runs=1) for more in ([], ["--server", address])]
                cells = " | ".join(f"{seconds:.1f} s ({seconds / alone:.1f}x)" for seconds in (*times, in_addon))
                print(f"| {resolution}, {frames} frames | {alone:.1f} s | {cells} |")
            print("\n| In Blender | Seconds | Longest stall, ms |")
            for name, (seconds, stall) in addon.items():
                print(f"| {name} | {seconds:.3g} | {stall * 1000:.0f} |")
        finally:
            server.terminate()


def draw(resolution: str, frames: int) -> None:
    conditions = orbit(video_size(*motorcycle().size, AREAS[resolution]), frames).conditions()
    collections.deque(PrevisEngine().generate(conditions, Settings(), Reporter(lambda progress: None)), maxlen=0)


if __name__ == "__main__":
    main()
