"""Shotwright: load a photo, keyframe the camera, press Generate."""

from . import update_notice

if update_notice.needs_restart():
    from .update_notice import register, unregister
else:
    from .registration import register, unregister

__all__ = ["register", "unregister"]
