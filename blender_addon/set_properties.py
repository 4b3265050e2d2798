"""What is saved on a set's object."""

import math
from typing import Any

import bpy
from bpy.props import (
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)

from . import set_object
from .properties import STILL


def _level(field: str, **options: Any) -> Any:
    """A view of the object's transform, which stays the only record of it."""
    return FloatProperty(
        get=lambda self: getattr(set_object.level_of(self.id_data), field),
        set=lambda self, value: set_object.relevel(self.id_data, **{field: value}),
        options=STILL,
        **options,
    )


class SetData(bpy.types.PropertyGroup):
    format_version: IntProperty(description="0 on an object that is not a set")
    uid: StringProperty(description="By which a take finds its way back")
    photo: PointerProperty(type=bpy.types.Image)
    intrinsics: FloatVectorProperty(size=9, description="In the photo's pixels, row by row")
    size: IntVectorProperty(size=2, description="Of the photo. Asking the image would decode it")
    focal_mm: FloatProperty(description="The full-frame equivalent of the intrinsics")
    focal_source: StringProperty()
    level_source: StringProperty()
    people: StringProperty(description="Outlines and keypoints, once they have been looked for")
    movers: StringProperty(description="A mask of what is likely to move by itself, once an object has been picked")
    removed_takes: StringProperty(description="Their ids, so that they are not found again in their folder")
    camera: PointerProperty(type=bpy.types.Object)
    pivot: PointerProperty(type=bpy.types.Object)

    tilt: _level(
        "tilt",
        name="Tilt",
        description="How far the photo's camera looked up. The camera and its keys turn with the set",
        subtype="ANGLE",
        min=-math.radians(89),
        max=math.radians(89),
        precision=3,
        step=10,
    )
    roll: _level(
        "roll", name="Roll", description="How far the photo's camera leaned", subtype="ANGLE", precision=3, step=10
    )
    height: _level("height", name="Height", description="Of the photo's camera above z = 0", subtype="DISTANCE")


CLASSES = (SetData,)


def register() -> None:
    bpy.types.Object.shotwright = PointerProperty(type=SetData)


def unregister() -> None:
    del bpy.types.Object.shotwright
