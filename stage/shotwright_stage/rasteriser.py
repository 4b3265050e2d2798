"""The point render that steers the model: the picture that Uni3C's PyTorch3D settings give.

Points are projected, sorted by depth, binned into small tiles, and blended front to back one tile at a time.
"""

import math

import numpy as np
from numba import njit

from .cloud import Cloud
from .conditions import Frame
from .conform import Size

RADIUS_OF_SHORT_SIDE = 0.004
POINTS_PER_PIXEL = 8

_RADIX_BITS = 11
# A tile's row is one wide vector, and the whole tile fits in a core's first cache.
_TILE_WIDTH, _TILE_HEIGHT = 16, 64
# Where each running sum starts within a row of a tile. CLEAR is the share of the background that still shows.
_RED, _GREEN, _BLUE, _CLEAR, _COUNT, _ROW = range(0, 6 * _TILE_WIDTH, _TILE_WIDTH)
_SPLAT = np.dtype([("x", "f4"), ("y", "f4"), ("red", "u1"), ("green", "u1"), ("blue", "u1"), ("pad", "u1")], align=True)
_TILES = np.dtype([("first", "u2"), ("across", "u1"), ("down", "u1")], align=True)

f32 = np.float32
index = np.uint64  # An unsigned index spares numba its test for negative ones.


def rasterise(cloud: Cloud, K: np.ndarray, w2c: np.ndarray, size: Size) -> Frame:
    """One frame. It releases the GIL, so frames can be drawn on all cores at once."""
    render = np.empty((size.height, size.width, 3), np.uint8)
    hole_mask = np.empty((size.height, size.width), np.uint8)
    radius = f32(RADIUS_OF_SHORT_SIDE * min(size))
    _draw(cloud.points, cloud.colours, (K @ w2c[:3]).astype(f32), radius, f32(cloud.hole_level), render, hole_mask)
    return Frame(render, hole_mask)


@njit(nogil=True, cache=True)
def _draw(
    points: np.ndarray,
    colours: np.ndarray,
    projection: np.ndarray,
    radius: f32,
    hole_level: f32,
    render: np.ndarray,
    holes: np.ndarray,
) -> None:
    height, width = holes.shape
    across, down = (width - 1) // _TILE_WIDTH + 1, (height - 1) // _TILE_HEIGHT + 1
    splats, touched, keys = _project(points, colours, projection, radius, across, down)
    order, starts = _bin_into_tiles(touched, _sort_by_depth(keys), across, down)
    sums = np.empty(_TILE_HEIGHT * _ROW, f32)
    for tile in range(across * down):
        left, top = tile % across * _TILE_WIDTH, tile // across * _TILE_HEIGHT
        _blend(splats, order[starts[tile] : starts[tile + 1]], radius, left, top, sums)
        rows, columns = slice(top, top + _TILE_HEIGHT), slice(left, left + _TILE_WIDTH)
        _resolve(sums, hole_level, render[rows, columns], holes[rows, columns])


@njit(inline="always")
def _cells(centre: f32, radius: f32, cell: int, count: int) -> tuple[int, int]:
    """The first and last of `count` cells, each `cell` pixels long, that a splat may touch."""
    first, last = math.floor(centre - radius) + 1, math.floor(centre + radius)
    return max(first, 0) // cell, min(last, cell * count - 1) // cell


@njit(nogil=True, cache=True, error_model="numpy")
def _project(
    points: np.ndarray, colours: np.ndarray, p: np.ndarray, radius: f32, across: int, down: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point in view: its splat, the tiles it touches, and a key that holds its depth above its index."""
    splats, touched = np.empty(len(points), _SPLAT), np.empty(len(points), _TILES)
    keys = np.empty(len(points), np.int64)
    count = 0
    for point in range(len(points)):
        a, b, c = points[point, 0], points[point, 1], points[point, 2]
        z = p[2, 0] * a + p[2, 1] * b + p[2, 2] * c + p[2, 3]
        # Less a half, so that pixel centres fall on whole numbers.
        x = (p[0, 0] * a + p[0, 1] * b + p[0, 2] * c + p[0, 3]) / z - f32(0.5)
        y = (p[1, 0] * a + p[1, 1] * b + p[1, 2] * c + p[1, 3]) / z - f32(0.5)
        if not (z > 0 and -radius < x < across * _TILE_WIDTH + radius and -radius < y < down * _TILE_HEIGHT + radius):
            continue
        left, right = _cells(x, radius, _TILE_WIDTH, across)
        top, bottom = _cells(y, radius, _TILE_HEIGHT, down)
        if left > right or top > bottom:
            continue
        splat, tiles = splats[count], touched[count]
        splat.x, splat.y = x, y
        splat.red, splat.green, splat.blue = colours[point, 0], colours[point, 1], colours[point, 2]
        tiles.first, tiles.across, tiles.down = top * across + left, right - left + 1, bottom - top + 1
        keys[count] = np.int64(f32(z).view(np.int32)) << 32 | count  # Positive floats sort as their bits do.
        count += 1
    return splats, touched[:count], keys[:count]


@njit(nogil=True, cache=True)
def _sort_by_depth(keys: np.ndarray) -> np.ndarray:
    """A radix sort. It is stable, so points at one depth keep the photo's order, as in PyTorch3D."""
    spare = np.empty_like(keys)
    mask = (1 << _RADIX_BITS) - 1
    for shift in range(32, 64, _RADIX_BITS):
        counts = np.zeros(mask + 2, np.int64)
        for key in keys:
            counts[index((key >> shift & mask) + 1)] += 1
        slots = np.cumsum(counts)
        for key in keys:
            digit = index(key >> shift & mask)
            spare[index(slots[digit])] = key
            slots[digit] += 1
        keys, spare = spare, keys
    return keys


@njit(nogil=True, cache=True)
def _bin_into_tiles(touched: np.ndarray, keys: np.ndarray, across: int, down: int) -> tuple[np.ndarray, np.ndarray]:
    """The splats of one tile after another, nearest first, and where each tile's run of them starts."""
    counts = np.zeros(across * down + 1, np.int64)
    for tiles in touched:
        for step in range(tiles.across * tiles.down):
            counts[_tile(tiles, step, across) + index(1)] += 1
    starts = np.cumsum(counts)
    slots = starts.copy()
    order = np.empty(starts[-1], np.uint32)
    for key in keys:
        splat = np.uint32(key)
        tiles = touched[splat]
        for step in range(tiles.across * tiles.down):
            tile = _tile(tiles, step, across)
            order[index(slots[tile])] = splat
            slots[tile] += 1
    return order, starts


@njit(inline="always")
def _tile(tiles: np.recarray, step: int, across: int) -> index:
    if step < tiles.across:
        return index(tiles.first + step)
    return index(tiles.first + step // tiles.across * across + step % tiles.across)


@njit(nogil=True, cache=True, error_model="numpy")
def _blend(splats: np.ndarray, order: np.ndarray, radius: f32, left: int, top: int, sums: np.ndarray) -> None:
    for slot in range(len(sums)):
        sums[slot] = _CLEAR <= slot % _ROW < _COUNT
    falloff = f32(1) / (radius * radius)
    for nearest in order:
        splat = splats[nearest]
        x, y = splat.x - f32(left), splat.y - f32(top)
        red, green, blue = f32(splat.red), f32(splat.green), f32(splat.blue)
        first, last = _cells(y, radius, 1, _TILE_HEIGHT)
        for row in range(first, last + 1):
            dy = f32(row) - y
            # The whole row, without a branch, compiles to a few vector instructions.
            for column in range(_TILE_WIDTH):
                dx = f32(np.int32(column)) - x
                at = index(row * _ROW + column)
                alpha = f32(1) - (dx * dx + dy * dy) * falloff
                hit = f32((alpha > 0) & (sums[at + index(_COUNT)] < f32(POINTS_PER_PIXEL)))
                weight = hit * alpha * sums[at + index(_CLEAR)]
                sums[at + index(_RED)] += weight * red
                sums[at + index(_GREEN)] += weight * green
                sums[at + index(_BLUE)] += weight * blue
                sums[at + index(_CLEAR)] -= weight
                sums[at + index(_COUNT)] += hit


@njit(nogil=True, cache=True)
def _resolve(sums: np.ndarray, hole_level: f32, render: np.ndarray, holes: np.ndarray) -> None:
    for row in range(holes.shape[0]):
        for column in range(holes.shape[1]):
            at = row * _ROW + column
            behind = sums[at + _CLEAR] * hole_level
            render[row, column, 0] = np.uint8(sums[at + _RED] + behind)
            render[row, column, 1] = np.uint8(sums[at + _GREEN] + behind)
            render[row, column, 2] = np.uint8(sums[at + _BLUE] + behind)
            holes[row, column] = 255 if sums[at + _COUNT] == 0 else 0
