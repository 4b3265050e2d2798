import bpy

from . import operators, panels, preferences, properties, session, set_properties, viewport
from .action import operators as action_operators
from .action import properties as action_properties
from .checks import operators as check_operators
from .checks import report
from .dressing import operators as dressing_operators
from .moves import operators as move_operators
from .people import operators as people_operators
from .people import properties as people_properties
from .shot import operators as shot_operators
from .takes import operators as take_operators
from .takes import showing, thumbnails

_CLASSES = [
    *(cls for module in (preferences, set_properties, properties) for cls in module.CLASSES),
    *(cls for module in (people_properties, action_properties) for cls in module.CLASSES),
    *(cls for module in (operators, dressing_operators, people_operators, action_operators) for cls in module.CLASSES),
    *(cls for module in (move_operators, check_operators, shot_operators, take_operators) for cls in module.CLASSES),
    *panels.CLASSES,
]
_MODULES = (
    preferences,
    set_properties,
    properties,
    people_properties,
    action_properties,
    dressing_operators,
    people_operators,
    session,
    viewport,
    report,
    showing,
)


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    for module in _MODULES:
        module.register()


def unregister() -> None:
    thumbnails.unregister()
    for module in reversed(_MODULES):
        module.unregister()
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
