import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions, Figures, Frame
from shotwright_stage.fill import fill_smoothly
from shotwright_stage.masks import grow
from shotwright_stage.parallel import map_on_all_cores
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.previs import Previs
from shotwright_stage.previs.erase import erase
from shotwright_stage.stand_in_rasteriser import draw_stand_ins


class PrevisEngine:
    """No diffusion: the set seen through the camera, with its holes filled and its characters drawn in."""

    def generate(
        self, conditions: Conditions, settings: Settings, report: Reporter, windows: Path | None = None
    ) -> Iterator[np.ndarray]:
        size, count = conditions.size, len(conditions.cameras)
        people = conditions.figures() if conditions.figures else itertools.repeat(None, count)
        given = conditions.earlier.length if conditions.earlier else 0
        if conditions.earlier:
            yield from conditions.earlier.frames()
        if conditions.source:
            report("Previs: filling the background")
            photo_set, w2c, person_mask, object_masks, action, stand_ins = conditions.source
            # A person whom a character plays would stand frozen in front of it.
            previs = Previs(photo_set if person_mask is None else erase(photo_set, person_mask), object_masks)
            cameras = conditions.cameras.relative_to(w2c)

            def draw(at: int, figures: Figures | None) -> np.ndarray:
                depth = figures.body_depth if figures else None
                view = cameras.K[at], cameras.w2c[at], size
                picture = previs.draw(
                    *view, depth, action.parts(at), draw_stand_ins(stand_ins, at, *view) if stand_ins else None
                )
                return _overlaid(picture, figures) if depth is None else picture

            frames = map_on_all_cores(lambda each: draw(*each), itertools.islice(enumerate(people), given, None))
        else:
            pairs = itertools.islice(zip(conditions.frames(), people, strict=True), given, None)
            frames = map_on_all_cores(lambda pair: _overlaid(resize_photo(_patched(pair[0]), size), pair[1]), pairs)
        for done, frame in enumerate(frames, given + 1):
            report("Previs: drawing", done, count)
            yield frame


def _overlaid(picture: np.ndarray, figures: Figures | None) -> np.ndarray:
    return figures.over(picture) if figures else picture


def _patched(frame: Frame) -> np.ndarray:
    """With no depth, all that can be done is to blend each hole's surroundings across it."""
    if not frame.hole_mask.any():
        return frame.render
    known = ~grow(frame.hole_mask > 0, 2)  # Splats fade to grey at a hole's rim.
    return (fill_smoothly(frame.render, known) + 0.5).astype(np.uint8)
