from collections.abc import Generator

import bpy
import numpy as np
from mathutils import Vector

from shotwright_protocol.progress import Progress
from shotwright_stage.checks.finding import Finding

from ..curves import curves_of
from ..framing import require_camera
from ..lookup import find_object, find_scene, push_undo
from ..moves import rebasing
from ..people import activities as people
from ..people.character import cast_of
from ..session import Activity, current, redraw
from ..set_object import level_in_metres, require_set
from ..shot_reading import read_shot
from ..worker.filmed import FilmedShot
from ..worker.messages import Check
from .report import Note, Report, mark, staging_of


def check(scene_id: int) -> Activity:
    shot, times = yield from read_shot(scene_id)
    report = yield from look_over(scene_id, None, shot, times)
    has_news(report)
    return ""


def look_over(
    scene_id: int, camera_id: int | None, shot: FilmedShot, times: np.ndarray
) -> Generator[Progress, None, Report]:
    scene = find_scene(scene_id)
    camera, end = require_camera(scene) if camera_id is None else find_object(camera_id), scene.frame_end
    subjects = [(each.name, each.session_uid) for each in (*(character for character, _ in cast_of(scene)), camera)]
    staging = staging_of(scene)
    checked = yield from current.worker().call(Check(shot, level_in_metres(require_set(scene))))

    def noted(finding: Finding) -> Note:
        first, last = (min(round(times[at]), end) for at in (finding.first, finding.last))
        return Note(finding, first, last, *subjects[-1 if finding.actor is None else finding.actor])

    report = Report(scene_id, subjects[-1][1], list(map(noted, checked.findings)), staging)
    if report.notes or camera_id is None:  # Among several cameras, a sound one must not hide another's faults.
        mark(find_scene(scene_id), report.notes)
        current.report = report
        redraw("WINDOW", area_type="DOPESHEET_EDITOR")
    return report


def has_news(report: Report) -> bool:
    """Whether it holds a fault that the artist has not been told of. From now on they have."""
    told = current.faults_told.get(report.camera_id, set())
    current.faults_told[report.camera_id] = found = {(note.finding.kind, note.subject_id) for note in report.notes}
    return bool(found - told)


def fix(report: Report, note: Note) -> Activity:
    """And then checks again."""
    scene_id, finding = report.scene_id, note.finding
    find_scene(scene_id).camera = find_object(report.camera_id)
    current.notes.pop("shot", None)  # It may say that this finding stopped the shot.
    if finding.fix == "rebase":
        said = yield from rebasing.rebase(scene_id, 1)
    elif finding.fix == "shorten":
        said = yield from rebasing.shorten(scene_id, finding.amount)
    elif finding.fix == "follow":
        said = yield from people.follow(scene_id, note.subject_id)
    elif finding.fix == "lock":
        find_object(note.subject_id).shotwright_character.lock_to_ground = True
        said = yield from people.read_again(scene_id, note.subject_id)
    else:
        said = _lift(
            find_object(note.subject_id), finding.amount * require_set(find_scene(scene_id)).matrix_world.median_scale
        )
    yield from check(scene_id)
    return said


def _lift(character: bpy.types.Object, height: float) -> str:
    parent = character.parent and (character.parent.matrix_world @ character.matrix_parent_inverse).to_3x3()
    step = parent.inverted() @ Vector((0, 0, height)) if parent else Vector((0, 0, height))
    field = "delta_location" if curves_of(character, "location") else "location"  # Keys would put that back.
    setattr(character, field, getattr(character, field) + step)
    push_undo()
    return ""
