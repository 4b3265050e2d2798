"""Frames to files. Each format that has metadata records which engine made the frames."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation
from PIL import Image, PngImagePlugin

from ..atomic import appearing_whole
from ..colour import as_bytes
from ..errors import InputError
from ..parallel import map_on_all_cores

_FRAME_NAME = re.compile(r"frame_\d+\.png")


class Notes(NamedTuple):
    credit: str  # which engine made the frames
    record: str = ""  # and how, as JSON


class _Codec(NamedTuple):
    name: str
    pixels: str
    options: dict[str, str]


# Frequent key frames and no B-frames keep scrubbing in Blender quick and exact.
_H264 = _Codec("libx264", "yuv420p", {"crf": "16", "preset": "veryfast", "g": "16", "bf": "0"})
_PRORES = _Codec("prores", "yuv422p10le", {"profile": "3", "vendor": "apl0"})  # 422 HQ
_CODECS = {".mp4": _H264, ".mov": _PRORES}


def check_output(path: Path, suffixes: tuple[str, ...] = (*_CODECS, ".npy")) -> None:
    """Refuse, before any work is done, a path that cannot or should not be written."""
    if path.suffix.lower() in suffixes:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Choose another name.")
    elif path.is_dir():
        if not all(_FRAME_NAME.fullmatch(entry.name) for entry in path.iterdir()):
            raise InputError(f"{path} holds other files. Choose a new or empty folder for the frames.")
    elif path.suffix[1:2].isalpha() or path.exists():
        raise InputError(f"Cannot write {path}. The output is {', '.join(suffixes)} or a folder of PNG frames.")


def credit_for(engine: str) -> str:
    return f"Shotwright {engine}" + (" (not generated video)" if engine == "previs" else "")


def write_output(
    frames: Iterable[np.ndarray], count: int, fps: float, engine: str, path: Path, record: str = ""
) -> None:
    write_video(frames, count, fps, Notes(credit_for(engine), record), path)


def write_video(frames: Iterable[np.ndarray], count: int, fps: float, notes: Notes, path: Path) -> None:
    """`frames` are [H,W,3], as bytes or as floats in 0..1."""
    with appearing_whole(path) as draft:
        if path.suffix.lower() in _CODECS:
            with encoding(draft, fps, notes) as add:
                for frame in frames:
                    add(frame)
        elif path.suffix.lower() == ".npy":
            _write_npy(frames, count, draft)
        else:
            _write_pngs(map(as_bytes, frames), notes, draft)
            make_way(path)


def make_way(path: Path) -> None:
    """A file can be replaced in one step, but a folder of frames cannot."""
    if path.is_dir():
        check_output(path)
        shutil.rmtree(path)


@contextmanager
def encoding(path: Path, fps: float, notes: Notes, **options: str) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives a function that adds a frame to an .mp4 or a .mov."""
    suffix, reformatter = path.suffix.lower(), av.video.reformatter.VideoReformatter()
    codec = _CODECS[suffix]
    # Given a file and not a name, FFmpeg cannot mistake a colon in the name for a protocol.
    with path.open("wb") as file, av.open(file, "w", format=suffix[1:]) as container:
        container.metadata.update(comment=notes.credit, description=notes.record)
        stream = container.add_stream(codec.name, Fraction(fps).limit_denominator(1001), codec.options | options)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.thread_type, tags = codec.pixels, "FRAME", stream.codec_context
        tags.colorspace, tags.color_range = Colorspace.ITU709, ColorRange.MPEG
        tags.color_primaries, tags.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1

        def add(frame: np.ndarray) -> None:
            if not tags.is_open:
                stream.height, stream.width = (side // 2 * 2 for side in frame.shape[:2])
            picture = reformatter.reformat(
                av.VideoFrame.from_ndarray(as_bytes(frame), "rgb24"),
                stream.width,
                stream.height,
                codec.pixels,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,
            )
            # ProRes tags each frame too. It has no code for sRGB's curve there, and leaves that to the container.
            picture.color_primaries = tags.color_primaries
            container.mux(stream.encode(picture))

        yield add
        container.mux(stream.encode())


def _write_npy(frames: Iterable[np.ndarray], count: int, path: Path) -> None:
    with path.open("wb") as file:
        for at, frame in enumerate(frames):
            if at == 0:
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, *frame.shape)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(frame / np.float32(255) if frame.dtype == np.uint8 else frame, "<f4").data)


def _write_pngs(frames: Iterable[np.ndarray], notes: Notes, folder: Path) -> None:
    folder.mkdir()
    tags = PngImagePlugin.PngInfo()
    tags.add(b"sRGB", b"\0")
    tags.add_text("Software", notes.credit)
    tags.add_text("Description", notes.record)

    def save(numbered: tuple[int, np.ndarray]) -> None:
        Image.fromarray(numbered[1]).save(folder / f"frame_{numbered[0]:05}.png", compress_level=1, pnginfo=tags)

    for _ in map_on_all_cores(save, enumerate(frames)):
        pass
