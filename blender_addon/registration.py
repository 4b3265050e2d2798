import bpy

from . import operators, panels, properties, session, viewport
from .action import operators as action_operators
from .action import properties as action_properties
from .moves import operators as move_operators
from .people import operators as people_operators
from .people import properties as people_properties

_CLASSES = [
    cls
    for module in (
        properties,
        people_properties,
        action_properties,
        operators,
        people_operators,
        action_operators,
        move_operators,
        panels,
    )
    for cls in module.CLASSES
]
_MODULES = (properties, people_properties, action_properties, people_operators, session, viewport)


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
