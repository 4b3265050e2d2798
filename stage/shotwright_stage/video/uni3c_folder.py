"""The folder of conditions that Uni3C's own scripts write and read."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
import numpy as np

from ..atomic import appearing_whole
from ..conditions import SET_VIDEOS, Conditions, Figures, Frame
from ..conditions_file import write_conditions
from ..conform import AREAS, MODEL_FPS, Size, video_size
from ..errors import InputError, reading
from ..limits import MAX_VIDEO_PIXELS, check_size
from ..moves.borrowed import read_cam_info, write_cam_info
from ..photo_file import encode_png, read_photo
from ..photo_set import resize_photo
from .clips import picture_of
from .outputs import Notes, encoding

_AREA_WITH_PEOPLE = 768 * 768
_VIDEOS = {
    "render": "render.mp4",
    "hole_mask": "render_mask.mp4",
    "body": "smpl_render.mp4",
    "hands": "hand_render.mp4",
}
_FILES = {"reference.png", "cam_info.json", *_VIDEOS.values()}


def read_uni3c_folder(folder: Path, photo_path: Path | None = None) -> Conditions:
    """The scripts do not save the photo. It is `photo_path`, or reference.* there, or else the render's first frame."""
    cameras, rendered = read_cam_info(folder / "cam_info.json")

    def frames() -> Iterator[Frame]:
        renders, masks = _decode(folder / "render.mp4", len(cameras)), _decode(folder / "render_mask.mp4", len(cameras))
        for render, mask in zip(renders, masks, strict=True):
            if mask.shape != render.shape:
                raise InputError(
                    f"In {folder}, the render is {Size.of(render)} and its mask {Size.of(mask)}. Use one size."
                )
            yield Frame(render, (mask[..., 0] > 127) * np.uint8(255))

    def figures() -> Iterator[Figures]:
        videos = (_decode(folder / f"{name}_render.mp4", len(cameras)) for name in ("smpl", "hand"))
        return (Figures(body, hands) for body, hands in zip(*videos, strict=True))

    people = (folder / "smpl_render.mp4").exists()
    photo_path = photo_path or min(folder.glob("reference.*"), default=None)
    photo = read_photo(photo_path).pixels if photo_path else next(frames()).render
    size = video_size(*Size.of(photo), _AREA_WITH_PEOPLE if people else AREAS["480p"])
    return Conditions(
        resize_photo(photo, size), cameras.resized(rendered, size), frames, figures=figures if people else None
    )


@contextmanager
def saving_conditions(conditions: Conditions, path: Path) -> Iterator[None]:
    """As a file, or if the name has no suffix as Uni3C's folder. They are written first, and kept if all goes well."""
    is_folder = path.is_dir() or not path.suffix[1:2].isalpha()
    if is_folder and path.exists() and not (path.is_dir() and {each.name for each in path.iterdir()} <= _FILES):
        raise InputError(f"{path} holds other files. Choose a new or empty folder for the conditions.")
    with appearing_whole(path) as draft:
        (_write_folder if is_folder else write_conditions)(conditions, draft)
        yield
        if path.is_dir():
            shutil.rmtree(path)


def _write_folder(conditions: Conditions, folder: Path) -> None:
    folder.mkdir()
    (folder / "reference.png").write_bytes(encode_png(conditions.image))
    write_cam_info(conditions.cameras, conditions.size, folder / "cam_info.json")
    with ExitStack() as videos:
        adders = {
            name: videos.enter_context(encoding(folder / file, MODEL_FPS, Notes("Shotwright conditions"), crf="8"))
            for name, file in _VIDEOS.items()
            if name in SET_VIDEOS or conditions.figures
        }
        for planes in conditions.videos():
            for name, add in adders.items():
                add(np.dstack([planes[name]] * 3) if name == "hole_mask" else planes[name])


def _decode(path: Path, expected: int) -> Iterator[np.ndarray]:
    with reading(path, "a video"), path.open("rb") as file, av.open(file, "r", format="mp4") as container:
        video = container.streams.video[0]
        size = Size(video.width, video.height)  # A stream may change it later.
        check_size(path.name, *size, MAX_VIDEO_PIXELS)
        if video.frames != expected:
            raise InputError(f"{path} has {video.frames} frames, but cam_info.json has {expected} cameras.")
        decoded = container.decode(video)
        for at in range(expected):  # That count is only what the header says.
            if (frame := next(decoded, None)) is None:
                raise ValueError(f"only {at} of its {expected} frames can be decoded.")
            yield picture_of(frame, size)
