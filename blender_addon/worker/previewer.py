"""Single frames for the camera view. What is dear to make is kept from one to the next."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from shotwright_protocol.child import encode
from shotwright_stage.cameras import resize_intrinsics, to_model_world
from shotwright_stage.conditions import Frame
from shotwright_stage.conform import AREAS, MODEL_FPS, Size, video_size
from shotwright_stage.photo_set import resize_photo
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.video.scrubbing import Scrubber

from . import archive, sets
from .filmed import FilmedShot, StoredSet, View
from .messages import DrawComparison, DrawPreview, Preview, Side
from .shots import shot_of

_OTHER_CORE = ThreadPoolExecutor(1)


class Previewer:
    def __init__(self) -> None:
        self._stored: StoredSet | None = None
        self._scenery: Scenery | None = None
        self._made_for = b""
        self._conditions: tuple[str, Shot] | None = None
        self._scrubber = lru_cache(2)(Scrubber)

    def draw(self, request: DrawPreview) -> Preview:
        """As Generate would."""
        filmed = _at_480p(request.shot)
        if filmed.stored:
            self._stored, self._scenery = filmed.stored, None
        assert self._stored
        wanted = encode((filmed.performers.played, filmed.performers.mask_out, filmed.design.pixels))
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
            filmed = archive.filmed_shot(side.conditions_of, Path(side.video))
            self._conditions = side.conditions_of.id, shot_of(_at_480p(filmed))
        shot = self._conditions[1]
        at = int(np.clip(side.seconds * MODEL_FPS + 0.5, 0, len(shot.cameras) - 1))
        return _shown(shot, at, at == 0).render


def _shown(shot: Shot, at: int, opens: bool) -> Frame:
    if not shot.cast:
        return shot.frame(at, opens)
    of_set = _OTHER_CORE.submit(shot.frame, at, opens)
    rebase = to_model_world(np.eye(4), pivot=1)  # The light depends on the world's axes, but not on its origin.
    figures = shot.cast.draw(at, np.linalg.inv(rebase), shot.cameras.K[at], shot.cameras.w2c[at] @ rebase, shot.size)
    return of_set.result()._replace(render=figures.over(of_set.result().render))


def _at_480p(filmed: FilmedShot) -> FilmedShot:
    """Splats grow with the picture, so it looks the same as a larger one, and keeps up with scrubbing."""
    view, area = filmed.view, AREAS["480p"]
    size = Size(*view.size) if view.area == area else video_size(*view.size, area)
    return replace(filmed, view=View(resize_intrinsics(view.K, Size(*view.size), size), view.w2c, size, area))
