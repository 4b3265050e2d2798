"""Single frames for the camera view. What is dear to make is kept from one to the next."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from shotwright_protocol.child import encode
from shotwright_stage.cameras import to_model_world
from shotwright_stage.conditions import Frame
from shotwright_stage.conform import MODEL_FPS, Size
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.video.scrubbing import Scrubber

from . import archive, sets
from .filmed import StoredSet
from .messages import DrawComparison, DrawPreview, Preview, Side
from .shots import shot_of


class Previewer:
    def __init__(self) -> None:
        self._stored: StoredSet | None = None
        self._scenery: Scenery | None = None
        self._made_for = b""
        self._conditions: tuple[str, Shot] | None = None
        self._scrubber = lru_cache(2)(Scrubber)

    def draw(self, request: DrawPreview) -> Preview:
        """As Generate would."""
        filmed = request.shot
        if filmed.stored:
            self._stored, self._scenery = filmed.stored, None
        assert self._stored
        wanted = encode((filmed.view.area, filmed.performers.played, filmed.performers.mask_out, filmed.design.pixels))
        if not self._scenery or wanted != self._made_for:
            self._scenery, self._made_for = sets.scenery_of(self._stored, filmed), wanted
        render, hole_mask = _shown(shot_of(filmed, self._scenery), 0, request.is_first_frame)
        return Preview(render, float(hole_mask.mean()) / 255)

    def compare(self, request: DrawComparison) -> Preview:
        """Both halves come from here, so that they keep in step while the scene plays."""
        left, right = map(self._picture, request.sides)
        picture = resize_photo(right, Size.of(left)).copy()
        split = round(request.wipe * picture.shape[1])
        picture[:, :split], picture[:, max(split - 1, 0) : split + 1] = left[:, :split], 255
        return Preview(picture)

    def _picture(self, side: Side) -> np.ndarray:
        if not side.conditions_of:
            return self._scrubber(Path(side.video)).at(side.seconds)
        if not (self._conditions and self._conditions[0] == side.conditions_of.id):
            self._conditions = side.conditions_of.id, shot_of(archive.filmed_shot(side.conditions_of, Path(side.video)))
        shot = self._conditions[1]
        at = int(np.clip(side.seconds * MODEL_FPS + 0.5, 0, len(shot.cameras) - 1))
        return _shown(shot, at, at == 0).render


def _shown(shot: Shot, at: int, opens: bool) -> Frame:
    frame = shot.frame(at, opens)
    if not shot.cast:
        return frame
    rebase = to_model_world(np.eye(4), pivot=1)  # The light depends on the world's axes, but not on its origin.
    figures = shot.cast.draw(at, np.linalg.inv(rebase), shot.cameras.K[at], shot.cameras.w2c[at] @ rebase, shot.size)
    return frame._replace(render=figures.over(frame.render))
