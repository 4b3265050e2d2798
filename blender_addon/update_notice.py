"""Stands in for the add-on between an update and the next start of Blender.

Blender enables the new add-on while the old wheels are still in place, and removes them all if that fails.
"""

from pathlib import Path

import bpy


def needs_restart() -> bool:
    import shotwright_stage

    # build_addon.py writes the wheel's version into the package.
    loaded = getattr(shotwright_stage, "__build__", None)
    return not any(Path(__file__).with_name("wheels").glob(f"shotwright_core-{loaded}-*.whl"))


class SHOTWRIGHT_PT_restart(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category, bl_label = "VIEW_3D", "UI", "Shotwright", "Shotwright Was Updated"

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.label(text="Restart Blender to use it.", icon="INFO")


def register() -> None:
    bpy.utils.register_class(SHOTWRIGHT_PT_restart)


def unregister() -> None:
    bpy.utils.unregister_class(SHOTWRIGHT_PT_restart)
