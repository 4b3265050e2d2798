from collections.abc import Iterator

import numpy as np

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions, Frame
from shotwright_stage.fill import fill_smoothly
from shotwright_stage.parallel import map_on_all_cores
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.previs import Previs
from shotwright_stage.previs.surfaces import grow


class PrevisEngine:
    """No diffusion: the set seen through the camera, with its holes filled."""

    def generate(self, conditions: Conditions, settings: Settings, report: Reporter) -> Iterator[np.ndarray]:
        size, count = conditions.size, len(conditions.cameras)
        if conditions.source:
            report("Previs: filling the background")
            previs, cameras = Previs(conditions.source.photo_set), conditions.cameras.relative_to(conditions.source.w2c)
            frames = map_on_all_cores(lambda at: previs.draw(cameras.K[at], cameras.w2c[at], size), range(count))
        else:
            frames = map_on_all_cores(lambda frame: resize_photo(_patched(frame), size), conditions.frames())
        for done, frame in enumerate(frames, 1):
            report("Previs: drawing", done, count)
            yield frame


def _patched(frame: Frame) -> np.ndarray:
    """With no depth, all that can be done is to blend each hole's surroundings across it."""
    known = ~grow(frame.hole_mask > 0, 2)  # Splats fade to grey at a hole's rim.
    return (fill_smoothly(frame.render, known) + 0.5).astype(np.uint8)
