import bpy
import numpy as np

from shotwright_stage.action.placing import catmull_rom_slopes

from ..curves import curves_of


def key_smoothly(
    scene: bpy.types.Scene, piece: bpy.types.Object, path: str, at_rest: np.ndarray, frame: int, value: np.ndarray
) -> None:
    """Adds a key, and joins all the keys by a Catmull-Rom spline, which Bezier keys can follow exactly."""
    start = {} if curves_of(piece, path) else {scene.frame_start: at_rest}
    for at, keyed in (start | {frame: value}).items():
        setattr(piece, path, keyed)
        piece.keyframe_insert(path, frame=at, group="Object Transforms")
    for curve in curves_of(piece, path).values():
        points = np.array([key.co for key in curve.keyframe_points])
        directions = np.column_stack([np.ones(len(points)), catmull_rom_slopes(points[:, 0], points[:, 1:])])
        thirds = np.diff(points[:, 0], prepend=points[0, 0] - 1, append=points[-1, 0] + 1) / 3
        for at, key in enumerate(curve.keyframe_points):
            key.interpolation, key.handle_left_type, key.handle_right_type = "BEZIER", "FREE", "FREE"
            key.handle_left = points[at] - thirds[at] * directions[at]
            key.handle_right = points[at] + thirds[at + 1] * directions[at]
        curve.update()
    scene.frame_set(scene.frame_current)
