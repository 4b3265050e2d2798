"""Boxes drawn on the photo, as places in the set; and the spline that joins them."""

from typing import NamedTuple

import numpy as np

from ..cameras import Cameras, project, translation
from ..errors import InputError

_MIN_BOX_PIXELS = 2


class Placement(NamedTuple):
    centre: np.ndarray  # [3], in the set's frame
    scale: np.ndarray  # [3], along the level world's axes


def at_depth(pixel: np.ndarray, depth: float, K: np.ndarray) -> np.ndarray:
    return np.linalg.solve(K, (*pixel, 1)) * depth


def point_under(points: np.ndarray, K: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """The point that this pixel sees, at the depth of the nearest pixel that has one."""
    if not len(points):
        raise InputError("The objects leave no point of the set to go by.")
    x, y, z = K.astype(np.float32) @ points.T
    return at_depth(pixel, float(z[((x / z - pixel[0]) ** 2 + (y / z - pixel[1]) ** 2).argmin()]), K)


def centre_of(points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Of their box, whose edges run along the columns of `axes`."""
    along = points @ axes
    return axes @ (along.min(axis=0) + along.max(axis=0)) / 2


def box_around(points: np.ndarray, K: np.ndarray) -> np.ndarray:
    """Left, top, right and bottom."""
    scaled = K @ points.T  # In rows, which numpy reduces ten times as fast.
    pixels = scaled[:2] / scaled[2]
    return np.concatenate([pixels.min(axis=1), pixels.max(axis=1)])


def place_in_box(
    points: np.ndarray, centre: np.ndarray, axes: np.ndarray, K: np.ndarray, box: np.ndarray, depth: float | None
) -> Placement:
    """Where an object must be, and how large, to fill `box` in the photo. `axes` has the level world's as columns.

    Its lowest point comes to `depth`. With none it keeps its size, so a smaller box is farther away.
    """
    if not (np.isfinite(box).all() and (box[2:] - box[:2]).min() >= _MIN_BOX_PIXELS):
        raise InputError("The box is too small. Give its left, top, right and bottom, in that order.")
    local, place, scale = (points - centre) @ axes, np.array(centre, float), np.ones(3)
    foot = project(points, K)[:, 1].argmax()
    for _ in range(40):
        offsets = (local * scale) @ axes.T
        place *= (place[2] if depth is None else depth - offsets[foot, 2]) / place[2]
        if not place[2] + offsets[:, 2].min() > 0:
            raise InputError("At that size the object would reach behind the camera. Draw a smaller box.")
        seen = box_around(place + offsets, K)
        wider, taller = np.sqrt((box[2:] - box[:2]) / np.maximum(seen[2:] - seen[:2], 1e-3))  # Half steps settle.
        place[:2] += (box[:2] + box[2:] - seen[:2] - seen[2:]) / 2 * place[2] / np.diag(K)[:2]
        nearer = np.sqrt(wider * taller) if depth is None else 1
        place, scale = place / nearer, scale * (wider, taller, taller) / nearer
    return Placement(place, scale)


def ground_under(box: np.ndarray) -> np.ndarray:
    """The pixel on which a thing in this box stands."""
    return np.array([(box[0] + box[2]) / 2, box[3]])


def pose_of(placement: Placement, centre: np.ndarray, axes: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """For `Action.poses`. `turn` is 3x3, in the level world."""
    about_centre = np.eye(4)
    about_centre[:3, :3] = axes @ turn @ np.diag(placement.scale) @ axes.T
    return translation(placement.centre) @ about_centre @ translation(-centre)


def locked_to_screen(poses: np.ndarray, K: np.ndarray, cameras: Cameras) -> np.ndarray:
    """Poses that the cameras see as the photo's camera, whose intrinsics are `K`, sees `poses`."""
    unzoom = np.tile(np.eye(4), (len(cameras), 1, 1))
    unzoom[:, :3, :3] = np.linalg.inv(cameras.K) @ K
    return np.linalg.inv(cameras.w2c) @ unzoom @ poses


def catmull_rom_slopes(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each key, that of the line between its neighbours. `values` is [K,C]."""
    at = np.arange(len(times))
    before, after = np.maximum(at - 1, 0), np.minimum(at + 1, len(times) - 1)
    return (values[after] - values[before]) / np.maximum(times[after] - times[before], 1e-9)[:, None]


def catmull_rom(times: np.ndarray, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """[F,C]. It holds still before the first key and after the last."""
    slopes, position = catmull_rom_slopes(times, values), np.interp(frames, times, np.arange(len(times)))
    before = position.astype(int)
    after, t = np.minimum(before + 1, len(times) - 1), (position - before)[:, None]
    span, rise = (times[after] - times[before])[:, None], values[after] - values[before]
    return (
        values[before]
        + rise * t * t * (3 - 2 * t)
        + span * t * (1 - t) * (slopes[before] * (1 - t) - slopes[after] * t)
    )
