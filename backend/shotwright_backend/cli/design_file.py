"""Objects, drags and pins for `shotwright shot --design`. docs/shot-design.md gives the format."""

import json
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from shotwright_protocol.tasks import Coordinate, Pick
from shotwright_stage.errors import InputError, reading
from shotwright_stage.limits import MAX_DESIGN_BYTES, MAX_HANDLES, MAX_OBJECTS

Pixel = tuple[Coordinate, Coordinate]
FrameNumber = Annotated[float, Meta(ge=0, le=1e6)]
Reach = Annotated[float, Meta(gt=0, le=1e6)] | None


class _Strict(Struct, forbid_unknown_fields=True):
    """A misspelt key is an error, so that no control is dropped."""


class ObjectKey(_Strict):
    frame: FrameNumber
    box: Pick | None = None
    depth: Literal["perspective", "ground"] | Pixel = "perspective"
    move: tuple[Coordinate, Coordinate, Coordinate] = (0, 0, 0)
    turn: Coordinate = 0
    scale: Annotated[float, Meta(ge=0, le=1000)] = 1


class DesignedObject(_Strict):
    at: Pixel | None = None
    box: Pick | None = None
    mask: str | None = None
    keys: list[ObjectKey] = msgspec.field(default_factory=list)
    locked: bool = False

    def __post_init__(self) -> None:
        if [self.at, self.box, self.mask].count(None) != 2:
            raise ValueError("An object needs one of `at`, `box` and `mask`")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("A box is its left, top, right and bottom, in that order")
        _check_frames(self.keys)


class DragKey(_Strict):
    frame: FrameNumber
    to: Pixel


class Drag(_Strict):
    at: Pixel
    keys: Annotated[list[DragKey], Meta(min_length=1)]
    reach: Reach = None

    def __post_init__(self) -> None:
        _check_frames(self.keys)


class Pin(_Strict):
    at: Pixel
    reach: Reach = None


class Design(_Strict):
    objects: Annotated[list[DesignedObject], Meta(max_length=MAX_OBJECTS)] = msgspec.field(default_factory=list)
    drags: Annotated[list[Drag], Meta(max_length=MAX_HANDLES)] = msgspec.field(default_factory=list)
    pins: Annotated[list[Pin], Meta(max_length=MAX_HANDLES)] = msgspec.field(default_factory=list)


def read_design(path: Path) -> Design:
    with reading(path, "a shot design (JSON)"):
        if path.stat().st_size > MAX_DESIGN_BYTES:
            raise InputError(
                f"{path} is over {MAX_DESIGN_BYTES >> 20} MB, which no design needs. Is it the right file?"
            )
        design = msgspec.convert(json.loads(path.read_bytes()), Design)  # json knows Windows' encodings.
    for each in design.objects:
        each.mask = each.mask and str(path.parent / each.mask)
    return design


def _check_frames(keys: list[ObjectKey] | list[DragKey]) -> None:
    if len({key.frame for key in keys}) < len(keys):
        raise ValueError("Two keys are on one frame")
