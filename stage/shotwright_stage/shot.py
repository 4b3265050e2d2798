"""A set, what moves in it and the cameras that film it, and how they become conditions."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .action.action import Action
from .cameras import Cameras, to_model_world
from .conditions import Conditions, Figures, Frame, PlacedSet
from .conform import Size
from .parallel import map_on_all_cores
from .people.cast import Cast
from .scenery import Scenery
from .stand_in_rasteriser import draw_stand_ins
from .stand_ins import Drawn, StandIns


@dataclass(frozen=True)
class Shot:
    scenery: Scenery
    cameras: Cameras  # in the frame of the photo's camera, at `size`
    size: Size
    pivot: float  # how far ahead of the first camera the subject is
    cast: Cast | None = None
    action: Action = field(default_factory=Action.none)
    stand_ins: StandIns | None = None

    def drawn_stand_ins(self, at: int) -> Drawn | None:
        K, w2c = self.cameras.K[at], self.cameras.w2c[at]
        return draw_stand_ins(self.stand_ins, at, K, w2c, self.size) if self.stand_ins else None

    def frame(self, at: int, opens: bool = False) -> Frame:
        """The point render, or the whole picture that the shot `opens` on."""
        draw, cameras = self.scenery.opening if opens else self.scenery.frame, self.cameras
        return draw(cameras.K[at], cameras.w2c[at], self.size, self.action.parts(at), self.drawn_stand_ins(at))

    def conditions(self) -> Conditions:
        """With no tracks, which previs has no use for. `tracing.trace` makes them."""
        cameras, scenery, opening = self.cameras, self.scenery, self.frame(0, opens=True)

        def frames() -> Iterator[Frame]:
            yield opening
            yield from map_on_all_cores(self.frame, range(1, len(cameras)))

        rebase = to_model_world(cameras.w2c[0], self.pivot)
        in_model, to_model = Cameras(cameras.K, cameras.w2c @ rebase), np.linalg.inv(rebase)

        def draw_people(at: int) -> Figures:
            assert self.cast
            return self.cast.draw(at, to_model, in_model.K[at], in_model.w2c[at], self.size)

        figures = (lambda: map_on_all_cores(draw_people, range(len(cameras)))) if self.cast else None
        source = PlacedSet(
            scenery.photo_set, rebase, scenery.person_mask, scenery.object_masks, self.action, self.stand_ins
        )
        return Conditions(opening.render, in_model, frames, source, figures=figures, drawn_from=self._drawn_from)

    def _drawn_from(self) -> Iterator[np.ndarray]:
        yield np.array([self.scenery.with_people, self.scenery.masks_out_people])
        if self.cast:
            yield from self.cast.drawn_from(len(self.cameras))
