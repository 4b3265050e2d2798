"""Takes that an undo dropped, that came after the last save, or whose folder has moved."""

from contextlib import suppress
from pathlib import Path

import bpy

from ..set_object import active_set
from ..worker.records import decode_take, records_folder
from . import library, showing


def recover_takes() -> None:
    """They come back into the list only, so that undo still undoes what the scene shows."""
    for scene in bpy.data.scenes:
        if (set_ := active_set(scene)) and not scene.library:
            folders = [library.takes_folder(scene), library.unsaved_folder()]
            for clip in library.takes_of(scene):
                _relink(clip, folders)
            known = {library.path_of(clip) for clip in library.takes_of(scene)}
            for folder in folders:
                _adopt(folder, set_.shotwright.uid, known)


def remove_take(scene: bpy.types.Scene, clip: bpy.types.MovieClip) -> None:
    """Its files stay. The set remembers it, or it would be recovered."""
    take = library.record_of(clip)
    scene.shotwright.set.shotwright.removed_takes += f"{take.id} "
    showing.withdraw(clip)
    bpy.data.movieclips.remove(clip)
    if left := library.takes_of(scene):
        showing.choose_take(scene, left[-1])
    else:
        scene.shotwright.view = "SET"


def _relink(clip: bpy.types.MovieClip, folders: list[Path]) -> None:
    take, lost = library.record_of(clip), library.path_of(clip)
    if lost.is_file():
        return
    for path in (folder / lost.name for folder in (*folders, Path(take.path).parent)):
        with suppress(OSError):
            if path.is_file() and (there := decode_take(take.record(path).read_bytes())) and there.id == take.id:
                for user in (*(strip for _, strip in showing.strips_of(clip)), clip):
                    user.filepath = library.stored_path(path)
                return


def _adopt(folder: Path, set_uid: str, known: set[Path]) -> None:
    removed = "".join(each.shotwright.removed_takes for each in bpy.data.objects if each.shotwright.uid == set_uid)
    for record in records_folder(folder, set_uid).glob("*.json"):
        if (video := folder / record.stem) not in known and video.is_file():
            with suppress(OSError, RuntimeError):  # It cannot be read, by us or by Blender.
                if (take := decode_take(record.read_bytes())) and take.id not in removed:
                    library.add_take(video, take)
