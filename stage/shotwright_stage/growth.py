"""Grows the set from generated frames, so that a place that the model invented looks the same on the way back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from . import depth_buffer
from .cameras import unproject
from .cloud import Cloud
from .colour import as_bytes
from .conditions import Conditions, Figures, Frame
from .conform import Size
from .depth import fit_depth
from .depth_buffer import CELL
from .masks import grow, pixel_scale, resize_mask
from .parallel import map_on_all_cores
from .previs.surfaces import CUT
from .rasteriser import rasterise
from .rotations import transform
from .scenery import Scenery

# From a picture and its focal length in pixels to its depth, whose scale and shift may be anything.
DepthEstimator = Callable[[np.ndarray, float], np.ndarray]

_WORTH_GROWING = 0.01  # of a frame
_MOST_VIEWS = 5  # in each window
_MAX_POINTS = 3_000_000  # Past this the oldest go, so that memory does not grow with the shot.


class View(NamedTuple):
    frame: int
    picture: np.ndarray  # [H,W,3]: bytes, or floats in 0..1
    figures: Figures | None


class GrownSet:
    def __init__(self, conditions: Conditions, estimate_depth: DepthEstimator) -> None:
        assert conditions.source
        photo_set, w2c, _, object_masks, self._action, _ = conditions.source
        self._scenery = Scenery(photo_set, with_people=bool(conditions.figures), object_masks=object_masks)
        self._cameras, self._size = conditions.cameras.relative_to(w2c), conditions.size
        self._estimate_depth = estimate_depth
        self._cloud = Cloud(np.empty((0, 3), np.float32), np.empty((0, 3), np.uint8))
        self._coarse, self._widths = self._cloud.points, np.empty(0, np.float32)  # for the depth buffer

    def __len__(self) -> int:
        return len(self._cloud.points)

    def learn_from(self, views: Sequence[View]) -> None:
        """Depth is dear, so only the few views that show the most that is new are used."""
        for _ in range(_MOST_VIEWS):
            unknown = np.array(list(map_on_all_cores(lambda view: np.isinf(self._depths(view)).mean(), views)))
            # Its depth is fitted to the rest of it, so a view that is nearly all new has to wait its turn.
            worth = np.where(unknown < 1 - _WORTH_GROWING, np.minimum(unknown, 1.2 - unknown), 0)
            if not (worth > _WORTH_GROWING).any():
                return
            self._add(views[best := int(worth.argmax())])
            views = [view for at, view in enumerate(views) if at != best and unknown[at] > _WORTH_GROWING]

    def _depths(self, view: View) -> np.ndarray:
        size = Size.of(view.picture)
        K, w2c = self._camera(view.frame, size)
        cells = self._scenery.coarse_surfaces.depths(self._action.parts(view.frame), K, w2c, size)
        depth_buffer.add_points(cells, self._coarse, self._widths, K, w2c)
        return cells

    def _add(self, view: View) -> None:
        """What the view shows where the set has nothing. If its depth will not fit the set's, it is left out."""
        (frame, picture, figures), size = view, Size.of(view.picture)
        (K, w2c), known = self._camera(frame, size), depth_buffer.to_pixels(self._depths(view), size)
        # What moves is never drawn just where it was asked for, and must not be left behind as scenery.
        of_objects = self._scenery.coarse_surfaces.depths(self._action.parts(frame), K, w2c, size, first=1)
        moving = np.isfinite(depth_buffer.to_pixels(of_objects, size))
        if figures:
            moving |= resize_mask(figures.body.max(axis=2), size) > 0
        still = ~grow(moving, round(16 * pixel_scale(picture)))
        picture = as_bytes(picture)
        estimate, shared = self._estimate_depth(picture, float(K[0, 0])), np.isfinite(known) & still
        if not (fit := fit_depth(estimate[shared], known[shared])):
            return
        depth = np.where(estimate > 0, np.maximum(fit[0] * estimate + fit[1], 0), 0).astype(np.float32)
        on_surface = grow(depth, 1) < CUT * -grow(-depth, 1)
        new = grow(np.isinf(known), 2 * CELL) & still & on_surface
        points, coarse = transform(np.linalg.inv(w2c), unproject(depth, K)), np.s_[::CELL, ::CELL]
        self._cloud = Cloud(
            _appended(self._cloud.points, points[new]),
            _appended(self._cloud.colours, picture[new]),
            self._scenery.cloud.hole_level,
        )
        self._coarse = _appended(self._coarse, points[coarse][new[coarse]], CELL**2)
        self._widths = _appended(self._widths, depth[coarse][new[coarse]] * np.float32(CELL / K[0, 0]), CELL**2)

    def patched(self, frame: int, drawn: Frame) -> Frame:
        """The photo's own points always win: the grown ones show only in holes."""
        if not (len(self) and drawn.hole_mask.any()):
            return drawn
        size = Size.of(drawn.render)
        grown = rasterise(self._cloud, *self._camera(frame, size), size)
        # Splats fade at a hole's rim, so where the grown points are solid they take the rim too.
        holes, covered = drawn.hole_mask > 0, grown.hole_mask == 0
        taken = holes & covered | grow(holes, 2) & ~grow(~covered, 2)
        return Frame(np.where(taken[..., None], grown.render, drawn.render), drawn.hole_mask & grown.hole_mask)

    def _camera(self, frame: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
        camera = self._cameras.take([frame]).resized(self._size, size)
        return camera.K[0], camera.w2c[0]


def _appended(held: np.ndarray, added: np.ndarray, points_each: int = 1) -> np.ndarray:
    return np.concatenate([held, added])[-_MAX_POINTS // points_each :]
