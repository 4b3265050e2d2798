"""A clip's motion on another picture (MotionCanvas, section 4.3). It needs no depth and no camera."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .cameras import Cameras, centred_intrinsics, first_model_camera
from .conditions import Conditions, Frame
from .conform import Size
from .errors import InputError
from .fill import fill_smoothly, resample
from .parallel import map_on_all_cores
from .previs.renderer import paint
from .tracks import Tracks

_CELL = 12  # pixels; about half the way from one track to the next


def transferred(photo: np.ndarray, tracks: Tracks) -> Conditions:
    """The render is the photo, warped along the tracks. Only previs reads it."""
    size, count = Size.of(photo), len(tracks.positions)
    photo = np.array(photo)

    def frames() -> Iterator[Frame]:
        return map_on_all_cores(lambda at: _warped(photo, tracks, at), range(count))

    unmoving = Cameras.checked(centred_intrinsics(max(size), size), np.tile(first_model_camera(1), (count, 1, 1)))
    return Conditions(photo, unmoving, frames, tracks=tracks, drawn_from=tuple)


def without_regions(tracks: Tracks, regions: np.ndarray) -> Tracks:
    """Less the tracks and boxes that start within these boxes: things that an edit removed must not go on moving."""

    def outside(points: np.ndarray) -> np.ndarray:
        within = [((points >= box[:2]) & (points <= box[2:])).all(axis=1) for box in regions]
        return ~np.any([np.zeros(len(points), bool), *within], axis=0)

    kept, boxes = outside(tracks.positions[0]), outside((tracks.boxes[0, :, :2] + tracks.boxes[0, :, 2:4]) / 2)
    if not kept.any():
        raise InputError("Every track is left out. Leave out less of the picture.")
    positions, visible = tracks.positions[:, kept], tracks.visible[:, kept]
    return replace(tracks, positions=positions, visible=visible, kinds=tracks.kinds[kept], boxes=tracks.boxes[:, boxes])


def _spread(places: np.ndarray, values: np.ndarray, size: Size) -> np.ndarray:
    """[H,W,C]: a smooth field that has about these values at these pixels."""
    grid = Size(-(-size.width // _CELL), -(-size.height // _CELL))
    sums, counts = np.zeros((grid.height, grid.width, values.shape[1]), np.float32), np.zeros(grid[::-1], np.float32)
    columns, rows = np.clip(places * grid // size, 0, np.subtract(grid, 1)).astype(int).T
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    field = fill_smoothly(sums / np.maximum(counts, 1)[..., None], counts > 0)
    return np.dstack([resample(field[..., channel], size) for channel in range(values.shape[1])])


def _warped(photo: np.ndarray, tracks: Tracks, frame: int) -> Frame:
    size, visible = Size.of(photo), tracks.visible[frame]
    steps = tracks.positions[frame] - tracks.positions[0]
    arrived = _spread(tracks.positions[frame, visible], steps[visible], size)
    sources = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) + 0.5 for side in size))) - arrived
    x, y = sources[..., 0], sources[..., 1]
    known = (x >= 0) & (x < size.width) & (y >= 0) & (y < size.height)
    if (first := tracks.visible[0]).any():  # Where a thing has left, the photo must not show it again.
        left = _spread(tracks.positions[0, first], steps[first], size).reshape(-1, 2)
        miss = np.abs(left.take((y.astype(np.int32) * size.width + x.astype(np.int32)) * known, axis=0) - arrived)
        known &= np.maximum(miss[..., 0], miss[..., 1]) < _CELL
    picture = np.full_like(photo, 127)
    paint(photo, 0, known.astype(np.float32), sources, picture)
    return Frame(picture, ~known * np.uint8(255))
