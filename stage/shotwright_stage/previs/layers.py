"""The set as two textured sheets: the photo, cut along its depth edges, and an invented background behind it.

Both are made once, in the photo's own pixels, so that what fills a hole stays put from frame to frame.
"""

from typing import NamedTuple

import numpy as np

from ..action.cutout import Cutout
from ..fill import fill_smoothly, resample
from ..masks import grow, pixel_scale
from .patches import fill_with_patches
from .surfaces import CUT, occluders

_MARGIN_OF_LONG_SIDE = 0.25
_BACKGROUND_CELL = 4


class Layer(NamedTuple):
    """A grid of quads between the lines `xs` and `ys` of the photo's image plane."""

    xs: np.ndarray
    ys: np.ndarray
    corners: np.ndarray  # [rows, columns, 4]: inverse depth at top left, top right, bottom left, bottom right
    texture: np.ndarray  # [H,W,3] uint8
    margin: int  # how far the texture reaches past the photo


def front_layer(photo: np.ndarray, disparity: np.ndarray) -> Layer:
    """One quad a pixel. It shares a corner only with neighbours on its own surface, so edges part cleanly."""
    around = _corners(np.pad(disparity, 1, mode="edge"))  # The four pixels at each vertex.
    corners = []
    for pixels in zip(*(_corners(neighbour) for neighbour in around), strict=True):
        joined = [(pixel < CUT * disparity) & (disparity < CUT * pixel) for pixel in pixels]
        corners.append(sum(pixel * join for pixel, join in zip(pixels, joined, strict=True)) / sum(joined))
    ys, xs = (np.arange(side + 1, dtype=np.float32) for side in disparity.shape)
    return Layer(xs, ys, np.stack(corners, axis=-1, dtype=np.float32), np.array(photo), 0)


def object_layer(photo: np.ndarray, cutout: Cutout) -> Layer:
    xs, ys, corners, texture, margin = front_layer(photo, 1 / cutout.depth)
    corners[~cutout.mask] = np.nan  # Such a quad fails every test, and so is not drawn.
    rows, columns = cutout.window
    return Layer(xs + np.float32(columns.start), ys + np.float32(rows.start), corners, texture, margin)


def back_layer(photo: np.ndarray, disparity: np.ndarray, focal_px: float) -> Layer:
    """One unbroken sheet: the photo without what stands in front, carried on past its borders."""
    scale = pixel_scale(photo)
    hiding, behind = occluders(disparity, focal_px)
    # Some of an object's colour is left just outside its outline, and in specks within it.
    hidden = ~grow(~grow(hiding, round(5 * scale)), round(2 * scale))
    shore = grow(behind, round(7 * scale)) & ~hidden
    picture = np.dstack([photo, np.log(disparity)]).astype(np.float32)
    if shore.any():
        picture = np.where(hidden[..., None], fill_smoothly(picture, shore), picture)
        picture[..., 3] = np.minimum(picture[..., 3], np.log(disparity))

    picture[..., :3] = fill_with_patches(picture[..., :3], ~hidden, picture[..., 3])

    margin = round(_MARGIN_OF_LONG_SIDE * max(disparity.shape))
    texture = _blur_outwards(
        np.pad(picture[..., :3], ((margin, margin), (margin, margin), (0, 0)), "symmetric"), margin
    )
    log_disparity = _blur_outwards(np.pad(picture[..., 3], margin, "edge")[..., None], margin)[..., 0]
    height, width = log_disparity.shape

    cells = max(round(_BACKGROUND_CELL * scale), 1)
    vertices = np.exp(resample(log_disparity, (width // cells + 1, height // cells + 1)))
    rings = 2.0 ** np.arange(-1, 6) * margin

    def lines(side: int, count: int) -> np.ndarray:
        return np.concatenate([-rings[::-1], np.linspace(0, side, count), side + rings], dtype=np.float32) - margin

    corners = np.stack(_corners(np.pad(vertices, len(rings), mode="edge")), axis=-1)
    xs, ys = lines(width, vertices.shape[1]), lines(height, vertices.shape[0])
    return Layer(xs, ys, corners, (texture + 0.5).astype(np.uint8), margin)


def _corners(grid: np.ndarray) -> tuple[np.ndarray, ...]:
    return grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]


def _blur_outwards(picture: np.ndarray, margin: int) -> np.ndarray:
    """Detail fades across the margin, so that the rim can be carried on to the horizon without streaks."""
    height, width = picture.shape[:2]
    inside = np.minimum.outer(*(np.minimum(np.arange(side), np.arange(side)[::-1]) for side in (height, width)))
    outside = 1 - inside.astype(np.float32) / margin
    planes = list(np.moveaxis(picture, 2, 0))
    for cell, start in ((margin / 24, 0.1), (margin / 3, 0.5)):
        coarse = (max(round(width / cell), 1), max(round(height / cell), 1))
        share = np.clip((outside - start) * 2, 0, 1)
        planes = [plane + share * (resample(resample(plane, coarse), (width, height)) - plane) for plane in planes]
    return np.dstack(planes)
