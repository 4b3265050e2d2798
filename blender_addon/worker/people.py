"""The worker's tasks for characters."""

from dataclasses import replace
from pathlib import Path

import msgspec

from shotwright_protocol.client import Client
from shotwright_protocol.progress import Progress, Watcher
from shotwright_protocol.tasks import PeopleResult
from shotwright_stage.motions.clip import make_clip
from shotwright_stage.motions.motion_file import read_recording
from shotwright_stage.motions.recording import Recording
from shotwright_stage.people.alignment import align
from shotwright_stage.people.body_file import load_body
from shotwright_stage.people.bones import corrective_shapes
from shotwright_stage.people.cast import Actor, Cast
from shotwright_stage.people.colours import paint_body
from shotwright_stage.people.hamer import hand_fitter
from shotwright_stage.photo_file import decode_png

from . import sets
from .filmed import Performer, Performers
from .messages import Align, ClipRead, FindPeople, PeopleFound, Placed, ReadClip


def read_clip(task: ReadClip, watch: Watcher) -> ClipRead:
    watch(Progress("Reading the motion"))
    recording = (
        Recording("Armature", task.rig, "Z", stated_fps=task.fps)
        if task.rig
        else read_recording(Path(task.path), task.clip)
    )
    folder, shape = Path(task.smplx_folder) if task.smplx_folder else None, task.shape or recording.shape
    body, is_new = load_body(shape, folder), task.shape is None
    clip = make_clip(recording, body, task.reading)
    return ClipRead(
        clip.motion.resampled(task.fps),
        clip.camera and clip.camera.resampled(clip.motion.fps, task.fps),
        clip.reading,
        clip.summary,
        recording.dialect,
        recording.clips,
        shape,
        paint_body(body, folder),
        replace(body, correctives=None) if is_new else None,
        corrective_shapes(body) if is_new else None,
    )


def find_people(task: FindPeople, watch: Watcher) -> PeopleFound:
    with Client(task.address, watch) as client:
        found = PeopleResult.pack(*client.find_people(decode_png(task.png)))
    return PeopleFound(msgspec.json.encode(found).decode())


def place(task: Align, watch: Watcher) -> Placed:
    watch(Progress("Aligning"))
    photo_set, crowd = sets.restore(task.stored), sets.crowd_of(task.stored)
    return Placed(*align(task.joints, task.height, photo_set, task.level, crowd, task.person))


def cast_of(performers: Performers) -> Cast | None:
    return Cast([_actor(each) for each in performers.meshes]) if performers.meshes else None


def _actor(mesh: Performer) -> Actor:
    hands = hand_fitter(Path(mesh.hamer_file), mesh.hamer_frames, mesh.faces, mesh.mano) if mesh.hamer_file else None
    return Actor(mesh.faces, mesh.colours, mesh.hands, mesh.vertices.__getitem__, hands)
