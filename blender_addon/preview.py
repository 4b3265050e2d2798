import time

import bpy
import numpy as np

from shotwright_protocol.child import encode
from shotwright_stage.errors import InputError

from .action.pieces import fingerprints, objects_and_handles
from .framing import shot_size
from .people.character import characters
from .session import current
from .set_object import fingerprint, read_set, require_set
from .shot_reading import read_moment, shot_of
from .takes import library
from .worker.messages import DrawComparison, DrawPreview, Side
from .worker_link import WorkerLink

_LOOKS_A_SECOND = 4


class LivePreview:
    """What the model will see at the current frame, or two takes side by side.

    One request is out at a time, so scrubbing builds no backlog.
    """

    def __init__(self, worker: WorkerLink) -> None:
        self.render: np.ndarray | None = None
        self.captions: tuple[str, ...] = ()
        self.hole_share = 0.0
        self.error = ""
        self.waiting = False
        self._worker = worker
        self._read_at: tuple = ()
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
                (self._request if scene.shotwright.view == "PREVIEW" else self._request_comparison)(scene)
        except InputError as error:
            self.render, self.error, self._sent_view = None, str(error), None
        return arrived is not None or self.error != error_before

    def _request(self, scene: bpy.types.Scene) -> None:
        set_ = require_set(scene)
        bpy.context.view_layer.update()
        # Reading the scene is most of an idle tick. A script's edit may go unannounced, so it is still read at times.
        now = scene.session_uid, scene.frame_current_final, current.edits, int(_LOOKS_A_SECOND * time.monotonic())
        if now == self._read_at and self._sent_view:
            return
        self._read_at = now
        points, moment, is_first = fingerprint(set_), read_moment(scene), scene.frame_current <= scene.frame_start
        roles = [(data.person, data.hamer_file) for data in (each.shotwright_character for each in characters(scene))]
        objects, handles = objects_and_handles(scene)
        pieces = fingerprints(objects), [each.empty_display_size for each in handles], current.remodellings
        state = encode((moment, shot_size(scene), is_first, roles, pieces, scene.shotwright.mask_out_people))
        if (points, state) != (self._sent_set, self._sent_view):
            stored = read_set(set_) if points != self._sent_set else None
            shot = shot_of(scene, np.array([scene.frame_current_final]), [moment], stored)
            self._worker.send(DrawPreview(shot, is_first))
            self._sent_set, self._sent_view, self.waiting, self.captions = points, state, True, ()

    def _request_comparison(self, scene: bpy.types.Scene) -> None:
        settings, shown = scene.shotwright, library.require_take(scene)
        if not (other := shown if settings.compare == "CONDITIONS" else settings.rival):
            raise InputError("Choose a take to compare with.")
        left, right = (
            Side(str(library.video_of(clip)), (scene.frame_current - clip.frame_start) / (clip.fps or 1))
            for clip in (shown, other)
        )
        self.captions = library.name_of(shown), library.name_of(other)
        if settings.compare == "CONDITIONS":
            right.conditions_of, self.captions = library.record_of(shown), (self.captions[0], "Its conditions")
        request = DrawComparison((left, right), settings.wipe)
        if (state := encode(request)) != self._sent_view:
            self._worker.send(request)
            self._sent_view, self.waiting = state, True
