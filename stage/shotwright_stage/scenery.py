"""A set as a shot films it, and what is worked out from it once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .action.action import Part
from .action.cutout import Cutout
from .action.pulling import moved
from .cameras import project, resize_intrinsics
from .cloud import Cloud, shown_depth
from .conditions import Frame
from .conform import Size
from .depth_buffer import Surfaces
from .masks import grow, pixel_scale
from .photo_set import PhotoSet
from .previs import Previs
from .rasteriser import rasterise
from .stand_ins import Drawn

Rasteriser = Callable[[Cloud, np.ndarray, np.ndarray, Size], Frame]

_SAME_VIEW_PIXELS = 0.5


@dataclass(frozen=True)
class Scenery:
    """The set has one point for each pixel of the video. Masks are uint8, at that size."""

    photo_set: PhotoSet
    rasteriser: Rasteriser = rasterise
    with_people: bool = False
    person_mask: np.ndarray | None = None  # 255 on the people whom characters play
    masks_out_people: bool = False  # Uni3C found that the camera is followed better with them left in.
    object_masks: Sequence[np.ndarray] = ()
    movers: np.ndarray | None = None  # 255 on what is likely to move by itself

    @cached_property
    def depth(self) -> np.ndarray:
        return shown_depth(self.photo_set.depth, self.with_people)

    @cached_property
    def cutouts(self) -> list[Cutout]:
        return [Cutout.of(self.photo_set, mask) for mask in self.object_masks]

    @cached_property
    def cloud(self) -> Cloud:
        """Without the objects."""
        return Cloud.of(self.photo_set, self.with_people, self._left_out)

    @cached_property
    def coarse_surfaces(self) -> Surfaces:
        depth = self.depth if self._left_out is None else np.where(self._left_out, np.float32(0), self.depth)
        of_objects = [(each.depth * each.mask, each.K) for each in self.cutouts]
        return Surfaces([(depth, self.photo_set.K), *of_objects])

    @cached_property
    def _left_out(self) -> np.ndarray | None:
        masks = list(self.object_masks)
        if self.masks_out_people and self.person_mask is not None:
            masks.append(self.person_mask)
        return grow(np.maximum.reduce(masks), round(3 * pixel_scale(masks[0]))) if masks else None

    @cached_property
    def _points(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Those of each part, and the colours of them all."""
        colours = [self.photo_set.photo[each.window][each.mask] for each in self.cutouts]
        points = [self.cloud.points, *(each.points() for each in self.cutouts)]
        return points, np.concatenate([self.cloud.colours, *colours])

    @cached_property
    def _previs(self) -> Previs:
        return Previs(self.photo_set, self.object_masks)

    def frame(
        self, K: np.ndarray, w2c: np.ndarray, size: Size, parts: Sequence[Part] = (), stand_ins: Drawn | None = None
    ) -> Frame:
        cloud = self.cloud
        if any(len(part.anchors) for part in parts) or self.object_masks:
            points, colours = self._points
            cloud = Cloud(np.concatenate(list(map(moved, points, parts))), colours, cloud.hole_level)
        if stand_ins:
            cloud = cloud.joined(stand_ins.as_points(K, w2c))
        return self.rasteriser(cloud, K, w2c, size)

    def opening(
        self, K: np.ndarray, w2c: np.ndarray, size: Size, parts: Sequence[Part] = (), stand_ins: Drawn | None = None
    ) -> Frame:
        """The model starts from a whole picture: the photo, or if that is not the view, the set with holes filled."""
        if size == self.photo_set.size and self.is_photo_view(K, w2c, size) and all(part.is_at_rest for part in parts):
            picture = self.photo_set.photo
            if stand_ins and (covered := stand_ins.covers(1 / np.where(self.depth > 0, self.depth, np.inf))).any():
                picture = np.where(covered[..., None], stand_ins.colours, picture)
        else:
            picture = self._previs.draw(K, w2c, size, parts=parts, stand_ins=stand_ins)
        return Frame(picture, np.zeros(picture.shape[:2], np.uint8))

    def is_photo_view(self, K: np.ndarray, w2c: np.ndarray, size: Size) -> bool:
        points = self.cloud.points[::101].astype(np.float64)
        here = (points @ w2c[:3, :3].T + w2c[:3, 3]) @ K.T
        there = project(points, resize_intrinsics(self.photo_set.K, self.photo_set.size, size))
        return bool((np.abs(here[:, :2] - there * here[:, 2:]) < _SAME_VIEW_PIXELS * here[:, 2:]).all())
