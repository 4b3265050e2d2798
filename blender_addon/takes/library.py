"""A set's takes. Each is a movie clip that carries its record; the takes' folder has another copy of that."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import bpy

from shotwright_stage.errors import InputError

from ..framing import frame_rate
from ..set_object import active_set

if TYPE_CHECKING:
    from ..worker.records import Take

# On a take's clip.
SET, RECORD, SOLVED_CAMERAS = "shotwright_set", "shotwright_take", "shotwright_solved_cameras"


def unsaved_folder() -> Path:
    return Path.home() / "Shotwright"


def takes_folder(scene: bpy.types.Scene) -> Path:
    chosen = scene.shotwright.takes_folder or "//shotwright"
    if chosen.startswith("//") and not bpy.data.is_saved:
        return unsaved_folder()
    return Path(bpy.path.abspath(chosen)).expanduser().resolve()


def stored_path(path: Path) -> str:
    """Relative if it is in the project's folder, so that it moves with that."""
    beside_blend = bpy.data.is_saved and path.is_relative_to(Path(bpy.data.filepath).resolve().parent)
    return bpy.path.relpath(str(path)) if beside_blend else str(path)


def short_path(path: Path) -> str:
    """For the sidebar, which is narrow."""
    return stored_path(path).replace(str(unsaved_folder()), "~/Shotwright")


def add_take(path: Path, take: "Take") -> bpy.types.MovieClip:
    """The panel reads the record at each redraw, so what grows with the shot is kept apart or left out."""
    import msgspec

    if known := next((each for each in clips_of(take.set_uid) if record_of(each).id == take.id), None):
        return known
    clip = bpy.data.movieclips.load(stored_path(path))
    clip.frame_start = take.staging.frame_start
    read_as_srgb(clip)
    clip.use_fake_user = True  # Or it would be dropped from the file once another take is shown.
    if score := take.score:
        if score.cameras:
            clip[SOLVED_CAMERAS] = msgspec.json.encode(score.cameras).decode()
        by_frame = {name: () for name in score.__struct_fields__ if name.startswith("frame_")}
        take = msgspec.structs.replace(take, score=msgspec.structs.replace(score, cameras=None, **by_frame))
    clip[SET], clip[RECORD] = take.set_uid, msgspec.json.encode(take).decode()
    return clip


def read_as_srgb(movie: bpy.types.bpy_struct) -> None:
    if movie.colorspace_settings.name != "sRGB":  # Setting it opens the file again.
        movie.colorspace_settings.name = "sRGB"


def takes_of(scene: bpy.types.Scene) -> list[bpy.types.MovieClip]:
    """Of its set, oldest first."""
    set_ = active_set(scene)
    return clips_of(set_.shotwright.uid) if set_ else []


def clips_of(set_uid: str) -> list[bpy.types.MovieClip]:
    clips = [clip for clip in bpy.data.movieclips if clip.get(SET) == set_uid and _decoded(str(clip.get(RECORD)))]
    return sorted(clips, key=lambda clip: (record_of(clip).number, record_of(clip).made))


def record_of(clip: bpy.types.MovieClip) -> "Take":
    if not (take := _decoded(str(clip.get(RECORD)))):
        raise InputError(f"{clip.name} is not a take, or a newer Shotwright made it.")
    return take


@functools.lru_cache(4096)
def _decoded(text: str) -> "Take | None":
    from ..worker.records import decode_take  # It would slow enabling the add-on.

    return decode_take(text)


def name_of(clip: bpy.types.MovieClip) -> str:
    return clip.name.replace(".mp4", "").replace(".mov", "")


def path_of(clip: bpy.types.MovieClip) -> Path:
    return Path(bpy.path.abspath(clip.filepath, library=clip.library)).resolve()


def video_of(clip: bpy.types.MovieClip) -> Path:
    if not (path := path_of(clip)).is_file():
        raise InputError(f"{path} is gone. Use File > External Data > Find Missing Files.")
    return path


def require_take(scene: bpy.types.Scene) -> bpy.types.MovieClip:
    if not scene.shotwright.take:
        raise InputError("Generate a take first.")
    record_of(scene.shotwright.take)
    return scene.shotwright.take


def require_filmed(scene: bpy.types.Scene) -> bpy.types.MovieClip:
    if not record_of(clip := require_take(scene)).camera:
        raise InputError("This take follows a video, and has no camera.")
    return clip


def require_solved(scene: bpy.types.Scene) -> bpy.types.MovieClip:
    if SOLVED_CAMERAS not in (clip := require_take(scene)):
        raise InputError("No camera could be solved for this take.")
    return clip


def require_extendable(scene: bpy.types.Scene) -> bpy.types.MovieClip:
    take = require_take(scene)
    if take.frame_start != scene.frame_start or abs(take.fps / frame_rate(scene) - 1) > 1e-4:
        raise InputError(f"The take starts at frame {take.frame_start}, at {take.fps:.5g} fps. The scene must too.")
    if scene.frame_end < (after := take.frame_start + take.frame_duration):
        raise InputError(f"Move the scene's end past the take's, which is frame {after - 1}.")
    return take
