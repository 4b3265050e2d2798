"""From scene space to the screen (MotionCanvas, section 3.2): each point is moved, then seen through the camera."""

import numpy as np

from .. import depth_buffer
from ..cameras import NEAREST_METRES, pixels_in_view, project, unproject
from ..conform import window_spans
from ..depth import edge_mask, fill_missing
from ..masks import grow, pixel_scale
from ..parallel import map_on_all_cores
from ..pivot import foreground
from ..rotations import transform
from ..shot import Shot
from ..tracks import Kind, Tracks
from .cutout import Cutout
from .pulling import moved

_CAMERA_GRID = 14, 9  # columns and rows; the paper found that sparser tracks leave the camera's move ambiguous
_TRACKS_PER_OBJECT = 12
_BEHIND = 1.08  # A point is hidden by what is nearer than it by this factor.
_BODY_POINT_METRES = 0.04


def trace(shot: Shot) -> Tracks:
    tracer, handles = _Tracer(shot), shot.action.handles
    seeds = [tracer.camera_seeds(), *map(_object_seeds, shot.scenery.cutouts)]
    kinds = [Kind.OBJECT if owner else Kind.CAMERA for owner, points in enumerate(seeds) for _ in points]
    kinds += [Kind.PIN if handle.is_pin else Kind.DRAG for handle in handles]

    def at_frame(frame: int) -> tuple[np.ndarray, ...]:
        parts = shot.action.parts(frame)
        points = np.concatenate([*map(moved, seeds, parts), shot.action.paths[frame]])
        return *tracer.see(points, frame), tracer.boxes(frame)

    positions, visible, boxes = map(np.array, zip(*map_on_all_cores(at_frame, range(len(shot.cameras))), strict=True))
    return Tracks(positions.astype(np.float32), visible, np.array(kinds, np.uint8), boxes.astype(np.float32))


def _object_seeds(cutout: Cutout) -> np.ndarray:
    """Spread out: each is the farthest from those before it."""
    points = unproject(cutout.depth, cutout.K)[cutout.core]
    points = points[:: len(points) // 2000 + 1]
    pixels = project(points, cutout.K)
    distances, chosen = np.full(len(points), np.inf), [np.linalg.norm(pixels - pixels.mean(0), axis=1).argmin()]
    while len(chosen) < min(_TRACKS_PER_OBJECT, len(points)):
        distances = np.minimum(distances, np.linalg.norm(pixels - pixels[chosen[-1]], axis=1))
        chosen.append(distances.argmax())
    return points[chosen]


class _Tracer:
    def __init__(self, shot: Shot) -> None:
        self._shot, self._surfaces = shot, shot.scenery.coarse_surfaces
        self._objects = [cutout.points() for cutout in shot.scenery.cutouts]

    def see(self, points: np.ndarray, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Their pixels, and whether each shows there."""
        shot, K, w2c = self._shot, self._shot.cameras.K[frame], self._shot.cameras.w2c[frame]
        nearest = self._surfaces.depths(shot.action.parts(frame), K, w2c, shot.size)
        if shot.cast:
            bodies = shot.cast.vertices(frame).astype(np.float32)
            depth_buffer.add_points(nearest, bodies, np.full(len(bodies), _BODY_POINT_METRES, np.float32), K, w2c)
        if drawn := shot.drawn_stand_ins(frame):
            nearest = np.minimum(nearest, drawn.depth[:: depth_buffer.CELL, :: depth_buffer.CELL])
        seen, (pixels, visible) = transform(w2c, points.astype(float)), pixels_in_view(points, K, w2c, shot.size)
        columns, rows = (pixels[visible] // depth_buffer.CELL).astype(int).T
        visible[visible] = seen[visible, 2] < _BEHIND * nearest[rows, columns]
        return pixels, visible

    def boxes(self, frame: int) -> np.ndarray:
        cameras, boxes = self._shot.cameras, np.zeros((len(self._objects), 5))
        for box, points, part in zip(boxes, self._objects, self._shot.action.parts(frame)[1:], strict=True):
            projection = (cameras.K[frame] @ cameras.w2c[frame, :3]).astype(np.float32)
            x, y, z = projection[:, :3] @ moved(points, part).T + projection[:, 3:]
            if (ahead := z > NEAREST_METRES).any():
                x, y = x[ahead] / z[ahead], y[ahead] / z[ahead]
                box[:] = x.min() - 0.5, y.min() - 0.5, x.max() + 0.5, y.max() + 0.5, z[ahead].mean()
        return boxes

    def camera_seeds(self) -> np.ndarray:
        """One in each cell of a grid over the first frame, and more wherever a later window would start with few."""
        candidates, shot = np.random.default_rng(0).permutation(self._calm_points()), self._shot
        chosen = np.zeros(len(candidates), bool)
        for span in window_spans(len(shot.cameras)):
            pixels, visible = self.see(candidates, span.start)
            cells = np.where(visible, pixels * _CAMERA_GRID // shot.size @ (1, _CAMERA_GRID[0]), -1)
            filled, firsts = np.unique(cells, return_index=True)
            bare = (filled >= 0) & ~np.isin(filled, cells[chosen])
            if bare.sum() > (filled >= 0).sum() / 2:
                chosen[firsts[bare]] = True
        return candidates[chosen]

    def _calm_points(self) -> np.ndarray:
        """Points of the set that are away from its edges, and from all that is likely to move."""
        scenery, action = self._shot.scenery, self._shot.action
        stride = max(int(pixel_scale(scenery.depth)), 1)  # A large photo needs no finer a search.
        depth, K = scenery.depth[::stride, ::stride], scenery.photo_set.K.copy()
        K[:2, 2] += (stride - 1) / 2
        K[:2] /= stride
        masks = (scenery.person_mask, scenery.movers, *scenery.object_masks)
        moving = [mask[::stride, ::stride] > 0 for mask in masks if mask is not None]
        restless = np.logical_or.reduce([depth == 0, edge_mask(fill_missing(depth)), *moving])
        margin, step = round(6 * pixel_scale(depth)) + 1, round(8 * pixel_scale(depth)) + 1
        calm = ~grow(restless, margin)
        if (background := calm & ~grow(foreground(depth), margin)).mean() > 0.1:
            calm = background
        points = unproject(depth, K)[::step, ::step][calm[::step, ::step]]
        of_set = action.parts(0)[0]
        for anchor, reach in zip(of_set.anchors, of_set.reaches, strict=True):
            points = points[np.linalg.norm(points - anchor, axis=1) > 1.2 * reach]
        return points
