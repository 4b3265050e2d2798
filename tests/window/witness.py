"""Runs inside Blender's window, and keeps a file up to date with what is there. It presses nothing."""

import json
import sys
from pathlib import Path

import bpy

ADDON = "bl_ext.user_default.shotwright"
REPORT = Path(sys.argv[-1])
state = {"ticks": 0}


def box_of(part, window):
    return [part.x, window.height - part.y - part.height, part.x + part.width, window.height - part.y]


def report():
    window, scene = bpy.context.window_manager.windows[0], bpy.context.scene
    areas = {area.type: area for area in window.screen.areas}
    state.update(ticks=state["ticks"] + 1, areas=list(areas), frame=scene.frame_current, file=bpy.data.filepath)
    state["objects"] = {each.name: len(each.data.vertices) if each.type == "MESH" else 0 for each in scene.objects}
    state["bottom"] = max(box_of(area, window)[3] for area in areas.values())
    state["markers"] = [each.name for each in scene.timeline_markers]
    if view := areas.get("VIEW_3D"):
        state["regions"] = {region.type: box_of(region, window) for region in view.regions}
        state["has_floor"] = view.spaces.active.overlay.show_floor
        state["tab"] = next(region.active_panel_category for region in view.regions if region.type == "UI")
    if hasattr(scene, "shotwright"):
        session, chosen = sys.modules[f"{ADDON}.session"].current, scene.shotwright
        is_drawing = bool(session.preview and session.preview.waiting)
        state.update(busy=bool(session.activities) or is_drawing, errors=session.errors, notes=session.notes)
        state.update(takes=[each.name for each in bpy.data.movieclips], take=chosen.take and chosen.take.name)
        state.update(view=chosen.view, camera=scene.camera and scene.camera.name, prompt=chosen.prompt)
    REPORT.with_suffix(".new").write_text(json.dumps(state))
    REPORT.with_suffix(".new").replace(REPORT)
    return 0.05


preferences = bpy.context.preferences
preferences.view.show_splash, preferences.view.show_tooltips, preferences.view.smooth_view = False, False, 0
preferences.view.filebrowser_display_type = "SCREEN"  # There is no window manager to place a second window.
preferences.view.show_developer_ui = True  # So that the search finds Install from Disk.
bpy.app.timers.register(report, persistent=True)
