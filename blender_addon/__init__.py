"""Shotwright: load a photo, keyframe the camera, press Generate."""

import bpy

from . import operators, panels, properties, session, viewport

_CLASSES = (*properties.CLASSES, *operators.CLASSES, *panels.CLASSES)
_MODULES = (properties, session, viewport)


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    for module in _MODULES:
        module.register()


def unregister() -> None:
    for module in reversed(_MODULES):
        module.unregister()
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
