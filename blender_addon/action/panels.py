import bpy

from ..panel import SetPanel
from ..session import current
from .pieces import active_object, is_object, pieces
from .screen_lock import is_locked


class SHOTWRIGHT_PT_action(SetPanel):
    bl_label, bl_options = "Objects and Drags", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        self.button("action", "shotwright.pick_object", "Pick Object", "SELECT_SET")
        if piece := active_object(context):
            row = self.layout.row(align=True)
            row.operator("shotwright.key_box", text=f"Draw Box: {piece.name}", icon="KEY_HLT", translate=False)
            row.operator("shotwright.lock_to_screen", text="", icon="VIEW_CAMERA", depress=is_locked(piece))
        row = self.layout.row(align=True)
        row.operator("shotwright.add_drag", icon="VIEW_PAN")
        row.operator("shotwright.add_pin", icon="PINNED")
        active = context.view_layer.objects.active
        if active in pieces(context.scene) and not is_object(active):
            self.layout.prop(active, "empty_display_size", text="Reach")
        if current.paths and not current.paths.is_stale:
            self.layout.operator("shotwright.hide_paths", icon="ANIM_DATA")
        else:
            self.button(
                "paths", "shotwright.trace_paths", "Update Paths" if current.paths else "Show Paths", "ANIM_DATA"
            )


CLASSES = (SHOTWRIGHT_PT_action,)
