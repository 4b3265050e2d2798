"""A design's pixels and keys, as motion in the set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shotwright_protocol.tasks import Pick
from shotwright_stage.action import placing
from shotwright_stage.action.action import Action, Handle, default_reach
from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.masks import resize_mask
from shotwright_stage.photo_file import read_mask
from shotwright_stage.rotations import about, transform
from shotwright_stage.scenery import Scenery
from shotwright_stage.survey import Survey

from .design_file import Design, DesignedObject, Drag, ObjectKey, Pin, Pixel

Outliner = Callable[[np.ndarray, Sequence[Pick], bool], dict[str, np.ndarray]]


def with_objects(scenery: Scenery, design: Design, survey: Survey, outline: Outliner, find_movers: bool) -> Scenery:
    picks = [pick for each in design.objects if (pick := each.box or (each.at and (*each.at, *each.at)))]
    for left, top, right, bottom in picks:
        _check_in_photo(((left + right) / 2, (top + bottom) / 2), survey.full_size)
    scale = np.tile(np.divide(survey.photo_set.size, survey.full_size), 2)
    found = outline(survey.photo_set.photo, np.multiply(picks, scale).tolist(), find_movers) if picks else {}
    outlined, size = iter(found.get("masks", ())), scenery.photo_set.size
    masks = [read_mask(Path(each.mask), survey.full_size) if each.mask else next(outlined) for each in design.objects]
    movers = resize_mask(found["movers"], size) if "movers" in found else None
    return replace(scenery, object_masks=[resize_mask(mask, size) for mask in masks], movers=movers)


@dataclass(frozen=True)
class Staging:
    scenery: Scenery
    full_size: Size  # of the photo, whose pixels the design counts in
    axes: np.ndarray  # the level world's, as columns in the set's frame
    cameras: Cameras

    def action(self, design: Design) -> Action:
        poses = np.empty((len(self.cameras), len(design.objects), 4, 4))
        for number, designed in enumerate(design.objects):
            poses[:, number] = self._poses(designed, self.scenery.cutouts[number].points().astype(float))
        held: list[Drag | Pin] = [*design.drags, *design.pins]
        handles = list(map(self._handle, held))
        paths = np.empty((len(self.cameras), len(held), 3))
        for number, (each, handle) in enumerate(zip(held, handles, strict=True)):
            paths[:, number] = handle[:3] if isinstance(each, Pin) else self._path(each, handle, poses)
        return Action(poses, handles, paths)

    def _poses(self, designed: DesignedObject, points: np.ndarray) -> np.ndarray:
        centre = placing.centre_of(points, self.axes)

        def values(key: ObjectKey) -> list[float]:
            place, scale = centre, np.ones(3)
            if key.box:
                box, depth = self._pixels(key.box), None
                if key.depth != "perspective":
                    reference = placing.ground_under(box) if key.depth == "ground" else self._pixels(key.depth)
                    depth = placing.point_under(self.scenery.cloud.points, self._K, reference)[2]
                place, scale = placing.place_in_box(points, centre, self.axes, self._K, box, depth)
            return [*(place + self.axes @ key.move), *(scale * key.scale), np.radians(key.turn)]

        keyed = self._spline({key.frame: values(key) for key in (ObjectKey(0), *designed.keys)})
        poses = np.array(
            [
                placing.pose_of(placing.Placement(row[:3], row[3:6]), centre, self.axes, about(2, row[6]))
                for row in keyed
            ]
        )
        return placing.locked_to_screen(poses, self._K, self.cameras) if designed.locked else poses

    def _handle(self, held: Drag | Pin) -> Handle:
        _check_in_photo(held.at, self.full_size)
        pixel = self._pixels(held.at)
        owners = [at for at, mask in enumerate(self.scenery.object_masks, 1) if mask[int(pixel[1]), int(pixel[0])]]
        points = self.scenery.cutouts[owners[0] - 1].points() if owners else self.scenery.cloud.points
        x, y, z = placing.point_under(points, self._K, pixel)
        return Handle(x, y, z, held.reach or default_reach(z), owners[0] if owners else 0, isinstance(held, Pin))

    def _path(self, drag: Drag, handle: Handle, poses: np.ndarray) -> np.ndarray:
        """As in the paper, a dragged point keeps its depth, and then goes with its object."""
        keys = {0.0: drag.at} | {key.frame: key.to for key in drag.keys}
        local = self._spline({at: placing.at_depth(self._pixels(to), handle.z, self._K) for at, to in keys.items()})
        return np.array(list(map(transform, poses[:, handle.owner - 1], local))) if handle.owner else local

    def _spline(self, keys: dict[float, Sequence[float] | np.ndarray]) -> np.ndarray:
        times = np.array(sorted(keys))
        return placing.catmull_rom(times, np.array([keys[time] for time in times]), np.arange(len(self.cameras)))

    def _pixels(self, coordinates: Sequence[float]) -> np.ndarray:
        return np.multiply(
            coordinates, np.resize(np.divide(self.scenery.photo_set.size, self.full_size), len(coordinates))
        )

    @property
    def _K(self) -> np.ndarray:
        return self.scenery.photo_set.K


def _check_in_photo(pixel: Pixel, size: Size) -> None:
    if not (0 <= pixel[0] < size.width and 0 <= pixel[1] < size.height):
        raise InputError(f"The design names ({pixel[0]:g}, {pixel[1]:g}), which is outside the {size} photo.")
