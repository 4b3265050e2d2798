import bpy
import bpy.utils.previews

from . import library

_loaded: list[bpy.utils.previews.ImagePreviewCollection] = []


def icon_of(clip: bpy.types.MovieClip) -> int:
    """Blender reads the file in the background. 0 if there is none."""
    if not _loaded:
        _loaded.append(bpy.utils.previews.new())
    take = library.record_of(clip)
    if take.id not in _loaded[0]:
        if not (path := take.thumbnail(library.path_of(clip))).is_file():
            return 0
        _loaded[0].load(take.id, str(path), "IMAGE")
    return _loaded[0][take.id].icon_id


def unregister() -> None:
    while _loaded:
        bpy.utils.previews.remove(_loaded.pop())
