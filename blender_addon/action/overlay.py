"""Shows the design twice: dashed where things go in the set, and solid where the camera will see them go."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import bpy
import numpy as np

from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.rotations import transform
from shotwright_stage.tracks import Kind, Tracks, box_colour

from ..drawing import draw_lines, joined, outline_of

if TYPE_CHECKING:
    from ..worker.filmed import FilmedShot

COLOURS = {Kind.CAMERA: (0.8, 0.8, 0.8), Kind.OBJECT: (1, 0.6, 0.1), Kind.PIN: (0.2, 0.8, 1), Kind.DRAG: (1, 1, 0.1)}
_TRAIL_FRAMES = 12  # of the many tracks. A handle's shows whole.


@dataclass
class Paths:
    set_id: int
    times: np.ndarray  # the scene's frames at which the shot was read
    size: tuple[int, int]
    in_set: list[tuple[np.ndarray, tuple[float, ...]]]  # each piece's path, with its colour
    tracks: Tracks
    is_stale: bool = False

    @classmethod
    def of(
        cls, set_: bpy.types.Object, times: np.ndarray, shot: "FilmedShot", arrays: dict[str, np.ndarray]
    ) -> "Paths":
        design = shot.design
        in_set: list[tuple[np.ndarray, tuple[float, ...]]] = [
            (design.poses[:, at, :3] @ (*centre, 1), box_colour(at)) for at, centre in enumerate(design.centres)
        ]
        in_set += [(design.paths[:, at], COLOURS[Kind.DRAG]) for at in range(len(design.handles))]
        return cls(set_.session_uid, times, shot.view.size, in_set, Tracks.from_arrays(arrays, len(times)))

    @property
    def _opacity(self) -> float:
        return 0.25 if self.is_stale else 1

    def draw_in_set(self, set_: bpy.types.Object) -> None:
        for path, colour in self.in_set:
            dashes = transform(np.array(set_.matrix_world), to_blender_points(path))[: len(path) // 2 * 2]
            draw_lines(dashes, (*colour, self._opacity))

    def draw_on_screen(self, frame: float, corners: np.ndarray) -> None:
        """`corners` are those of the camera's frame, clockwise from the top right. A hidden point leaves no trail."""
        now, tracks = int(np.abs(self.times - frame).argmin()), self.tracks
        to_region = np.array([corners[0] - corners[3], corners[2] - corners[3]]) / np.reshape(self.size, (2, 1))

        def draw(pixels: np.ndarray, colour: tuple[float, ...], width: float) -> None:
            draw_lines(corners[3] + pixels.reshape(-1, 2) @ to_region, (*colour, self._opacity), width)

        for kind, colour in COLOURS.items():
            is_handle, own = kind >= Kind.PIN, tracks.kinds == kind
            span = slice(None) if is_handle else slice(max(now - _TRAIL_FRAMES, 0), now + 1)
            lines = joined(tracks.positions[span, own]).swapaxes(0, 1).reshape(-1, 2, 2)
            draw(lines[joined(tracks.visible[span, own]).T.reshape(-1, 2).all(axis=1)], colour, 1 + is_handle)
            cross = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)]) * (6 if is_handle else 2)
            draw(tracks.positions[now, own & tracks.visible[now]][:, None] + cross, colour, 1 + is_handle)
        for number, box in enumerate(tracks.boxes[now]):
            draw(outline_of(np.clip(box[:4], 0, self.size * 2)), box_colour(number), 2)
