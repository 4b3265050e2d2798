"""What the People panel's buttons do."""

import dataclasses
import itertools
from collections.abc import Generator
from pathlib import Path

import bpy
import msgspec
import numpy as np
from mathutils import Matrix

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.progress import Progress
from shotwright_stage.blender_camera import level_world_matrix, to_set_frame
from shotwright_stage.errors import InputError
from shotwright_stage.motions.clip import Reading
from shotwright_stage.motions.recording import check_motion_length
from shotwright_stage.people.body_file import Shape
from shotwright_stage.people.follow import follow_offsets

from ..framing import frame_rate, require_camera
from ..lookup import find_object, find_scene, push_undo, server_address
from ..preferences import preferences
from ..sampling import at_frame, in_slices, sample
from ..session import Activity, current
from ..set_object import active_set, level_in_metres, read_set, require_set
from ..worker.messages import Align, ClipRead, FindPeople, ReadClip
from . import builder, cameras, clips, reading
from .character import characters

Source = str | int  # a file's path, or an armature's id


def import_motion(scene_id: int, source: Source) -> Activity:
    """A new character, which then goes to stand where the next free person in the photo stands."""
    read = yield from _read(scene_id, source, None)

    character_id = yield from in_slices("Building the character", _add_character(find_scene(scene_id), source, read))
    push_undo()
    if not active_set(find_scene(scene_id)):
        return f"{read.summary} Load a photo, then press Align."
    return f"{read.summary} {(yield from align(scene_id, character_id))}"


def append_clip(scene_id: int, character_id: int, source: Source) -> Activity:
    read = yield from _read(scene_id, source, character_id)
    character = find_object(character_id)
    clips.check_can_take_clip(character)
    character.shotwright_character.clip = 1
    yield from in_slices("Keying", _add_clip(find_scene(scene_id), character, source, read), must_finish=True)
    push_undo()
    return read.summary


def read_again(scene_id: int, character_id: int) -> Activity:
    source, read = yield from _read_latest(scene_id, character_id)
    character = find_object(character_id)
    clips.check_can_take_clip(character)
    clips.remove_latest_clip(character)
    yield from in_slices("Keying", _add_clip(find_scene(scene_id), character, source, read), must_finish=True)
    push_undo()
    return read.summary


def add_solved_camera(scene_id: int, character_id: int) -> Activity:
    _, read = yield from _read_latest(scene_id, character_id)
    if not read.camera:
        raise InputError("The motion's file no longer holds a camera.")
    character = find_object(character_id)
    data = character.shotwright_character
    cameras.add_solved_camera(character, read.camera, data.clip_frame, np.reshape(data.clip_placement, (4, 4)))
    push_undo()
    return "Its camera is now a child of the character."


def align(scene_id: int, character_id: int) -> Activity:
    set_, problem = require_set(find_scene(scene_id)), ""
    set_id = set_.session_uid
    if not set_.shotwright.people and find_object(character_id).shotwright_character.person:
        try:
            found = yield from current.worker().call(FindPeople(server_address(), read_set(set_).png))
            find_object(set_id).shotwright.people = found.people
        except (InputError, ProtocolError) as error:
            problem = f"People could not be looked for, so it stands in view; press Align to try again. {error}"

    scene, character, set_ = find_scene(scene_id), find_object(character_id), find_object(set_id)
    data, level = character.shotwright_character, level_in_metres(set_)
    with at_frame(scene, scene.frame_start):
        joints = reading.current_joints(scene, character)
    placed = yield from current.worker().call(Align(read_set(set_), level, joints, data.height, data.person))

    character, set_ = find_object(character_id), find_object(set_id)
    matrix = level_world_matrix(np.array(set_.matrix_world), level) @ placed.matrix
    if not character.parent:
        character.parent, character.matrix_parent_inverse = set_, set_.matrix_world.inverted()
    character.matrix_world = Matrix(matrix.tolist())
    pivot = set_.shotwright.pivot
    if character.shotwright_character.person == 1 and pivot and not pivot.children:  # Uni3C pivots on the person.
        pivot.location.z = -(to_set_frame(matrix, np.array(set_.matrix_world)) @ (*joints[0], 1))[2]
    push_undo()
    return problem or placed.how


def follow(scene_id: int, character_id: int) -> Activity:
    scene = find_scene(scene_id)
    first, fps = scene.frame_start, frame_rate(scene)
    frames = np.arange(first, scene.frame_end + fps / 4 + 1)  # The model's last frames may lie past the range.
    centres = yield from sample(
        scene_id, frames, "Reading the character", lambda at: reading.current_centre(at, find_object(character_id))
    )
    cameras.follow(
        require_camera(find_scene(scene_id)), find_object(character_id), first, follow_offsets(np.array(centres), fps)
    )
    push_undo()
    return ""


def _read_latest(scene_id: int, character_id: int) -> Generator[Progress, None, tuple[Source, ClipRead]]:
    """The latest clip's source, as the character's settings now describe it."""
    data = find_object(character_id).shotwright_character
    if not (data.source_armature or data.source_file):
        raise InputError("The armature that this clip came from was removed.")
    source = data.source_armature.session_uid if data.source_armature else data.source_file
    chosen = Reading(**{field.name: getattr(data, field.name) for field in dataclasses.fields(Reading)})
    return source, (yield from _read(scene_id, source, character_id, chosen, data.clip))


def _read(
    scene_id: int, source: Source, character_id: int | None, chosen: Reading | None = None, clip: int = 1
) -> Generator[Progress, None, ClipRead]:
    folder, shape = bpy.path.abspath(preferences().smplx_folder), None
    if character_id is not None:
        data = find_object(character_id).shotwright_character
        if data.is_smplx and not folder:
            raise InputError("This character has an SMPL-X body. Set the SMPL-X folder to give it more motion.")
        folder, shape = folder if data.is_smplx else "", msgspec.json.decode(data.shape, type=Shape)
    rig, fps = None, frame_rate(find_scene(scene_id))
    if isinstance(source, int):
        frames = reading.animated_frames(find_scene(scene_id), find_object(source))
        check_motion_length(len(frames))
        bones = yield from sample(
            scene_id, frames, "Reading the armature", lambda at: reading.current_bones(at, find_object(source))
        )
        rig = reading.rig_of(find_object(source), bones)
    path = source if isinstance(source, str) else ""
    return (yield from current.worker().call(ReadClip(path, rig, clip, chosen or Reading(), folder, shape, fps)))


def _add_character(scene: bpy.types.Scene, source: Source, read: ClipRead) -> Generator[bool | None, None, int]:
    assert read.body
    played = {each.shotwright_character.person for each in characters(scene)}
    character = yield from builder.new_character(scene, _name(source), read.body, read.correctives)
    data = character.shotwright_character
    data.shape, data.is_smplx = msgspec.json.encode(read.shape).decode(), bool(preferences().smplx_folder)
    data.person = next(number for number in itertools.count(1) if number not in played)
    data.first_frame = scene.frame_start
    yield from _add_clip(scene, character, source, read)
    yield True  # Blender's first look at hundreds of shape keys takes a slice of its own.
    builder.bring_on(scene, character)
    if scene == bpy.context.scene:
        bpy.context.view_layer.objects.active = character
        character.select_set(True)
    return character.session_uid


def _add_clip(
    scene: bpy.types.Scene, character: bpy.types.Object, source: Source, read: ClipRead
) -> Generator[None, None, None]:
    data = character.shotwright_character
    builder.repaint(character, read.paint)
    data.clip_frame, placement = yield from clips.add_clip(scene, character, _name(source), read.motion)
    data.clip_placement = placement.ravel().tolist()
    for name, value in dataclasses.asdict(read.reading).items():
        setattr(data, name, value)
    if character.animation_data.action:
        data.first_fps = data.fps
    data.source_file, data.source_armature = (source, None) if isinstance(source, str) else ("", find_object(source))
    data.dialect, data.clip_count, data.has_camera = read.dialect, read.clips, read.camera is not None


def _name(source: Source) -> str:
    return Path(source).stem[:40] if isinstance(source, str) else f"{find_object(source).name[:30]} Character"
