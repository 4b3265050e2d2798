from shotwright_protocol.arrays import Array
from shotwright_stage.conform import Size
from shotwright_stage.shot import Scenery

from . import sets
from .messages import DrawPreview, Preview, StoredSet


class Previewer:
    """Draws single frames as Generate would, keeping the cloud between them."""

    def __init__(self) -> None:
        self._stored: StoredSet | None = None
        self._sceneries: dict[int, Scenery] = {}

    def draw(self, request: DrawPreview) -> Preview:
        if request.stored:
            self._stored, self._sceneries = request.stored, {}
        assert self._stored
        view, cameras = request.view, sets.cameras_of(request.view)
        if view.area not in self._sceneries:
            self._sceneries[view.area] = sets.scenery_of(sets.restore(self._stored), view.area)
        scenery = self._sceneries[view.area]
        draw = scenery.opening if request.is_first_frame else scenery.frame
        render, hole_mask = draw(cameras.K[0], cameras.w2c[0], Size(*view.size))
        return Preview(Array.pack(render), float(hole_mask.mean()) / 255)
