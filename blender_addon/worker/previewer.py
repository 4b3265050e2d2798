import numpy as np

from shotwright_stage.cameras import to_model_world
from shotwright_stage.conform import Size
from shotwright_stage.shot import Scenery

from . import sets
from .messages import DrawPreview, Preview, StoredSet
from .people import cast_of


class Previewer:
    """Draws single frames as Generate would, keeping the cloud between them."""

    def __init__(self) -> None:
        self._stored: StoredSet | None = None
        self._scenery: Scenery | None = None
        self._made_for: tuple = ()

    def draw(self, request: DrawPreview) -> Preview:
        if request.stored:
            self._stored, self._scenery = request.stored, None
        assert self._stored
        view, people, cameras = request.view, request.performers, sets.cameras_of(request.view)
        wanted = view.area, people.played, people.mask_out
        if not self._scenery or wanted != self._made_for:
            self._scenery, self._made_for = sets.scenery_of(self._stored, view.area, people), wanted
        K, w2c, size = cameras.K[0], cameras.w2c[0], Size(*view.size)
        render, hole_mask = (self._scenery.opening if request.is_first_frame else self._scenery.frame)(K, w2c, size)
        if cast := cast_of(people):
            rebase = to_model_world(np.eye(4), pivot=1)  # The light depends on the world's axes, but not on its origin.
            render = cast.draw(0, np.linalg.inv(rebase), K, w2c @ rebase, size).over(render)
        return Preview(render, float(hole_mask.mean()) / 255)
