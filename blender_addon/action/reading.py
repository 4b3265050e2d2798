"""What Blender has made of the objects and handles, as plain arrays."""

import bpy
import numpy as np

from shotwright_stage.errors import InputError

from ..framing import evaluated
from ..worker.filmed import Design, HandleData
from .pieces import matrix_in_set, objects_and_handles, pixels_of, rest_matrix


def current_matrices(scene: bpy.types.Scene, set_: bpy.types.Object) -> np.ndarray:
    """[N,4,4]: of each object and then each handle, after keys, parents and constraints, in the set's frame."""
    objects, handles = objects_and_handles(scene)
    posed_set = evaluated(scene, set_)
    return np.reshape([matrix_in_set(evaluated(scene, each), posed_set) for each in objects + handles], (-1, 4, 4))


def design_of(scene: bpy.types.Scene, frames: list[np.ndarray]) -> Design:
    """`frames` has `current_matrices` at each of the times."""
    objects, handles = objects_and_handles(scene)
    if any(len(frame) != len(objects) + len(handles) for frame in frames):
        raise InputError("An object or handle comes or goes during the shot. Move it out of view instead.")
    matrices = np.array(frames)
    rests = np.reshape([rest_matrix(each) for each in objects], (-1, 4, 4))
    held = [
        HandleData(
            rest_matrix(handle)[:3, 3],
            handle.empty_display_size * float(np.linalg.norm(matrix[:3, :3], axis=0).max()),
            handle.shotwright_piece.pixel,
            objects.index(handle.parent) + 1 if handle.parent in objects else None,
            handle.shotwright_piece.role == "PIN",
        )
        for handle, matrix in zip(handles, matrices[0, len(objects) :], strict=True)
    ]
    poses, paths = matrices[:, : len(objects)] @ np.linalg.inv(rests), matrices[:, len(objects) :, :3, 3]
    return Design(list(map(pixels_of, objects)), rests[:, :3, 3], poses, held, paths)
