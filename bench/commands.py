"""python -m bench.commands: help, reading photos, the shot check and delivery, each beside a baseline."""

import collections
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import pillow_heif
from PIL import Image

from shotwright_stage.checks.shot import check_shot
from shotwright_stage.conform import Size
from shotwright_stage.photo_file import read_photo
from shotwright_stage.survey import SET_PIXELS, level_set
from shotwright_stage.video.delivery import deliver
from shotwright_stage.video.outputs import write_output

from .common import enlarged, median_seconds, motorcycle
from .rasteriser import orbit

Work = Callable[[], object]


def row(name: str, ours: Work, baseline: Work, runs: int = 1) -> None:
    own, other = (median_seconds(work, runs, warm_up=runs > 1) for work in (ours, baseline))
    print(f"| {name} | {own:.2f} s | {other:.2f} s | {own / other:.2f} |", flush=True)


def main() -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    print("| Work | Ours | Baseline | Ratio |")
    program = Path(sys.executable).with_name("shotwright")
    row("`shotwright --help`", partial(run, [program, "--help"]), partial(run, [sys.executable, "-cimport typer"]), 9)
    Image.MAX_IMAGE_PIXELS = None
    pillow_heif.register_heif_opener()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for megapixels, kind in (12, "jpg"), (50, "jpg"), (120, "jpg"), (12, "heic"), (50, "tif"):
            enlarged(motorcycle().photo, megapixels).save(
                path := folder / f"photo.{kind}", enc_params={"preset": "ultrafast"}
            )
            row(
                f"Reading a .{kind} of {megapixels} megapixels",
                partial(read_photo, path, SET_PIXELS),
                partial(shrink, path),
                3,
            )
        for frames in (81, 801):
            shot, take = orbit(Size(768, 480), frames), folder / "take.mp4"
            level = level_set(shot.scenery.photo_set, None)[0]
            check_shot(shot, level)
            row(
                f"Checking {frames} frames",
                partial(check_shot, shot, level),
                partial(collections.deque, shot.conditions().frames(), 0),
            )
            write_output((each.render for each in shot.conditions().frames()), frames, 16, "previs", take)
            for suffix, codec, pixels in (".mp4", "libx264", "yuv420p"), (".mov", "prores_ks", "yuv422p10le"):
                ours = partial(deliver, take, folder / f"cut{suffix}", None, 1.5)
                row(
                    f"Delivering {frames} frames as {suffix}",
                    ours,
                    partial(transcode, take, folder / f"plain{suffix}", codec, pixels),
                )


def shrink(path: Path) -> None:
    with Image.open(path) as image:
        scale = (SET_PIXELS / (image.width * image.height)) ** 0.5
        image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)


def transcode(take: Path, out: Path, codec: str, pixels: str) -> None:
    """FFmpeg with its default settings."""
    with av.open(take) as source, av.open(out, "w") as target:
        stream = target.add_stream(codec, 16)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt, stream.thread_type = 768, 512, pixels, "AUTO"
        for frame in source.decode(video=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode())


if __name__ == "__main__":
    main()
