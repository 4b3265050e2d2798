"""Everything that an engine is told about a shot's picture."""

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import stand_ins, tracks
from .action import action
from .action.action import Action
from .cameras import Cameras
from .conform import WAN_WINDOWS, Size, Windowing, window_spans
from .depth_file import clean_depth
from .errors import InputError, check_array, is_bounded
from .limits import MAX_RASTER_PIXELS, check_size
from .photo_set import PhotoSet, resize_photo
from .stand_ins import StandIns
from .tracks import Tracks

ARRAY_NAMES = (
    *("image", "K", "w2c", "depth", "photo", "photo_K", "photo_w2c", "person_mask", "object_masks", "noise"),
    *action.ARRAY_NAMES,
    *tracks.ARRAY_NAMES,
    *stand_ins.ARRAY_NAMES,
)
SET_VIDEOS, PEOPLE_VIDEOS = ("render", "hole_mask"), ("body", "hands")
_VIDEO_NOISE = 24  # Black is not quite black in videos from Uni3C's scripts; a body is never darker than 51.


class Frame(NamedTuple):
    render: np.ndarray  # [H,W,3] uint8
    hole_mask: np.ndarray  # [H,W] uint8, 255 where no point lands


class Figures(NamedTuple):
    """One frame of a shot's people, whom the set does not hide."""

    body: np.ndarray  # [H,W,3] uint8, on black
    hands: np.ndarray
    body_depth: np.ndarray | None = None  # [H,W] float32 metres, 0 where nobody is. Only previs reads it.

    def over(self, picture: np.ndarray) -> np.ndarray:
        """As the model is shown them, with nothing to hide them."""
        picture = picture.copy()
        for plane in (self.body, self.hands):
            plane = resize_photo(plane, Size.of(picture))
            covered = np.flatnonzero(plane > _VIDEO_NOISE) // 3
            picture.reshape(-1, 3)[covered] = plane.reshape(-1, 3)[covered]
        return picture


class PlacedSet(NamedTuple):
    photo_set: PhotoSet
    w2c: np.ndarray  # of the photo's camera, in the model's world
    person_mask: np.ndarray | None = None  # [H,W] uint8, 255 on the people whom characters play
    object_masks: Sequence[np.ndarray] = ()
    action: Action = Action.none()
    stand_ins: StandIns | None = None


class Earlier(NamedTuple):
    """The frames that a take already has, which the shot is to go on from."""

    length: int
    frames: Callable[[], Iterator[np.ndarray]]  # [H,W,3] uint8, at the model's rate and the video's size


@dataclass(frozen=True)
class Conditions:
    image: np.ndarray  # [H,W,3] uint8: the first frame, at the video's size
    cameras: Cameras  # at the video's size, in the model's world
    frames: Callable[[], Iterator[Frame]]  # made on demand, so that a long shot need not fit in memory
    source: PlacedSet | None = None
    noise: np.ndarray | None = None
    figures: Callable[[], Iterator[Figures]] | None = None
    tracks: Tracks | None = None
    earlier: Earlier | None = None
    drawn_from: Callable[[], Iterable[np.ndarray]] | None = None  # all that decides the videos, besides the arrays
    key: str = ""  # on a server: the same only for the same conditions
    windowing: Windowing = WAN_WINDOWS  # An engine whose model needs another sets it.

    @property
    def size(self) -> Size:
        return Size.of(self.image)

    def windows(self) -> list[range]:
        return window_spans(len(self.cameras), self.earlier.length if self.earlier else 0, self.windowing)

    @property
    def is_long(self) -> bool:
        return len(self.windows()) > 1 or self.earlier is not None

    @property
    def can_grow(self) -> bool:
        return self.is_long and self.source is not None

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the frames, under the names that a conditions file and the wire share."""
        arrays = {"image": self.image, "K": self.cameras.K, "w2c": self.cameras.w2c}
        if self.source:
            photo_set, w2c, person_mask, object_masks, designed, meshes = self.source
            arrays |= {"depth": photo_set.depth, **designed.arrays(), **(meshes.arrays() if meshes else {})}
            if object_masks:
                arrays["object_masks"] = np.array(object_masks)
            if person_mask is not None:
                arrays["person_mask"] = person_mask
            if photo_set.photo is not self.image:
                arrays |= {"photo": photo_set.photo, "photo_K": photo_set.K, "photo_w2c": w2c}
        if self.noise is not None:
            arrays["noise"] = self.noise
        return arrays | (self.tracks.arrays() if self.tracks else {})

    def digest(self) -> str:
        """The same only for the same conditions, and found without drawing them. Empty if that cannot be told."""
        if not self.drawn_from:
            return ""
        digest = hashlib.sha256(" ".join(arrays := self.arrays()).encode())
        for array in itertools.chain(arrays.values(), self.drawn_from()):
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def videos(self, wanted: Collection[str] = SET_VIDEOS + PEOPLE_VIDEOS) -> Iterator[dict[str, np.ndarray]]:
        """Each frame's pictures by name. What is not wanted is not drawn, unless it comes with something that is."""
        sources = [self.frames if "render" in wanted else None, self.figures if "body" in wanted else None]
        for parts in zip(*(source() for source in sources if source), strict=True):
            yield {name: plane for part in parts for name, plane in part._asdict().items() if plane is not None}

    @classmethod
    def from_arrays(
        cls,
        arrays: Mapping[str, np.ndarray],
        frames: Callable[[], Iterator[Frame]],
        figures: Callable[[], Iterator[Figures]] | None = None,
    ) -> "Conditions":
        """The inverse of `arrays`, for values that nobody has checked yet."""
        needed = ["image", "K", "w2c", *(["depth", "photo_K", "photo_w2c"] if "photo" in arrays else [])]
        if missing := [name for name in needed if name not in arrays]:
            raise InputError(f"The conditions lack {', '.join(missing)}.")
        if unknown := sorted(set(arrays) - set(ARRAY_NAMES)):
            raise InputError(f"This version cannot use {', '.join(unknown)}. Update the backend.")
        image, cameras = check_picture("image", arrays["image"]), Cameras.checked(arrays["K"], arrays["w2c"])

        source = None
        if "depth" in arrays:
            photo, taken_with = image, cameras
            if "photo" in arrays:
                photo = check_picture("photo", arrays["photo"])
                taken_with = Cameras.checked(arrays["photo_K"], arrays["photo_w2c"][None])
            depth = arrays["depth"]
            if depth.shape != photo.shape[:2] or depth.dtype.kind != "f":
                raise InputError(f"depth is {depth.dtype} {depth.shape}; it must be float {photo.shape[:2]}.")
            person_mask = arrays.get("person_mask")
            if person_mask is not None and (person_mask.shape != depth.shape or person_mask.dtype != np.uint8):
                raise InputError(f"person_mask must be uint8 {depth.shape}, like the depth.")
            object_masks = list(check_array(arrays, "object_masks", "u", (None, *depth.shape)))
            if not all(mask.any() for mask in object_masks):
                raise InputError("One of the object_masks is empty. Leave that object out.")
            photo_set = PhotoSet(photo, clean_depth(depth), taken_with.K[0])
            designed = Action.from_arrays(arrays, len(cameras), len(object_masks))
            meshes = StandIns.from_arrays(arrays, len(cameras))
            source = PlacedSet(photo_set, taken_with.w2c[0], person_mask, object_masks, designed, meshes)

        noise = arrays.get("noise")
        if noise is not None and not (noise.dtype.kind == "f" and is_bounded(noise)):
            raise InputError("noise must hold finite floats only.")
        traced = (
            Tracks.from_arrays(arrays, len(cameras)) if any(name in arrays for name in tracks.ARRAY_NAMES) else None
        )
        return cls(image, cameras, frames, source, noise, figures, traced)


def check_picture(name: str, picture: np.ndarray) -> np.ndarray:
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError(f"{name} is {picture.dtype} {picture.shape}; it must be uint8 [height, width, 3].")
    check_size(name, *Size.of(picture), MAX_RASTER_PIXELS)
    return picture
