"""A shot as it was read from the scene. Each take keeps its own, so these fields are a stored format."""

import numpy as np
from msgspec import Struct


class StoredSet(Struct):
    """A set as the .blend keeps it. Pixels whose points were deleted are simply not listed."""

    png: bytes
    intrinsics: list[float]
    pixels: np.ndarray
    depths: np.ndarray
    people: str = ""  # a PeopleResult as JSON, once they have been looked for
    movers: str = ""  # an Array as JSON, likewise


class View(Struct):
    """Cameras in the set's frame, at the video's size."""

    K: np.ndarray
    w2c: np.ndarray
    size: tuple[int, int]
    area: int


class Performer(Struct):
    """One mesh of a character."""

    faces: np.ndarray
    colours: np.ndarray
    hands: np.ndarray
    vertices: list[np.ndarray]  # for each frame, in the set's frame
    hamer_file: str
    hamer_frames: np.ndarray
    mano: np.ndarray | None


class Performers(Struct):
    meshes: list[Performer]
    played: list[int]  # the people in the photo whom they play
    mask_out: bool


class HandleData(Struct):
    anchor: np.ndarray
    reach: float
    pixel: int
    parent: int | None  # the object that carries it, from 1
    is_pin: bool


class Design(Struct):
    """Objects and handles, in the set's frame."""

    pixels: list[np.ndarray]  # of the stored photo, for each object
    centres: np.ndarray  # [O,3]: their origins, at rest
    poses: np.ndarray  # [F,O,4,4]
    handles: list[HandleData]
    paths: np.ndarray  # [F,D,3]


class FilmedShot(Struct, tag=True):
    stored: StoredSet | None  # None, for a preview: the same set as last time
    view: View
    performers: Performers
    design: Design
    pivot: float | None
    stand_ins: dict[str, np.ndarray]  # as conditions have them


class ClipShot(Struct, tag=True):
    """The set's photo, to be moved as a clip moves."""

    stored: StoredSet | None
    area: int
    clip: str
    frames: int


Source = FilmedShot | ClipShot
