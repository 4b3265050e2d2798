"""Puts a take's files away, and finds its shot again. Takes of one shot, or of one set, share those files."""

import hashlib
import itertools
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import zstandard
from msgspec.structs import replace
from PIL import Image

from shotwright_protocol.child import decoder_for, encode
from shotwright_stage.atomic import appearing_whole
from shotwright_stage.errors import InputError, reading
from shotwright_stage.video.clips import notes_of
from shotwright_stage.video.scrubbing import Scrubber

from .filmed import FilmedShot, Source, StoredSet
from .records import Take

_THUMBNAIL_PIXELS = 256
_LARGEST_SHOT_BYTES = 8 << 30


def pack(source: Source) -> dict[str, bytes]:
    """Files, which are named after what they hold."""
    parts = {"shot": replace(source, stored=None), "set": source.stored}
    packed = {
        kind: zstandard.ZstdCompressor(1, write_checksum=True).compress(encode(part)) for kind, part in parts.items()
    }
    return {f"{hashlib.sha256(data).hexdigest()[:24]}.{kind}": data for kind, data in packed.items()}


def unpack(folder: Path, names: tuple[str, ...]) -> Source:
    parts = []
    for name, kind in zip(names, (Source, StoredSet), strict=True):
        if not (path := folder / Path(name).name).is_file():
            raise InputError(f"This take's shot is no longer in {folder}. Put that folder back beside the takes.")
        with reading(path, "a take's shot"):
            if zstandard.frame_content_size(data := path.read_bytes()) > _LARGEST_SHOT_BYTES:
                raise ValueError("it is far too large.")
            parts.append(decoder_for(kind).decode(zstandard.decompress(data)))
    return replace(parts[0], stored=parts[1])


def filmed_shot(take: Take, video: Path) -> FilmedShot:
    if not isinstance(source := unpack(take.records(video), take.shot_files), FilmedShot):
        raise InputError("This take follows a video, so it has no camera or conditions of its own.")
    return source


def file_away(take: Take, video: Path, folder: Path) -> Take:
    """As the next in `folder`. Its shot's files lie beside `video`."""
    path = _reserve(take, folder)
    try:
        for name in (name for name in take.shot_files if not (take.records(path) / name).exists()):
            _copy(video.with_name(name), take.records(path) / name)
        _copy(video, path)
        models = json.loads(notes_of(path).record or "{}").get("models", ())
        saved = replace(take, path=str(path), number=_number_of(path.name, take.name), models=tuple(models))
        _write_thumbnail(path, take.thumbnail(path))
        with appearing_whole(take.record(path)) as draft:
            draft.write_bytes(msgspec.json.encode(saved))
    except OSError:
        path.unlink()
        raise
    return saved


def _reserve(take: Take, folder: Path) -> Path:
    """The file is first made empty, so that no other Blender can choose that name too."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(max([take.number, *(_number_of(each.name, take.name) + 1 for each in folder.iterdir())]))
    while True:
        with suppress(FileExistsError):
            (path := folder / f"{take.name}_{next(numbers):03}_{take.label}.{take.delivery.container}").touch(
                exist_ok=False
            )
            return path


def _number_of(file: str, name: str) -> int:
    return int(match[1]) if (match := re.match(rf"{re.escape(name)}_(\d+)_", file)) else 0


def _copy(source: Path, path: Path) -> None:
    with appearing_whole(path) as draft:
        shutil.copyfile(source, draft)


def _write_thumbnail(video: Path, path: Path) -> None:
    """Of a late frame, since all takes of a set start alike."""
    scrubber = Scrubber(video)
    picture = Image.fromarray(scrubber.at(0.75 * scrubber.seconds))
    picture.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    picture.save(path, quality=85)
