"""What Blender has made of armatures and meshes at the current time, as plain arrays."""

import bpy
import numpy as np

from shotwright_stage.blender_camera import to_set_frame
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_BONES
from shotwright_stage.motions.recording import Rig
from shotwright_stage.rotations import inverse, transform

from ..framing import evaluated, frame_rate
from ..set_object import read_attribute
from ..worker.filmed import Performer, Performers
from .character import BODY_COLOUR, HAND, MANO, cast_of
from .clips import pose_bones


def current_vertices(scene: bpy.types.Scene, set_: bpy.types.Object) -> list[np.ndarray]:
    """Of each mesh in the shot, after keys, constraints and modifiers, in the set's frame."""
    meshes = []
    for character, mesh in cast_of(scene):
        posed = evaluated(scene, mesh)
        if mesh.mode == "EDIT" or character.mode == "EDIT":
            raise InputError("Leave Edit Mode first.")
        if mesh.hide_viewport or not posed.is_evaluated:
            raise InputError(f"{mesh.name} is disabled in viewports. Enable it, or disable it in renders too.")
        matrix = to_set_frame(np.array(posed.matrix_world), np.array(evaluated(scene, set_).matrix_world))
        meshes.append(transform(matrix, read_attribute(posed.data, "position", "vector", 3)))
    return meshes


def performers(scene: bpy.types.Scene, times: np.ndarray, frames: list[list[np.ndarray]]) -> Performers:
    """`frames` has `current_vertices` at each of the times."""
    listed, cast = [], cast_of(scene)
    if any(len(frame) != len(cast) for frame in frames):
        raise InputError("A character comes or goes during the shot. Move it out of view instead.")
    for (character, mesh), vertices in zip(cast, zip(*frames, strict=True), strict=True):
        posed, data = evaluated(scene, mesh).data, character.shotwright_character
        if any(len(each) != len(posed.vertices) for each in vertices) or not {BODY_COLOUR, HAND} <= {
            *posed.attributes.keys()
        }:
            raise InputError(f"A modifier on {mesh.name} rebuilds its mesh. Disable that modifier.")
        faces: np.ndarray = np.empty((len(posed.loop_triangles), 3), np.int32)
        posed.loop_triangles.foreach_get("vertices", faces.ravel())
        hand = read_attribute(posed, HAND, "value", 1)[:, 0]
        performer = Performer(
            faces,
            read_attribute(posed, BODY_COLOUR, "vector", 3),
            np.select([hand > 0.5, hand < -0.5], [1, 2]).astype(np.uint8),
            list(vertices),
            bpy.path.abspath(data.hamer_file),
            (times - data.first_frame) / frame_rate(scene) * data.first_fps,
            _mano(posed) if data.hamer_file and len(posed.vertices) == len(mesh.data.vertices) else None,
        )
        listed.append(performer)
    played = sorted({character.shotwright_character.person for character, _ in cast})
    return Performers(listed, played, scene.shotwright.mask_out_people)


def _mano(mesh: bpy.types.Mesh) -> np.ndarray | None:
    numbers = read_attribute(mesh, MANO, "value", 1, np.int32)[:, 0]
    ids = np.flatnonzero(numbers)
    return ids[numbers[ids].argsort()].reshape(2, -1) if len(ids) and len(ids) == numbers.max() else None


def current_joints(scene: bpy.types.Scene, character: bpy.types.Object) -> np.ndarray:
    """[55,3], in the armature's own space."""
    return np.array([bone.head for bone in pose_bones(evaluated(scene, character))])


def current_centre(scene: bpy.types.Scene, character: bpy.types.Object) -> np.ndarray:
    posed = evaluated(scene, character)
    return np.array(posed.matrix_world @ pose_bones(posed)[0].head)


def animated_frames(scene: bpy.types.Scene, armature: bpy.types.Object) -> np.ndarray:
    """Those of its action and strips, or the scene's if it moves only by constraints."""
    if len(armature.pose.bones) > MAX_BONES:
        raise InputError(f"{armature.name} has over {MAX_BONES} bones.")
    animation = armature.animation_data
    spans = [
        (strip.frame_start, strip.frame_end)
        for track in (animation.nla_tracks if animation else ())
        for strip in track.strips
    ]
    if animation and animation.action:
        spans.append(tuple(animation.action.frame_range))
    ends = np.round(spans or [scene.frame_start, scene.frame_end])
    return np.arange(ends.min(), ends.max() + 1)


def current_bones(scene: bpy.types.Scene, armature: bpy.types.Object) -> np.ndarray:
    """[J,4,4], in the world."""
    posed = evaluated(scene, armature)
    matrices: np.ndarray = np.empty((len(posed.pose.bones), 4, 4), np.float32)
    posed.pose.bones.foreach_get("matrix", matrices.ravel())
    return np.array(posed.matrix_world, np.float32) @ matrices.swapaxes(1, 2)  # Blender stores columns first.


def rig_of(armature: bpy.types.Object, frames: list[np.ndarray]) -> Rig:
    """`frames` has `current_bones` at each frame."""
    bones = list(armature.pose.bones)
    order = sorted(range(len(bones)), key=lambda at: len(bones[at].parent_recursive))
    names = tuple(bones[at].name for at in order)
    parents = tuple(names.index(bones[at].parent.name) if bones[at].parent else -1 for at in order)
    matrices = np.array(frames)[:, order]
    axes = matrices[..., :3, :3] / np.maximum(np.linalg.norm(matrices[..., :3, :3], axis=-2, keepdims=True), 1e-12)
    rest = np.array([bones[at].bone.matrix_local for at in order], np.float32)[:, :3, :3]
    return Rig(names, parents, matrices[..., :3, 3].astype(np.float64), axes @ inverse(rest))
