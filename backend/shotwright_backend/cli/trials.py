"""The folder that `evaluate` reads, and the shots that it stands for. docs/measuring.md gives its layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from shotwright_protocol.limits import MAX_PROMPT_CHARACTERS
from shotwright_stage.action.tracing import trace
from shotwright_stage.cameras import Cameras
from shotwright_stage.conditions import Conditions
from shotwright_stage.conditions_file import read_conditions
from shotwright_stage.conform import video_size
from shotwright_stage.depth_file import read_depth
from shotwright_stage.errors import InputError, reading
from shotwright_stage.intrinsics_file import read_intrinsics
from shotwright_stage.limits import MAX_TEXT_BYTES
from shotwright_stage.moves.borrowed import BorrowedMove, read_move
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.photo_file import read_photo
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.survey import SET_PIXELS, level_set, survey_photo
from shotwright_stage.text_file import read_text

from ..remote_studio import RemoteStudio
from ..studio import LocalStudio

DEFAULT_MOVES = ("orbit-right", "truck-left", "dolly-in", "pedestal-up")
_PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".avif", ".bmp")


class Trial(NamedTuple):
    name: str
    stem: str
    conditions: Conditions
    prompt: str


class _Photo(NamedTuple):
    path: Path
    depth: Path | None
    intrinsics: Path | None


@dataclass(frozen=True)
class Trials:
    photos: list[_Photo]
    moves: dict[str, list[Move] | BorrowedMove]
    designed: list[Path]  # conditions files
    prompts: dict[Path, str]

    def names(self) -> list[str]:
        of_photos = [f"{photo.path.stem} {move}" for photo in self.photos for move in self.moves]
        return [*of_photos, *(path.stem for path in self.designed)]

    def shots(self, frames: int, area: int, studio: LocalStudio | RemoteStudio) -> Iterator[Trial]:
        """Each photo's depth is estimated once."""
        names = iter(self.names())
        for path, depth, intrinsics in self.photos:
            survey = survey_photo(path, depth, intrinsics, None, "auto", False, studio)
            up, pivot = level_set(survey.photo_set, survey.up)[0].up, pivot_distance(survey.photo_set.depth)
            photo_set = survey.photo_set.resized(video_size(*survey.photo_set.size, area))
            scenery, still = Scenery(photo_set), Cameras.still(photo_set.K, frames)
            for move in self.moves.values():
                cameras = (
                    cameras_for(move, still, pivot, up)
                    if isinstance(move, list)
                    else move.cameras(frames, photo_set.K, pivot, 1)
                )
                shot = Shot(scenery, cameras, photo_set.size, pivot)
                yield Trial(next(names), path.stem, replace(shot.conditions(), tracks=trace(shot)), self.prompts[path])
        for path in self.designed:
            yield Trial(next(names), path.stem, read_conditions(path), self.prompts[path])


def read_trials(folder: Path, moves: Sequence[str]) -> Trials:
    """Every file is read now, so that a bad one does not end the run hours from its start."""
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Check the path.")
    files = sorted(each for each in folder.iterdir() if each.is_file() and not each.name.startswith("."))
    pictures = [each for each in files if each.suffix.lower() in _PHOTOS and not each.stem.endswith(".depth")]
    photos = [
        _Photo(each, _beside(each, ".depth.npy", ".depth.png"), _beside(each, ".intrinsics.txt")) for each in pictures
    ]
    designed = [each for each in files if each.suffix == ".npz"]
    if not (photos or designed):
        raise InputError(f"{folder} holds no photos and no conditions files. Put some in it.")
    for path, depth, intrinsics in photos:
        size = read_photo(path, SET_PIXELS).full_size
        if depth:
            read_depth(depth, size)
        if intrinsics:
            read_intrinsics(intrinsics, size)
    for path in designed:
        read_conditions(path)
    prompts = {each: _read_text(_beside(each, ".prompt.txt")) for each in (*pictures, *designed)}
    if too_long := [path for path, prompt in prompts.items() if len(prompt) > MAX_PROMPT_CHARACTERS]:
        raise InputError(f"{too_long[0].name}'s prompt is over {MAX_PROMPT_CHARACTERS} characters. Shorten it.")
    return Trials(photos, _read_moves(folder, moves), designed, prompts)


def _read_moves(folder: Path, given: Sequence[str]) -> dict[str, list[Move] | BorrowedMove]:
    lines = (line.partition("#")[0].strip() for line in _read_text(_beside(folder / "moves", ".txt")).splitlines())
    written = given or list(filter(None, lines))
    moves: dict[str, list[Move] | BorrowedMove] = {}
    if not given:
        moves |= {path.name: read_move(path) for path in sorted(folder.glob("cameras/[!.]*"))}
    return {line: list(map(Move.parse, line.split())) for line in written or DEFAULT_MOVES * (not moves)} | moves


def _beside(path: Path, *suffixes: str) -> Path | None:
    return next(filter(Path.exists, map(path.with_suffix, suffixes)), None)


def _read_text(path: Path | None) -> str:
    if not path:
        return ""
    with reading(path, "UTF-8 text"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ValueError(f"it is over {MAX_TEXT_BYTES >> 10} KB.")
        return read_text(path).strip()
