"""What the last check found. Markers name each finding on the timeline, and a band shows how long it lasts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import bpy

from shotwright_stage.checks.finding import TITLES, Finding

from ..drawing import fill
from ..session import current

_MARK = "Check: "
_BAND_PIXELS = 42  # the height of the markers' row
_handlers: list[Any] = []


class Note(NamedTuple):
    finding: Finding
    first: int  # the scene's frames
    last: int
    subject: str  # the camera or the character
    subject_id: int


@dataclass
class Report:
    scene_id: int
    camera_id: int
    notes: list[Note]
    staging: tuple
    is_stale: bool = False


def staging_of(scene: bpy.types.Scene) -> tuple:
    """The scene's own settings that a check depends on."""
    render, chosen = scene.render, (scene.camera, scene.shotwright.set)
    timing, shape = (scene.frame_start, scene.frame_end, render.fps), (render.resolution_x, render.resolution_y)
    return timing, shape, [each and each.session_uid for each in chosen]


def report_on(scene: bpy.types.Scene) -> Report | None:
    if not (report := current.report) or report.scene_id != scene.session_uid:
        return None
    report.is_stale |= report.staging != staging_of(scene)
    return report


def mark(scene: bpy.types.Scene, notes: list[Note]) -> None:
    markers = scene.timeline_markers
    for marker in [each for each in markers if each.name.startswith(_MARK) and not each.camera]:
        markers.remove(marker)
    for frame in sorted({note.first for note in notes}):
        titles = dict.fromkeys(TITLES[note.finding.kind] for note in notes if note.first == frame)
        markers.new(_MARK + ", ".join(titles), frame=frame).select = False


def _draw_bands() -> None:
    report, view = report_on(bpy.context.scene), bpy.context.region.view2d
    height = _BAND_PIXELS * bpy.context.preferences.system.ui_scale
    for note in report.notes if report else ():
        left, right = (view.view_to_region(frame, 0, clip=False)[0] for frame in (note.first - 0.5, note.last + 0.5))
        fill((left, 0, right, height), (1, 0.25, 0.15, 0.1 if report and report.is_stale else 0.3))


def register() -> None:
    _handlers.append(bpy.types.SpaceDopeSheetEditor.draw_handler_add(_draw_bands, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handlers.pop(), "WINDOW")
