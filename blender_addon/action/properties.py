import bpy
from bpy.props import EnumProperty, FloatVectorProperty, IntProperty, PointerProperty


class PieceData(bpy.types.PropertyGroup):
    format_version: IntProperty(description="0 on anything but an object of the photo, a drag or a pin")
    role: EnumProperty(items=[(role, role.title(), "") for role in ("OBJECT", "DRAG", "PIN")])
    set: PointerProperty(type=bpy.types.Object)
    rest: FloatVectorProperty(size=16, description="From its own space to the set's frame, as it was made; by rows")
    pixel: IntProperty(description="The index in the photo of the point that a handle holds")


CLASSES = (PieceData,)


def register() -> None:
    bpy.types.Object.shotwright_piece = PointerProperty(type=PieceData)


def unregister() -> None:
    del bpy.types.Object.shotwright_piece
