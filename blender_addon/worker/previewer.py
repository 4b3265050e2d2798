import numpy as np

from shotwright_protocol.child import encode
from shotwright_stage.cameras import to_model_world
from shotwright_stage.scenery import Scenery

from . import sets
from .messages import DrawPreview, Preview, StoredSet
from .shots import shot_of


class Previewer:
    """Draws single frames as Generate would, keeping the cloud between them."""

    def __init__(self) -> None:
        self._stored: StoredSet | None = None
        self._scenery: Scenery | None = None
        self._made_for = b""

    def draw(self, request: DrawPreview) -> Preview:
        filmed = request.shot
        if filmed.stored:
            self._stored, self._scenery = filmed.stored, None
        assert self._stored
        wanted = encode((filmed.view.area, filmed.performers.played, filmed.performers.mask_out, filmed.design.pixels))
        if not self._scenery or wanted != self._made_for:
            self._scenery, self._made_for = sets.scenery_of(self._stored, filmed), wanted
        shot = shot_of(filmed, self._scenery)
        K, w2c, draw = (
            shot.cameras.K[0],
            shot.cameras.w2c[0],
            self._scenery.opening if request.is_first_frame else self._scenery.frame,
        )
        render, hole_mask = draw(K, w2c, shot.size, shot.action.parts(0))
        if shot.cast:
            rebase = to_model_world(np.eye(4), pivot=1)  # The light depends on the world's axes, but not on its origin.
            render = shot.cast.draw(0, np.linalg.inv(rebase), K, w2c @ rebase, shot.size).over(render)
        return Preview(render, float(hole_mask.mean()) / 255)
