"""The commands that write and read conditions."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .generating import generates
from .options import DEPTH_HELP, Extend, Out, Photo, Rasteriser


def rasterise(
    photo: Photo,
    depth: Annotated[Path, Option(help=DEPTH_HELP)],
    cameras: Annotated[Path, Option(metavar="FILE.npz", help="K and w2c; the first camera took the photo.")],
    out: Annotated[Path, Option("-o", "--out", metavar="CONDITIONS.npz")],
    rasteriser: Rasteriser = "numba",
) -> None:
    """Render a photo's points through your own cameras, at the photo's size."""
    from shotwright_stage.action.tracing import trace
    from shotwright_stage.cameras import model_pivot
    from shotwright_stage.conditions_file import read_cameras, write_conditions
    from shotwright_stage.depth import resize_depth
    from shotwright_stage.depth_file import read_depth
    from shotwright_stage.limits import MAX_RASTER_PIXELS, check_size
    from shotwright_stage.photo_file import read_photo
    from shotwright_stage.photo_set import PhotoSet
    from shotwright_stage.pivot import pivot_distance
    from shotwright_stage.scenery import Scenery
    from shotwright_stage.shot import Shot

    from .session import rasteriser_named

    views, picture = read_cameras(cameras), read_photo(photo)
    size = picture.full_size
    check_size(photo.name, *size, MAX_RASTER_PIXELS)
    photo_set = PhotoSet(picture.pixels, resize_depth(read_depth(depth, size), size), views.K[0])
    pivot = model_pivot(views.w2c[0]) or pivot_distance(photo_set.depth)
    filmed = Shot(Scenery(photo_set, rasteriser_named(rasteriser)), views.relative_to(views.w2c[0]), size, pivot)
    write_conditions(dataclasses.replace(filmed.conditions(), tracks=trace(filmed)), out)


@generates()
def generate(
    conditions: Annotated[Path, Argument(metavar="CONDITIONS", help="An .npz, or a folder from Uni3C's scripts.")],
    out: Out,
    photo: Annotated[Path | None, Option(help="The photo of a Uni3C folder, which does not hold it.")] = None,
    extend: Extend = None,
    **generating: Any,
) -> None:
    """Turn saved conditions into a video."""
    from shotwright_stage.conditions_file import read_conditions
    from shotwright_stage.errors import InputError
    from shotwright_stage.video.uni3c_folder import read_uni3c_folder

    from .session import open_session

    if photo and not conditions.is_dir():
        raise InputError("--photo goes with a Uni3C folder; a conditions file holds its own.")
    loaded = read_uni3c_folder(conditions, photo) if conditions.is_dir() else read_conditions(conditions)
    with open_session(out, generating) as session:
        session.shoot(loaded, take=extend)
