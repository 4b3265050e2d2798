"""Notices when a shot does not start from the photo's view, which costs quality."""

import bpy
import numpy as np

from shotwright_stage.errors import InputError

from ..framing import current_camera, shot_size
from ..sampling import at_frame
from ..set_object import require_set

_TOLERANCE = 1e-3


class Opening:
    """It looks whenever the first frame is the current one, and goes there only when the camera is another."""

    def __init__(self) -> None:
        self.is_off_photo = False
        self._looked_at: tuple = ()

    def follow(self, scene: bpy.types.Scene) -> bool:
        """True if the answer changed."""
        before = self.is_off_photo
        try:
            set_ = require_set(scene)
            subject = set_.session_uid, scene.camera and scene.camera.session_uid, scene.frame_start
            if scene.frame_current == scene.frame_start:
                self.is_off_photo = _is_off_photo(scene, set_)
            elif subject != self._looked_at and not any(marker.camera for marker in scene.timeline_markers):
                self._looked_at = subject
                with at_frame(scene, scene.frame_start):
                    self.is_off_photo = _is_off_photo(scene, set_)
            self._looked_at = subject
        except InputError:
            self.is_off_photo = False
        return self.is_off_photo != before


def _is_off_photo(scene: bpy.types.Scene, set_: bpy.types.Object) -> bool:
    (K, w2c), data, size = current_camera(scene, set_), set_.shotwright, shot_size(scene)
    if np.abs(w2c - np.eye(4)).max() > _TOLERANCE:
        return True
    width, height = data.size
    if abs(size.width * height / (size.height * width) - 1) > 0.05:
        return False  # The artist has chosen another shape, which no lens can match.
    return bool(
        np.abs(K[:2] / np.reshape(size, (2, 1)) - np.reshape(data.intrinsics[:6], (2, 3)) / [[width], [height]]).max()
        > _TOLERANCE
    )
