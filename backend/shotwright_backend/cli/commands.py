"""The commands and their options."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

Photo = Annotated[Path, Argument(metavar="PHOTO", help="A JPEG, PNG, WebP or TIFF.")]
Out = Annotated[Path, Option("-o", "--out", help="An .mp4, an .npy, or a folder for PNG frames.")]
DEPTH_HELP = "A 16-bit PNG in millimetres (0 = missing), or an .npy in metres."
Engine = Annotated[Literal["uni3c", "previs"] | None, Option(help="By default uni3c on a GPU, and previs without.")]
Server = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this server, not in this process.")]
Rasteriser = Annotated[Literal["numba", "pytorch3d"], Option(help="Both draw the same picture.")]
Backbone = Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="A Wan2.1, or RealisDance for people.")]
Controller = Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="PCDController's weights.")]
Prompt = Annotated[str | None, Option(help="What the shot shows.")]
LaterPrompts = Annotated[
    list[str] | None, Option("--then", metavar="TEXT", help="The next window's prompt, in a long shot.")
]
NegativePrompt = Annotated[str | None, Option(help="What it should not show.")]
Steps = Annotated[int | None, Option(help="Sampling steps; 40 by default.")]
Guidance = Annotated[float | None, Option(help="How closely to follow the prompt; 5 by default, 1 for none.")]
Seed = Annotated[int | None, Option(help="1024 by default.")]
Dtype = Annotated[Literal["float32", "bfloat16"] | None, Option(help="By default bfloat16 on a GPU.")]
Quality = Annotated[Literal["exact"], Option(help="exact uses no lossy speed-up.")]
CameraControl = Annotated[bool, Option(help="Off, only the people steer the shot.")]
Strength = Annotated[float | None, Option(help="How firmly the camera is imposed; 1 by default.")]
ControlStart = Annotated[float | None, Option(help="The share of the steps before control starts; 0 by default.")]
ControlEnd = Annotated[float | None, Option(help="The share of the steps at which it ends; 1 by default.")]


def shot(
    context: Context,
    photo: Photo,
    out: Out,
    depth: Annotated[Path | None, Option(help=f"{DEPTH_HELP} Estimated if not given.")] = None,
    intrinsics: Annotated[Path | None, Option(help="A 3x3 text matrix, in the photo's pixels.")] = None,
    focal: Annotated[float | None, Option(min=4, max=3000, help="The lens, in full-frame millimetres.")] = None,
    depth_model: Literal["auto", "depth-pro", "zoedepth"] = "auto",
    gravity: Annotated[Literal["floor", "geocalib"], Option(help="How to find which way is up.")] = "floor",
    move: Annotated[
        list[str] | None,
        Option(metavar="NAME[:AMOUNT]", help="Such as truck-left:0.5 (metres) or orbit-right:20,frames=0-40,ease=out."),
    ] = None,
    camera: Annotated[
        Path | None, Option(metavar="FILE", help="A move to borrow: cam_info.json, GVHMR's, or K and w2c.")
    ] = None,
    camera_scale: Annotated[float, Option(min=0, max=1e6, help="A factor on how far that camera travels.")] = 1,
    motion: Annotated[
        list[Path] | None, Option(metavar="FILE", help="One for each person in the photo, largest first.")
    ] = None,
    follow: Annotated[bool, Option(help="Carry the camera along with the first character.")] = False,
    mask_people: Annotated[bool, Option(help="Leave the people who are played out of the point render.")] = False,
    smplx: Annotated[Path | None, Option(metavar="FOLDER", help="Your SMPL-X models; by default an open body.")] = None,
    hamer: Annotated[list[Path] | None, Option(metavar="FILE", help="HaMeR's hands, for each motion in turn.")] = None,
    frames: Annotated[int, Option(help="At 16 fps; rounded up to 4n + 1.")] = 81,
    resolution: Literal["480p", "720p"] = "480p",
    save_conditions: Annotated[Path | None, Option(metavar="FILE.npz", help="Also keep the conditions.")] = None,
    rasteriser: Rasteriser = "numba",
    engine: Engine = None,
    server: Server = None,
    backbone: Backbone = None,
    controller: Controller = None,
    prompt: Prompt = None,
    later_prompts: LaterPrompts = None,
    negative_prompt: NegativePrompt = None,
    steps: Steps = None,
    guidance: Guidance = None,
    seed: Seed = None,
    dtype: Dtype = None,
    quality: Quality = "exact",
    camera_control: CameraControl = True,
    control_strength: Strength = None,
    control_start: ControlStart = None,
    control_end: ControlEnd = None,
) -> None:
    """Turn a photo, named camera moves and motions into a video."""
    from shotwright_stage.atomic import appearing_whole
    from shotwright_stage.cameras import Cameras
    from shotwright_stage.conditions_file import write_conditions
    from shotwright_stage.conform import AREAS, model_frame_count, video_size
    from shotwright_stage.errors import InputError
    from shotwright_stage.limits import check_frame_count
    from shotwright_stage.moves.borrowed import read_move
    from shotwright_stage.moves.move import Move
    from shotwright_stage.moves.path import cameras_for
    from shotwright_stage.people.cast import Cast
    from shotwright_stage.people.crowd import Crowd
    from shotwright_stage.pivot import pivot_distance
    from shotwright_stage.shot import Scenery, Shot
    from shotwright_stage.survey import describe, level_set, survey_photo

    from .people import read_characters, stand_in_set
    from .session import open_session, rasteriser_named

    moves = [Move.parse(text) for text in move or ([] if camera else ["orbit-right"])]
    borrowed = read_move(camera) if camera else None
    check_frame_count(frames)
    if (follow or mask_people) and not motion:
        raise InputError("--follow and --mask-people need a --motion.")
    frames = model_frame_count(frames)
    with open_session(out, engine, server, context.params) as session:
        characters = read_characters(motion or [], hamer or [], smplx, frames, session.say)
        survey = survey_photo(photo, depth, intrinsics, focal, depth_model, gravity == "geocalib", session.studio)
        level, level_source = level_set(survey.photo_set, survey.up)
        pivot = pivot_distance(survey.photo_set.depth)
        session.say(describe(survey, level, level_source, pivot))
        photo_set = survey.photo_set.resized(video_size(*survey.photo_set.size, AREAS[resolution]))
        cast = person_mask = None
        if characters:
            crowd = Crowd(*session.studio.find_people(survey.photo_set.photo))
            characters = stand_in_set(characters, survey.photo_set, level, crowd, session.say)
            cast, pivot = Cast([each.actor for each in characters]), float(characters[0].centres[0, 2])
            person_mask = crowd.mask(list(range(1, len(characters) + 1)), photo_set.size)
        base = (
            borrowed.cameras(frames, photo_set.K, pivot, camera_scale)
            if borrowed
            else Cameras.still(photo_set.K, frames)
        )
        cameras = cameras_for(moves, base, pivot, level.up)
        if follow:
            cameras = characters[0].followed_by(cameras)
        scenery = Scenery(photo_set, rasteriser_named(rasteriser), bool(cast), person_mask, mask_people)
        conditions = Shot(scenery, cameras, photo_set.size, pivot, cast).conditions()
        # Written first, so that a bad path costs no GPU time; kept only if the video is.
        with appearing_whole(save_conditions) if save_conditions else nullcontext() as draft:
            if draft:
                write_conditions(conditions, draft)
            session.shoot(conditions)


def rasterise(
    photo: Photo,
    depth: Annotated[Path, Option(help=DEPTH_HELP)],
    cameras: Annotated[Path, Option(metavar="FILE.npz", help="K and w2c; the first camera took the photo.")],
    out: Annotated[Path, Option("-o", "--out", metavar="CONDITIONS.npz")],
    rasteriser: Rasteriser = "numba",
) -> None:
    """Render a photo's points through your own cameras, at the photo's size."""
    from shotwright_stage.cameras import model_pivot
    from shotwright_stage.conditions_file import read_cameras, write_conditions
    from shotwright_stage.depth import resize_depth
    from shotwright_stage.depth_file import read_depth
    from shotwright_stage.limits import MAX_RASTER_PIXELS, check_size
    from shotwright_stage.photo_file import read_photo
    from shotwright_stage.photo_set import PhotoSet
    from shotwright_stage.pivot import pivot_distance
    from shotwright_stage.shot import Scenery, Shot

    from .session import rasteriser_named

    views, picture = read_cameras(cameras), read_photo(photo)
    size = picture.full_size
    check_size(photo.name, *size, MAX_RASTER_PIXELS)
    photo_set = PhotoSet(picture.pixels, resize_depth(read_depth(depth, size), size), views.K[0])
    pivot = model_pivot(views.w2c[0]) or pivot_distance(photo_set.depth)
    filmed = Shot(Scenery(photo_set, rasteriser_named(rasteriser)), views.relative_to(views.w2c[0]), size, pivot)
    write_conditions(filmed.conditions(), out)


def generate(
    context: Context,
    conditions: Annotated[Path, Argument(metavar="CONDITIONS", help="An .npz, or a folder from Uni3C's scripts.")],
    out: Out,
    photo: Annotated[Path | None, Option(help="The photo of a Uni3C folder, which does not hold it.")] = None,
    engine: Engine = None,
    server: Server = None,
    backbone: Backbone = None,
    controller: Controller = None,
    prompt: Prompt = None,
    later_prompts: LaterPrompts = None,
    negative_prompt: NegativePrompt = None,
    steps: Steps = None,
    guidance: Guidance = None,
    seed: Seed = None,
    dtype: Dtype = None,
    quality: Quality = "exact",
    camera_control: CameraControl = True,
    control_strength: Strength = None,
    control_start: ControlStart = None,
    control_end: ControlEnd = None,
) -> None:
    """Turn saved conditions into a video."""
    from shotwright_stage.conditions_file import read_conditions
    from shotwright_stage.errors import InputError

    from ..uni3c_folder import read_uni3c_folder
    from .session import open_session

    if photo and not conditions.is_dir():
        raise InputError("--photo goes with a Uni3C folder; a conditions file holds its own.")
    loaded = read_uni3c_folder(conditions, photo) if conditions.is_dir() else read_conditions(conditions)
    with open_session(out, engine, server, context.params) as session:
        session.shoot(loaded)


def serve(
    bind: Annotated[str, Option(metavar="ADDRESS", help="A loopback address; port 0 picks a free one.")] = "127.0.0.1",
    engine: Engine = None,
    state: Annotated[Path | None, Option(metavar="FOLDER", help="Where jobs wait; a temporary one by default.")] = None,
    backbone: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="For shots with no people.")] = None,
    human_backbone: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="For shots with people.")] = None,
    controller: Controller = None,
) -> None:
    """Serve Blender and other clients, keeping the models loaded. The default port is 5570."""
    import logging

    from shotwright_protocol.address import Address

    from ..engines import default_engine
    from ..server import loop
    from ..server.jobs import DefaultModels

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    models = DefaultModels(backbone, human_backbone, controller)
    loop.serve(Address.parse(bind), engine or default_engine(backbone or human_backbone), models, state)


def status(server: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1") -> None:
    """Ask a server how it is."""
    from shotwright_protocol.client import Client

    with Client(server) as client:
        welcome = client.hello()
    print(
        f"Shotwright {welcome.release} on {welcome.device}; default engine {welcome.default_engine}; "
        f"{welcome.jobs} unfinished job(s)"
    )
