"""Lines and pictures, for draw handlers."""

from collections.abc import Sequence
from typing import Any

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

_QUAD = (0, 1, 2), (0, 2, 3)


def draw_lines(points: np.ndarray, colour: Sequence[float], width: float = 2) -> None:
    """Each two of the points, [2N,2] or [2N,3], are the ends of a line."""
    if not len(points):
        return
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.bind()
    shader.uniform_float("color", colour)
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * (bpy.context.preferences.system.ui_scale or 1))
    in_space = np.pad(points, ((0, 0), (0, 3 - points.shape[1]))).astype(np.float32, order="C")
    _blend(shader, batch_for_shader(shader, "LINES", {"pos": in_space}))


def fill(box: Sequence[float], colour: Sequence[float]) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.bind()
    shader.uniform_float("color", colour)
    _blend(shader, batch_for_shader(shader, "TRIS", {"pos": outline_of(np.array(box))[::2].tolist()}, indices=_QUAD))


def draw_texture(texture: gpu.types.GPUTexture, corners: list[Any], bottom_first: bool = False) -> None:
    """`corners` run clockwise from the top right, as a camera's frame does. Blender's images store the bottom first."""
    shader, top, bottom = gpu.shader.from_builtin("IMAGE"), int(bottom_first), int(not bottom_first)
    quad = {"pos": corners, "texCoord": ((1, top), (1, bottom), (0, bottom), (0, top))}
    shader.bind()
    shader.uniform_sampler("image", texture)
    batch_for_shader(shader, "TRIS", quad, indices=_QUAD).draw(shader)


def draw_caption(text: str, corner: Sequence[float], is_right: bool) -> None:
    """Inside a bottom corner of a picture."""
    scale = bpy.context.preferences.system.ui_scale
    blf.size(0, 12 * scale)
    width, margin = blf.dimensions(0, text)[0], 6 * scale
    left, bottom = corner[0] - is_right * (width + 2 * margin), corner[1]
    fill((left, bottom, left + width + 2 * margin, bottom + 22 * scale), (0, 0, 0, 0.6))
    blf.color(0, 1, 1, 1, 1)
    blf.position(0, left + margin, bottom + margin, 0)
    blf.draw(0, text)


def outline_of(box: np.ndarray) -> np.ndarray:
    return joined(box[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])


def joined(path: np.ndarray) -> np.ndarray:
    """The lines from each point to the next."""
    return path.repeat(2, axis=0)[1:-1]


def _blend(shader: gpu.types.GPUShader, batch: gpu.types.GPUBatch) -> None:
    gpu.state.blend_set("ALPHA")
    batch.draw(shader)
    gpu.state.blend_set("NONE")
