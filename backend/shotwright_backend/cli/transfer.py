"""`shotwright transfer`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .generating import generates
from .options import Out, Resolution, SaveConditions


@generates(
    "controller", "camera_control", "control_strength", "control_start", "control_end", "follow_tracks", "grow_set"
)
def transfer(
    clip: Annotated[Path, Argument(metavar="CLIP", help="The video whose motion is wanted.")],
    photo: Annotated[
        Path, Argument(metavar="PHOTO", help="A picture laid out like its first frame, or an edit of that.")
    ],
    out: Out,
    leave_out: Annotated[
        list[str] | None, Option(metavar="L,T,R,B", help="A box of the photo, such as where an edit removed something.")
    ] = None,
    frames: Annotated[int | None, Option(help="At 16 fps; the whole clip by default.")] = None,
    resolution: Resolution = "480p",
    save_conditions: SaveConditions = None,
    **generating: Any,
) -> None:
    """Make a photo move as a clip does."""
    import numpy as np

    from shotwright_stage.conform import AREAS, video_size
    from shotwright_stage.errors import InputError
    from shotwright_stage.photo_file import read_photo
    from shotwright_stage.photo_set import resize_photo
    from shotwright_stage.survey import SET_PIXELS
    from shotwright_stage.tracks import Tracks
    from shotwright_stage.transfer import transferred, without_regions

    from .session import open_session

    try:
        regions = np.array([text.split(",") for text in leave_out or []], float).reshape(len(leave_out or []), 4)
    except ValueError as error:
        raise InputError("--leave-out takes four numbers, as in 10,20,110,220: left, top, right, bottom.") from error
    picture = read_photo(photo, SET_PIXELS)
    size = video_size(*picture.full_size, AREAS[resolution])
    with open_session(out, generating) as session:
        arrays = session.studio.track_clip(clip, size, frames)
        tracks = Tracks.from_arrays(arrays, len(arrays["tracks"]))
        tracks = without_regions(tracks, regions * np.tile(np.divide(size, picture.full_size), 2))
        session.say(f"{clip.name}: {len(tracks.kinds)} tracks and {tracks.boxes.shape[1]} moving thing(s).")
        session.shoot(transferred(resize_photo(picture.pixels, size), tracks), save_conditions)
