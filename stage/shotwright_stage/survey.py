"""From a photo's file to a level set, using what the user gives and estimating the rest."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from .cameras import centred_intrinsics, resize_intrinsics
from .conform import Size
from .depth import resize_depth
from .depth_file import clean_depth, read_depth
from .errors import InputError
from .floor import CAMERA_UP, find_floor, level_with
from .intrinsics_file import read_intrinsics
from .level import Level
from .photo_file import FULL_FRAME_DIAGONAL_MM, read_photo
from .photo_set import PhotoSet

GUESSED_FOCAL_MM = 35.0
SET_PIXELS = 1280 * 800  # A little more than the largest video has.


class Estimate(NamedTuple):
    """What the backend's models see in a photo."""

    depth: np.ndarray | None = None
    focal_px: float | None = None
    up: np.ndarray | None = None


class Estimator(Protocol):
    def estimate(
        self, photo: np.ndarray, focal_px: float | None, depth_model: Any, geocalib: bool, /
    ) -> tuple[np.ndarray | None, float | None, np.ndarray | None]:
        """The fields of an Estimate. The backend offers this, and so does a client of it."""


@dataclass(frozen=True)
class Survey:
    photo_set: PhotoSet
    focal_source: str
    up: np.ndarray | None
    full_size: Size  # of the photo's file


def survey_photo(
    photo_path: Path,
    depth_path: Path | None,
    intrinsics_path: Path | None,
    focal_mm: float | None,
    depth_model: str,
    geocalib: bool,
    estimator: Estimator,
) -> Survey:
    """The estimator is called only for what the files do not give."""
    photo = read_photo(photo_path, SET_PIXELS)
    size = Size.of(photo.pixels)
    if photo.is_panorama and not (intrinsics_path or focal_mm):
        raise InputError(
            f"{photo_path.name} is a stitched panorama, whose straight lines are bent. Export a flat view from it."
        )
    depth = None if photo.depth is None else clean_depth(photo.depth)
    if depth_path:
        depth = read_depth(depth_path, photo.full_size)

    K, source = None, ""
    if intrinsics_path:
        K = resize_intrinsics(read_intrinsics(intrinsics_path, photo.full_size), photo.full_size, size)
        source = "from the intrinsics file"
    elif known_mm := focal_mm or photo.focal_mm:
        K, source = lens_intrinsics(known_mm, size), "as given" if focal_mm else "from EXIF"

    seen = Estimate()
    if depth is None or geocalib:
        focal_px = None if K is None else float(K[0, 0])
        seen = Estimate(*estimator.estimate(photo.pixels, focal_px, depth_model if depth is None else None, geocalib))
    if K is None and seen.focal_px:
        K, source = centred_intrinsics(seen.focal_px, size), "estimated"
    elif K is None:
        K, source = lens_intrinsics(GUESSED_FOCAL_MM, size), "a guess"
    if depth is None:
        assert seen.depth is not None
        depth = clean_depth(seen.depth)
    return Survey(PhotoSet(photo.pixels, resize_depth(depth, size), K), source, seen.up, photo.full_size)


def level_set(photo_set: PhotoSet, up: np.ndarray | None) -> tuple[Level, str]:
    """How the camera stood, and how that is known."""
    if up is not None:
        return level_with(photo_set, up), "from GeoCalib"
    if floor := find_floor(photo_set):
        return floor, "from the floor"
    return level_with(photo_set, CAMERA_UP), "no floor found"


def describe(survey: Survey, level: Level, level_source: str, pivot: float) -> str:
    focal_mm = equivalent_focal_mm(survey.photo_set.K, survey.photo_set.size)
    return (
        f"Lens {focal_mm:.0f} mm ({survey.focal_source}); camera {level.height:.2f} m up, tilted "
        f"{math.degrees(level.tilt):.1f} degrees ({level_source}); subject {pivot:.2f} m away."
    )


def lens_intrinsics(focal_mm: float, size: Size) -> np.ndarray:
    """A full-frame equivalent focal length is defined on the diagonal, so it suits any shape of photo."""
    return centred_intrinsics(focal_mm * math.hypot(*size) / FULL_FRAME_DIAGONAL_MM, size)


def equivalent_focal_mm(K: np.ndarray, size: Size) -> float:
    return float(K[0, 0]) * FULL_FRAME_DIAGONAL_MM / math.hypot(*size)
