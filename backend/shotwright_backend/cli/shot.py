"""`shotwright shot`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from .generating import generates
from .options import DEPTH_HELP, Extend, Out, Photo, Rasteriser, Resolution, SaveConditions


@generates()
def shot(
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
    design: Annotated[Path | None, Option(metavar="FILE.json", help="Objects to move, drags and pins.")] = None,
    frames: Annotated[int, Option(help="At 16 fps; rounded up to 4n + 1.")] = 81,
    resolution: Resolution = "480p",
    save_conditions: SaveConditions = None,
    check: Annotated[bool, Option(help="Say first what may spoil the shot.")] = True,
    rasteriser: Rasteriser = "numba",
    extend: Extend = None,
    **generating: Any,
) -> None:
    """Turn a photo, named camera moves and motions into a video."""
    from shotwright_stage.action.tracing import trace
    from shotwright_stage.cameras import Cameras
    from shotwright_stage.checks.finding import TITLES
    from shotwright_stage.checks.shot import check_shot
    from shotwright_stage.conform import AREAS, model_frame_count, video_size
    from shotwright_stage.errors import InputError
    from shotwright_stage.limits import check_frame_count
    from shotwright_stage.moves.borrowed import read_move
    from shotwright_stage.moves.move import Move
    from shotwright_stage.moves.path import cameras_for
    from shotwright_stage.people.cast import Cast
    from shotwright_stage.people.crowd import Crowd
    from shotwright_stage.pivot import pivot_distance
    from shotwright_stage.scenery import Scenery
    from shotwright_stage.shot import Shot
    from shotwright_stage.survey import describe, level_set, survey_photo

    from .action import Staging, with_objects
    from .design_file import Design, read_design
    from .people import read_characters, stand_in_set
    from .session import open_session, rasteriser_named

    moves = [Move.parse(text) for text in move or ([] if camera or design else ["orbit-right"])]
    borrowed = read_move(camera) if camera else None
    designed = read_design(design) if design else Design()
    check_frame_count(frames)
    if (follow or mask_people) and not motion:
        raise InputError("--follow and --mask-people need a --motion.")
    frames = model_frame_count(frames)
    with open_session(out, generating) as session:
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
        is_traced = session.engine != "previs" or bool(save_conditions)
        scenery = with_objects(scenery, designed, survey, session.studio.outline, find_movers=is_traced)
        action = Staging(scenery, survey.full_size, level.c2w()[:3, :3].T, cameras).action(designed)
        filmed = Shot(scenery, cameras, photo_set.size, pivot, cast, action)
        for finding in check_shot(filmed, level) if check else ():
            who = "" if finding.actor is None else f", character {finding.actor + 1}"
            session.say(f"Check, frames {finding.first}-{finding.last}{who}: {TITLES[finding.kind]}. {finding.advice}")
        conditions = dataclasses.replace(filmed.conditions(), tracks=trace(filmed) if is_traced else None)
        session.shoot(conditions, save_conditions, extend)
