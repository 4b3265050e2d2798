import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from ..action.action import AT_REST, Part
from ..action.cutout import Cutout
from ..action.pulling import pull, pulls_of
from ..conform import Size
from ..fill import fill_smoothly
from ..photo_set import PhotoSet
from ..stand_ins import Drawn
from .erase import erase
from .figures import draw_clay
from .layers import Layer, back_layer, front_layer, object_layer
from .surfaces import sharp_disparity

f32 = np.float32
_NEAREST = f32(0.02)  # A point is dropped once the camera has come this close, as a share of its first depth.
_SEAM_PIXELS, _NOT_IN_PHOTO = 2.0, -2e4
_OBJECT_WINS = f32(1.1)  # What lay behind an object is a guess, which must not swallow it.


class Previs:
    def __init__(self, photo_set: PhotoSet, object_masks: Sequence[np.ndarray] = ()) -> None:
        self._K = photo_set.K
        self._objects = [object_layer(photo_set.photo, Cutout.of(photo_set, mask)) for mask in object_masks]
        if len(object_masks):
            photo_set = erase(photo_set, np.maximum.reduce(object_masks))
        disparity = sharp_disparity(photo_set)
        self._front = front_layer(photo_set.photo, disparity)
        self._back = back_layer(photo_set.photo, disparity, photo_set.K[0, 0])

    def draw(
        self,
        K: np.ndarray,
        w2c: np.ndarray,
        size: Size,
        body_depth: np.ndarray | None = None,
        parts: Sequence[Part] = (),
        stand_ins: Drawn | None = None,
    ) -> np.ndarray:
        """[H,W,3] uint8, for a camera given in the photo's frame. It releases the GIL."""
        picture = np.zeros((size.height, size.width, 3), np.uint8)
        nearness = np.zeros((size.height, size.width), f32)
        seen = np.zeros((size.height, size.width, 2), f32)
        of_set, projection = nearness, K @ w2c[:3]
        for layer, part in ((self._front, parts[0] if parts else AT_REST), (self._back, AT_REST)):
            self._draw_layer(layer, part, projection, nearness, seen)
            if stand_ins and layer is self._front:  # The back layer is a guess, and hides none of them.
                standing = stand_ins.covers(nearness)
            if body_depth is not None or self._objects:
                of_set = np.where(nearness == np.inf, of_set, nearness)
            paint(layer.texture, layer.margin, nearness, seen, picture)
        covered = nearness > 0
        if not covered.all():  # The camera looks where the photo never did.
            filled = fill_smoothly(picture, covered) if covered.any() else self._front.texture[::8, ::8].mean((0, 1))
            picture[:] = filled + 0.5
        if self._objects:
            behind = of_set / _OBJECT_WINS
            nearness = behind.copy()
            for layer, part in zip(self._objects, parts[1:], strict=True):
                self._draw_layer(layer, part, projection, nearness, seen)
            nearness *= nearness > behind
            of_set = np.maximum(of_set, nearness)
            if stand_ins:
                standing &= stand_ins.covers(nearness)
            paint(self._objects[0].texture, 0, nearness, seen, picture)
        if stand_ins:
            picture[standing], seen[standing] = stand_ins.colours[standing], _NOT_IN_PHOTO
            of_set = np.where(standing, 1 / stand_ins.depth, of_set)
        if body_depth is not None:
            draw_clay(body_depth, of_set, np.linalg.inv(K), picture, seen)
        return _soften_seams(picture, seen, _SEAM_PIXELS * max(self._K[0, 0] / K[0, 0], 1))

    def _draw_layer(
        self, layer: Layer, part: Part, projection: np.ndarray, nearness: np.ndarray, seen: np.ndarray
    ) -> None:
        warp = projection @ part.pose
        warp[:, :3] = warp[:, :3] @ np.linalg.inv(self._K)
        pulls = pulls_of(part, self._K, projection[:, :3])
        _draw_quads(layer.xs, layer.ys, layer.corners, warp.astype(f32), pulls if len(pulls) else None, nearness, seen)


@njit(inline="always")
def _vertex(warp: np.ndarray, pulls: np.ndarray | None, u: f32, v: f32, disparity: f32) -> tuple[f32, ...]:
    """Where a point of the photo lands, then four values that are linear across the screen."""
    x, y, z = warp[0, 3], warp[1, 3], warp[2, 3]
    if pulls is not None:  # Numba compiles this away for a layer that nothing pulls.
        offset = pull(u, v, f32(1) / disparity, pulls)
        x, y, z = x + offset[0], y + offset[1], z + offset[2]
    shrink = f32(1) / (warp[2, 0] * u + warp[2, 1] * v + warp[2, 2] + z * disparity)
    x = (warp[0, 0] * u + warp[0, 1] * v + warp[0, 2] + x * disparity) * shrink - f32(0.5)
    y = (warp[1, 0] * u + warp[1, 1] * v + warp[1, 2] + y * disparity) * shrink - f32(0.5)
    return x, y, shrink, disparity * shrink, u * shrink, v * shrink


@njit(nogil=True, cache=True, error_model="numpy")
def _draw_quads(
    xs: np.ndarray,
    ys: np.ndarray,
    corners: np.ndarray,
    warp: np.ndarray,
    pulls: np.ndarray | None,
    nearness: np.ndarray,
    seen: np.ndarray,
) -> None:
    """For each pixel, the inverse depth of the nearest quad and the place in the photo that it shows."""
    height, width = nearness.shape
    slack = f32(1e-3)  # Rounding must not open a crack between neighbours.
    for row in range(len(ys) - 1):
        for column in range(len(xs) - 1):
            a = _vertex(warp, pulls, xs[column], ys[row], corners[row, column, 0])
            b = _vertex(warp, pulls, xs[column + 1], ys[row], corners[row, column, 1])
            c = _vertex(warp, pulls, xs[column], ys[row + 1], corners[row, column, 2])
            d = _vertex(warp, pulls, xs[column + 1], ys[row + 1], corners[row, column, 3])
            if not (min(a[2], b[2], c[2], d[2]) > 0 and max(a[2], b[2], c[2], d[2]) * _NEAREST < 1):
                continue
            left = max(math.ceil(min(a[0], b[0], c[0], d[0])), 0)
            right = min(math.floor(max(a[0], b[0], c[0], d[0])), width - 1)
            top = max(math.ceil(min(a[1], b[1], c[1], d[1])), 0)
            bottom = min(math.floor(max(a[1], b[1], c[1], d[1])), height - 1)
            for y in range(top, bottom + 1):
                for x in range(left, right + 1):
                    if nearness[y, x] == np.inf:
                        continue
                    # The diagonal from b to c splits the quad, and its side picks the triangle.
                    along_x, along_y, x_from_b, y_from_b = c[0] - b[0], c[1] - b[1], f32(x) - b[0], f32(y) - b[1]
                    side = along_x * y_from_b - along_y * x_from_b
                    tip = a if side * (along_x * (a[1] - b[1]) - along_y * (a[0] - b[0])) > 0 else d
                    tip_x, tip_y = tip[0] - b[0], tip[1] - b[1]
                    per_area = f32(1) / (along_x * tip_y - along_y * tip_x)
                    of_tip, of_c = side * per_area, (x_from_b * tip_y - y_from_b * tip_x) * per_area
                    of_b = f32(1) - of_tip - of_c
                    near = of_tip * tip[3] + of_b * b[3] + of_c * c[3]
                    if min(of_tip, of_b, of_c) > -slack and nearness[y, x] < near < np.inf:
                        grow = f32(1) / (of_tip * tip[2] + of_b * b[2] + of_c * c[2])
                        nearness[y, x] = near
                        seen[y, x, 0] = (of_tip * tip[4] + of_b * b[4] + of_c * c[4]) * grow
                        seen[y, x, 1] = (of_tip * tip[5] + of_b * b[5] + of_c * c[5]) * grow


@njit(inline="always")
def _catmull_rom(t: f32) -> tuple[f32, f32, f32, f32]:
    s = f32(1) - t
    bell = f32(0.5) * t * s
    return -bell * s, s + bell * (f32(2) - f32(3) * t), t + bell * (f32(2) - f32(3) * s), -bell * t


@njit(nogil=True, cache=True, fastmath={"contract", "reassoc"})
def paint(texture: np.ndarray, margin: int, nearness: np.ndarray, seen: np.ndarray, picture: np.ndarray) -> None:
    """Colour the pixels just drawn, and mark them as infinitely near so that later layers stay behind."""
    rows, columns = texture.shape[:2]
    texels = texture.reshape(-1)
    for y in range(nearness.shape[0]):
        for x in range(nearness.shape[1]):
            if not 0 < nearness[y, x] < np.inf:
                continue
            nearness[y, x] = np.inf
            u, v = seen[y, x, 0] + f32(margin - 0.5), seen[y, x, 1] + f32(margin - 0.5)
            left, top = math.floor(u), math.floor(v)
            across, down = _catmull_rom(u - f32(left)), _catmull_rom(v - f32(top))
            red = green = blue = f32(0.5)
            for j in range(4):
                start = min(max(top + j - 1, 0), rows - 1) * columns
                for i in range(4):
                    at = np.uint64(3 * (start + min(max(left + i - 1, 0), columns - 1)))
                    weight = across[i] * down[j]
                    red += weight * f32(texels[at])
                    green += weight * f32(texels[at + np.uint64(1)])
                    blue += weight * f32(texels[at + np.uint64(2)])
            for channel, value in enumerate((red, green, blue)):
                picture[y, x, channel] = np.uint8(min(max(value, f32(0)), f32(255)))


@njit(nogil=True, cache=True)
def _soften_seams(picture: np.ndarray, seen: np.ndarray, jump: float) -> np.ndarray:
    """Antialias where neighbouring pixels show distant parts of the photo, so that outlines do not crawl."""
    result = picture.copy()
    for y in range(1, picture.shape[0] - 1):
        for x in range(1, picture.shape[1] - 1):
            bend = f32(0)
            for axis in range(2):
                bend = max(bend, abs(seen[y, x - 1, axis] + seen[y, x + 1, axis] - f32(2) * seen[y, x, axis]))
                bend = max(bend, abs(seen[y - 1, x, axis] + seen[y + 1, x, axis] - f32(2) * seen[y, x, axis]))
            if bend > jump:
                for channel in range(3):
                    total = 4 + 4 * picture[y, x, channel] + picture[y - 1, x, channel] + picture[y + 1, x, channel]
                    result[y, x, channel] = (total + picture[y, x - 1, channel] + picture[y, x + 1, channel]) // 8
    return result
