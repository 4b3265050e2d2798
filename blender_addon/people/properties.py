"""What is saved on a character's armature."""

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..properties import RELATIVE, STILL


class CharacterData(bpy.types.PropertyGroup):
    format_version: IntProperty(description="0 on an object that is not a character")
    body_name: StringProperty()
    colours_name: StringProperty()
    shape: StringProperty(description="Gender and betas, as JSON")
    is_smplx: BoolProperty()
    height: FloatProperty(description="At rest, in metres")
    person: IntProperty(
        name="Person",
        description="Whom in the photo this plays: 1 is the largest person, and 0 is nobody",
        default=1,
        min=0,
        max=255,
        options=STILL,
    )
    hamer_file: StringProperty(
        name="HaMeR Hands",
        description="A hamer_info.pkl with one entry for each frame of the first clip. It needs an SMPL-X body",
        subtype="FILE_PATH",
        options=RELATIVE,
    )
    first_frame: IntProperty(description="Of the first clip")
    first_fps: FloatProperty(description="Of the first clip's source")

    # The rest is about the latest clip.
    action: PointerProperty(type=bpy.types.Action)
    clip_frame: IntProperty(description="Where it starts")
    clip_placement: FloatVectorProperty(size=16, description="How it was moved to join on, row by row")
    source_file: StringProperty()
    source_armature: PointerProperty(type=bpy.types.Object)
    dialect: StringProperty()
    has_camera: BoolProperty()
    clip_count: IntProperty()
    clip: IntProperty(name="Clip", description="Which of the file's samples or people", default=1, min=1, options=STILL)
    up: EnumProperty(
        name="Up",
        description="The axis that points up in the source",
        items=[(axis, axis, "") for axis in ("Y", "Z", "X", "-Y", "-Z", "-X")],
        options=STILL,
    )
    metres_per_unit: FloatProperty(
        name="Unit", description="Metres of travel for one of the source's units", min=1e-6, precision=4, options=STILL
    )
    fps: FloatProperty(name="Frame Rate", description="Of the source", min=1, max=2000, step=100, options=STILL)
    hands: EnumProperty(
        name="Hands",
        description="What a hand pose of zeros means in the source",
        items=(("flat", "Flat", "An open hand"), ("relaxed", "Relaxed", "A loosely curled hand")),
        options=STILL,
    )
    lock_to_ground: BoolProperty(
        name="Lock to Ground", description="Remove drift in height. Jumps stay, but stairs go flat", options=STILL
    )
    smoothing: FloatProperty(
        name="Smoothing", description="In seconds; about 0.05 removes jitter", min=0, max=2, step=1, options=STILL
    )


CLASSES = (CharacterData,)


def register() -> None:
    bpy.types.Object.shotwright_character = PointerProperty(type=CharacterData)


def unregister() -> None:
    del bpy.types.Object.shotwright_character
