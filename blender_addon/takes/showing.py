"""The chosen take: over the camera view, and in the sequencer."""

import bpy

from ..action.pieces import pieces
from ..people.character import characters
from ..session import current
from ..set_object import active_set
from . import library

_TOP_CHANNEL = 128
_OWED_FLOOR = "shotwright_owed_floor"


def choose_take(scene: bpy.types.Scene, clip: bpy.types.MovieClip) -> None:
    scene.shotwright.take, scene.shotwright.view = clip, "TAKE"
    own = [strip for owner, strip in strips_of(clip) if owner == scene]
    if not own and library.path_of(clip).is_file():
        own = [_add_strip(scene, clip)]
    # Takes on higher channels would hide this one.
    files = {each.filepath for each in library.takes_of(scene)}
    for strip in (each for each in _strips(scene) if each.type == "MOVIE" and each.filepath in files):
        for shown in own:
            overlaps = (
                strip.frame_final_start < shown.frame_final_end and shown.frame_final_start < strip.frame_final_end
            )
            if overlaps and strip.channel >= shown.channel:
                strip.mute = strip.filepath != clip.filepath


def withdraw(clip: bpy.types.MovieClip) -> None:
    for scene, strip in strips_of(clip):
        _strips(scene).remove(strip)
    for camera in bpy.data.cameras:
        for background in [each for each in camera.background_images if each.clip == clip][::-1]:
            camera.background_images.remove(background)


def strips_of(clip: bpy.types.MovieClip) -> list[tuple[bpy.types.Scene, bpy.types.bpy_struct]]:
    scenes = [scene for scene in bpy.data.scenes if scene.sequence_editor and not scene.library]
    movies = [(scene, strip) for scene in scenes for strip in _strips(scene) if strip.type == "MOVIE"]
    return [(scene, strip) for scene, strip in movies if strip.filepath == clip.filepath]


def _add_strip(scene: bpy.types.Scene, clip: bpy.types.MovieClip) -> bpy.types.bpy_struct:
    strips, path = _strips(scene), library.path_of(clip)
    channel = min(max((strip.channel for strip in strips), default=0) + 1, _TOP_CHANNEL)
    strip = strips.new_movie(path.stem, clip.filepath, channel, clip.frame_start, fit_method="STRETCH")
    library.read_as_srgb(strip)
    if bpy.app.version >= (5, 0):
        for workspace in bpy.data.workspaces:
            workspace.sequencer_scene = workspace.sequencer_scene or scene
    return strip


def _strips(scene: bpy.types.Scene) -> bpy.types.bpy_prop_collection:
    editor = scene.sequence_editor_create()
    return editor.strips if bpy.app.version >= (4, 4) else editor.sequences


def use_true_colours(scene: bpy.types.Scene) -> bool:
    """The sequencer puts finished video through the view transform again, which dulls it. True if that was changed."""
    view = scene.view_settings
    if (view.view_transform, view.look) == ("Standard", "None"):
        return False
    view.view_transform, view.look = "Standard", "None"
    return True


def shows_take(scene: bpy.types.Scene) -> bool:
    return scene.shotwright.view == "TAKE" and scene.shotwright.take is not None


def show_over_camera(scene: bpy.types.Scene) -> None:
    with current.changing_only_the_look(scene):
        _clear_the_view(scene, shows_take(scene))
        _set_backgrounds(scene, shows_take(scene))
    _match_floors()


def _clear_the_view(scene: bpy.types.Scene, clear: bool) -> None:
    """Blender draws boxes and bones over a camera's background."""
    set_ = active_set(scene)
    for view_layer in scene.view_layers:
        for drawn_on_top in (set_, set_ and set_.shotwright.pivot, *characters(scene), *pieces(scene)):
            if drawn_on_top and drawn_on_top.name in view_layer.objects:
                drawn_on_top.hide_set(clear, view_layer=view_layer)


@bpy.app.handlers.persistent
def _match_floors(*unused: object) -> None:
    """The floor is drawn over it too. Undo leaves screens as they are, so each remembers for itself what it is owed."""
    with_takes = {window.screen for window in bpy.context.window_manager.windows if shows_take(window.scene)}
    for screen in bpy.data.screens:
        hides, is_owed = screen in with_takes, screen.get(_OWED_FLOOR)
        for overlay in (area.spaces.active.overlay for area in screen.areas if area.type == "VIEW_3D"):
            if overlay.show_floor if hides else is_owed:
                overlay.show_floor = overlay.show_axis_x = overlay.show_axis_y = not hides
                screen[_OWED_FLOOR] = hides


def _set_backgrounds(scene: bpy.types.Scene, shown: bool) -> None:
    """Ours is the one in front that shows a take. A solved camera's is behind, for CG to go over."""
    for camera in (each for each in scene.objects if each.type == "CAMERA" and not each.data.library):
        backgrounds = camera.data.background_images
        ours = [
            each for each in backgrounds if each.clip and library.SET in each.clip and each.display_depth == "FRONT"
        ]
        is_solved = any(each.clip and library.SET in each.clip for each in backgrounds) and not ours
        if shown and camera == scene.camera and not (ours or is_solved):
            ours = [background := backgrounds.new()]
            background.source, background.display_depth = "MOVIE_CLIP", "FRONT"
            background.alpha, background.frame_method = 1, "STRETCH"
        for background in ours:
            background.clip, background.show_background_image = scene.shotwright.take or background.clip, shown
            camera.data.show_background_images |= shown


def register() -> None:
    for handlers in (bpy.app.handlers.undo_post, bpy.app.handlers.redo_post):
        handlers.append(_match_floors)


def unregister() -> None:
    for handlers in (bpy.app.handlers.undo_post, bpy.app.handlers.redo_post):
        handlers.remove(_match_floors)
