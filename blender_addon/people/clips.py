"""A motion on a character's timeline: as its action, or as a strip that blends in after those that it has."""

from collections.abc import Generator, Iterator

import bpy
import numpy as np

from shotwright_stage.errors import InputError
from shotwright_stage.motions.motion import Motion, join_frames
from shotwright_stage.people.bones import bone_rotations, pelvis_location, pelvis_of_channels
from shotwright_stage.people.skeleton import JOINT_NAMES

from ..curves import Channel, fill_action, play
from ..framing import evaluated
from ..sampling import at_frame


def add_clip(
    scene: bpy.types.Scene, character: bpy.types.Object, name: str, motion: Motion
) -> Generator[None, None, tuple[int, np.ndarray]]:
    """`motion` is at the scene's rate. Returns its first frame, and how it was moved to join on."""
    animation, data = character.animation_data_create(), character.shotwright_character
    rest = np.array([bone.bone.matrix_local for bone in pose_bones(character)])
    axes, pelvis = rest[:, :3, :3], rest[0, :3, 3]
    _push_down(animation)
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    start, overlap, placement, before = data.first_frame, 0, np.eye(4), None
    if strips:
        first, last = round(min(strip.frame_start for strip in strips)), round(max(strip.frame_end for strip in strips))
        overlap = join_frames(last - first + 1, len(motion.root), motion.fps)
        start = last - overlap
        with at_frame(scene, start):
            bones = pose_bones(evaluated(scene, character))
            before, location = np.array([bone.rotation_quaternion for bone in bones]), np.array(bones[0].location)
        placement = motion.placement_after(*pelvis_of_channels(before[0], location, axes, pelvis))

    def channels(placed: Motion) -> Iterator[Channel]:
        yield Channel('pose.bones["pelvis"].location', "pelvis", pelvis_location(placed, axes, pelvis))
        for at, bone in enumerate(JOINT_NAMES):
            quaternions = bone_rotations(placed.rotations[:, at], axes[at])
            if before is not None and quaternions[0] @ before[at] < 0:  # Strips are blended number by number.
                quaternions = -quaternions
            yield Channel(f'pose.bones["{bone}"].rotation_quaternion', bone, quaternions)

    yield from fill_action(action := bpy.data.actions.new(name), start, channels(motion.moved(placement)))
    data.action = action
    if strips:
        strip = _new_strip(animation, action)
        play(strip, action)
        strip.use_auto_blend, strip.blend_in, strip.extrapolation = False, overlap, "HOLD_FORWARD"
    else:
        play(animation, action)
    return start, placement


def remove_latest_clip(character: bpy.types.Object) -> None:
    animation, action = character.animation_data_create(), character.shotwright_character.action
    if animation.action == action:
        animation.action = None
    for track in list(animation.nla_tracks):
        for strip in [strip for strip in track.strips if strip.action == action]:
            track.strips.remove(strip)
            if not track.strips:
                animation.nla_tracks.remove(track)


def check_can_take_clip(character: bpy.types.Object) -> None:
    pose_bones(character)
    if character.mode == "EDIT" or (character.animation_data and character.animation_data.use_tweak_mode):
        raise InputError(f"{character.name} or one of its strips is being edited. Press Tab to leave that first.")


def pose_bones(character: bpy.types.Object) -> list[bpy.types.PoseBone]:
    """In SMPL-X's order."""
    if missing := [name for name in JOINT_NAMES if name not in character.pose.bones]:
        raise InputError(f"{character.name} has lost its bone {missing[0]}. Give that bone its name back.")
    return [character.pose.bones[name] for name in JOINT_NAMES]


def _push_down(animation: bpy.types.AnimData) -> None:
    if animation.action:
        strip = _new_strip(animation, animation.action)
        strip.blend_type, strip.extrapolation = animation.action_blend_type, animation.action_extrapolation
        animation.action = None


def _new_strip(animation: bpy.types.AnimData, action: bpy.types.Action) -> bpy.types.NlaStrip:
    track = animation.nla_tracks.new()
    track.name = action.name
    return track.strips.new(action.name, round(action.frame_range[0]), action)
