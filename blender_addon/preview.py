import bpy
import numpy as np

from shotwright_protocol.child import encode
from shotwright_stage.errors import InputError

from .framing import current_camera
from .people.character import characters
from .people.reading import current_vertices, performers
from .set_object import fingerprint, read_set, require_set
from .shot_view import view_of
from .worker.messages import DrawPreview
from .worker_link import WorkerLink


class LivePreview:
    """What the model will see at the current frame. One request is out at a time, so scrubbing builds no backlog."""

    def __init__(self, worker: WorkerLink) -> None:
        self.render: np.ndarray | None = None
        self.hole_share = 0.0
        self.error = ""
        self.waiting = False
        self._worker = worker
        self._sent_set: tuple | None = None
        self._sent_view: bytes | None = None

    def follow(self, scene: bpy.types.Scene) -> bool:
        """True if there is something new to show."""
        arrived, self._worker.preview, error_before = self._worker.preview, None, self.error
        if arrived:
            self.render = arrived.render
            self.hole_share, self.error, self.waiting = arrived.hole_share, arrived.error, False
        try:
            if not self._worker.alive:
                raise InputError("Shotwright's helper process stopped. Switch the preview off and on again.")
            if not self.waiting:
                self._request(scene)
        except InputError as error:
            self.render, self.error, self._sent_view = None, str(error), None
        return arrived is not None or self.error != error_before

    def _request(self, scene: bpy.types.Scene) -> None:
        set_ = require_set(scene)
        points = fingerprint(set_)
        view, vertices = view_of(scene, [current_camera(scene, set_)]), current_vertices(scene, set_)
        is_first = scene.frame_current <= scene.frame_start
        roles = [(data.person, data.hamer_file) for data in (each.shotwright_character for each in characters(scene))]
        state = encode((view, vertices, is_first, roles, scene.shotwright.mask_out_people))
        if (points, state) != (self._sent_set, self._sent_view):
            people = performers(scene, np.array([scene.frame_current_final]), [vertices])
            self._worker.send(DrawPreview(read_set(set_) if points != self._sent_set else None, view, people, is_first))
            self._sent_set, self._sent_view, self.waiting = points, state, True
