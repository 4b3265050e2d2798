"""Between sets as the stage knows them and as a .blend keeps them."""

from dataclasses import astuple

import msgspec
import numpy as np

from shotwright_protocol.arrays import Array
from shotwright_protocol.tasks import PeopleResult
from shotwright_stage.blender_camera import to_blender_points
from shotwright_stage.cameras import unproject
from shotwright_stage.colour import to_linear
from shotwright_stage.conform import video_size
from shotwright_stage.masks import resize_mask
from shotwright_stage.people.crowd import Crowd
from shotwright_stage.photo_file import decode_png, encode_png
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.pivot import pivot_distance
from shotwright_stage.previs.surfaces import sharp_disparity
from shotwright_stage.scenery import Scenery
from shotwright_stage.survey import Survey, equivalent_focal_mm, level_set

from .filmed import FilmedShot, StoredSet
from .messages import BuiltSet


def build(survey: Survey, pixels: np.ndarray) -> BuiltSet:
    """One point for each of `pixels`, placed as previs places it; its measured depth is kept beside it."""
    photo_set = survey.photo_set
    level, level_source = level_set(photo_set, survey.up)
    positions = to_blender_points(unproject(1 / sharp_disparity(photo_set), photo_set.K).reshape(-1, 3)[pixels])
    depths = photo_set.depth.ravel()[pixels]
    return BuiltSet(
        StoredSet(encode_png(photo_set.photo), photo_set.K.ravel().tolist(), pixels, depths),
        photo_set.size,
        positions,
        linear_colours(photo_set.photo, pixels),
        equivalent_focal_mm(photo_set.K, photo_set.size),
        survey.focal_source,
        astuple(level),
        level_source,
        pivot_distance(photo_set.depth),
    )


def linear_colours(photo: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    colours = np.ones((len(pixels), 4), np.float32)
    colours[:, :3] = to_linear(photo.reshape(-1, 3)[pixels])
    return colours


def restore(stored: StoredSet) -> PhotoSet:
    photo = decode_png(stored.png)
    depth = np.zeros(photo.shape[:2], np.float32)
    depth.flat[stored.pixels] = stored.depths
    return PhotoSet(photo, depth, np.reshape(stored.intrinsics, (3, 3)))


def crowd_of(stored: StoredSet) -> Crowd | None:
    return Crowd(*msgspec.json.decode(stored.people, type=PeopleResult).unpack()) if stored.people else None


def scenery_of(stored: StoredSet, shot: FilmedShot) -> Scenery:
    whole, crowd, people = restore(stored), crowd_of(stored), shot.performers
    photo_set = whole.resized(video_size(*whole.size, shot.view.area))

    def mask_of(pixels: np.ndarray) -> np.ndarray:
        mask = np.zeros(whole.depth.shape, bool)
        mask.flat[pixels] = True
        return resize_mask(mask, photo_set.size)

    movers = [crowd.labels] if crowd else []
    movers += [msgspec.json.decode(stored.movers, type=Array).unpack()] if stored.movers else []
    return Scenery(
        photo_set,
        with_people=bool(people.meshes),
        person_mask=None if crowd is None else crowd.mask(people.played, photo_set.size),
        masks_out_people=people.mask_out,
        object_masks=list(map(mask_of, shot.design.pixels)),
        movers=resize_mask(np.maximum.reduce(movers), photo_set.size) if movers else None,
    )
