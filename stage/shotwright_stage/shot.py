"""A set and the cameras that film it, and how they become conditions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .cameras import Cameras, resize_intrinsics, to_model_world
from .cloud import Cloud
from .conditions import Conditions, Figures, Frame, PlacedSet
from .conform import Size
from .parallel import map_on_all_cores
from .people.cast import Cast
from .photo_set import PhotoSet
from .previs import Previs
from .previs.surfaces import grow, pixel_scale
from .rasteriser import rasterise

Rasteriser = Callable[[Cloud, np.ndarray, np.ndarray, Size], Frame]

_SAME_VIEW_PIXELS = 0.5


@dataclass(frozen=True)
class Scenery:
    """A set with one point for each pixel of the video, and what is worked out from it once."""

    photo_set: PhotoSet
    rasteriser: Rasteriser = rasterise
    with_people: bool = False
    person_mask: np.ndarray | None = None  # 255 on the people whom characters play
    masks_out_people: bool = False  # Uni3C found that the camera is followed better with them left in.

    @cached_property
    def cloud(self) -> Cloud:
        left_out = None
        if self.masks_out_people and self.person_mask is not None:
            left_out = grow(self.person_mask, round(3 * pixel_scale(self.person_mask)))
        return Cloud.of(self.photo_set, self.with_people, left_out)

    @cached_property
    def _previs(self) -> Previs:
        return Previs(self.photo_set)

    def frame(self, K: np.ndarray, w2c: np.ndarray, size: Size) -> Frame:
        return self.rasteriser(self.cloud, K, w2c, size)

    def opening(self, K: np.ndarray, w2c: np.ndarray, size: Size) -> Frame:
        """The model starts from a whole picture: the photo, or from another view the set with its holes filled."""
        if size == self.photo_set.size and self.is_photo_view(K, w2c, size):
            picture = self.photo_set.photo
        else:
            picture = self._previs.draw(K, w2c, size)
        return Frame(picture, np.zeros(picture.shape[:2], np.uint8))

    def is_photo_view(self, K: np.ndarray, w2c: np.ndarray, size: Size) -> bool:
        points = self.cloud.points[::101].astype(np.float64)
        here = (points @ w2c[:3, :3].T + w2c[:3, 3]) @ K.T
        there = points @ resize_intrinsics(self.photo_set.K, self.photo_set.size, size).T
        there = there[:, :2] / there[:, 2:]
        return bool((np.abs(here[:, :2] - there * here[:, 2:]) < _SAME_VIEW_PIXELS * here[:, 2:]).all())


@dataclass(frozen=True)
class Shot:
    scenery: Scenery
    cameras: Cameras  # in the frame of the photo's camera, at `size`
    size: Size
    pivot: float  # how far ahead of the first camera the subject is
    cast: Cast | None = None

    def conditions(self) -> Conditions:
        cameras, scenery = self.cameras, self.scenery
        opening = scenery.opening(cameras.K[0], cameras.w2c[0], self.size)

        def frames() -> Iterator[Frame]:
            yield opening
            later = range(1, len(cameras))
            yield from map_on_all_cores(lambda at: scenery.frame(cameras.K[at], cameras.w2c[at], self.size), later)

        rebase = to_model_world(cameras.w2c[0], self.pivot)
        in_model, to_model = Cameras(cameras.K, cameras.w2c @ rebase), np.linalg.inv(rebase)

        def draw_people(at: int) -> Figures:
            assert self.cast
            return self.cast.draw(at, to_model, in_model.K[at], in_model.w2c[at], self.size)

        figures = (lambda: map_on_all_cores(draw_people, range(len(cameras)))) if self.cast else None
        source = PlacedSet(scenery.photo_set, rebase, scenery.person_mask)
        return Conditions(opening.render, in_model, frames, source, figures=figures)
