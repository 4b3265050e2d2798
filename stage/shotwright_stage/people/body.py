from dataclasses import dataclass

import numpy as np

from ..rotations import turn
from .skeleton import pose_joints


@dataclass(frozen=True)
class Body:
    """One person's shape at rest, skinned to SMPL-X's joints."""

    name: str
    vertices: np.ndarray  # [V,3] float32
    faces: np.ndarray  # [M,3] int32
    joints: np.ndarray  # [55,3]
    weights: np.ndarray  # [V,55]
    correctives: np.ndarray | None  # [54,3,3,V,3]: how each entry of a joint's rotation matrix moves each vertex
    relaxed_hands: np.ndarray  # [30,3]: axis-angle, in SMPL's axes

    @property
    def height(self) -> float:
        return float(self.vertices[:, 2].max())

    def posed(self, local: np.ndarray, root: np.ndarray) -> np.ndarray:
        """[...,V,3] for rotations, [...,55,3,3], and the pelvis's place. Several frames at once are much quicker."""
        vertices = self.vertices
        if self.correctives is not None:
            vertices = vertices + np.tensordot(
                (local[..., 1:, :, :] - np.eye(3)).astype(np.float32), self.correctives, 3
            )
        turns, places = pose_joints(self.joints, local, root)
        of_joints = np.concatenate([turns, (places - turn(turns, self.joints))[..., None]], axis=-1, dtype=np.float32)
        of_vertices = np.tensordot(of_joints, self.weights, (-3, 1))  # [...,3,4,V]
        moved = (of_vertices[..., :3, :] * vertices.swapaxes(-1, -2)[..., None, :, :]).sum(axis=-2)
        return (moved + of_vertices[..., 3, :]).swapaxes(-1, -2)
