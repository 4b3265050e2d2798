"""`shotwright deliver`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def deliver(
    take: Annotated[Path, Argument(metavar="TAKE", help="An .mp4 or a .mov.")],
    out: Annotated[Path, Option("-o", "--out", help="An .mp4 (H.264), a .mov (ProRes), or a folder for PNG frames.")],
    fps: Annotated[float | None, Option(min=1, max=240, help="By default the take's own.")] = None,
    photo: Annotated[Path | None, Option(help="Its shape, which the model's sizes miss by a few percent.")] = None,
) -> None:
    """Convert a take for an editor."""
    from shotwright_protocol.progress import Reporter
    from shotwright_stage.photo_file import read_photo
    from shotwright_stage.video import delivery

    from .status_line import status_line

    size = photo and read_photo(photo, max_pixels=1 << 16).full_size
    with status_line() as watch:
        delivery.deliver(take, out, fps, size.width / size.height if size else None, Reporter(watch))
    print(f"Wrote {out}.")
