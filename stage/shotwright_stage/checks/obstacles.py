"""Where a path goes through what the photo shows, or through a stand-in."""

import numpy as np

from ..cameras import project
from ..masks import grow, pixel_scale
from ..shot import Shot
from ..stand_in_rasteriser import are_crossed

_STEPS = 8  # between two frames
_SAME_SURFACE = 1.15  # A larger jump in depth is an outline, which a path may pass behind.


class Obstacles:
    """Objects and the people who are played will not stay where the photo has them, and so are none."""

    def __init__(self, shot: Shot) -> None:
        scenery, self._stand_ins = shot.scenery, shot.stand_ins
        self._K, self.depth = scenery.photo_set.K, scenery.depth
        if masks := [mask for mask in (scenery.person_mask, *scenery.object_masks) if mask is not None]:
            moving = grow(np.maximum.reduce(masks), round(10 * pixel_scale(self.depth)) + 1)
            self.depth = np.where(moving, np.float32(0), self.depth)

    def beyond(self, path: np.ndarray) -> np.ndarray:
        """For each frame of the path, [F,3], whether it has gone into a surface and not yet come out."""
        times = np.arange((len(path) - 1) * _STEPS + 1) / _STEPS
        points = np.column_stack([np.interp(times, np.arange(len(path)), axis) for axis in path.T])
        surface = self._depth_at(points)
        is_behind = (points[:, 2] > surface) & (surface > 0)
        is_joined = np.maximum(surface[1:], surface[:-1]) < _SAME_SURFACE * np.minimum(surface[1:], surface[:-1])
        enters = np.append(False, is_behind[1:] & ~is_behind[:-1] & is_joined)
        last_in, last_out = (np.maximum.accumulate(times * each) for each in (enters, ~is_behind))
        flags = (last_in > last_out)[::_STEPS]
        flags[np.ceil(times[enters]).astype(int)] = True
        if self._stand_ins:
            for frame in range(1, len(path)):
                flags[frame] |= are_crossed(self._stand_ins, path[frame - 1 : frame + 1], [frame - 1, frame])
        return flags

    def _depth_at(self, points: np.ndarray) -> np.ndarray:
        """Along the photo's ray through each; 0 where it shows nothing."""
        pixels = project(np.where(points[:, 2:] > 1e-6, points, (1e6, 0, 1)), self._K)
        inside = np.all((pixels >= 0) & (pixels < self.depth.shape[::-1]), axis=1)
        columns, rows = np.where(inside[:, None], pixels, 0).astype(int).T
        return self.depth[rows, columns] * inside
