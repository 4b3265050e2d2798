"""The sidebar, top to bottom in the order of the work."""

import bpy

from shotwright_protocol.keys import is_pairing_string

from .action import panels as action
from .checks import panels as checks
from .dressing.operators import selected_meshes
from .dressing.stand_ins import stand_ins_of
from .panel import Panel, SetPanel
from .people import panels as people
from .preferences import preferences
from .session import current
from .set_object import active_set
from .shot import panels as shot
from .takes import panels as takes


class SHOTWRIGHT_PT_server(Panel):
    bl_label = "Server"

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(preferences(), "address", text="")
        label = "Pair" if is_pairing_string(preferences().address) else "Test Connection"
        local = ("shotwright.stop_backend", "QUIT") if current.backend_runs else ("shotwright.start_backend", "PLAY")
        self.button("server", "shotwright.test_connection", label, "LINKED", beside=local)


class SHOTWRIGHT_PT_set(Panel):
    bl_label = "Set"

    def draw(self, context: bpy.types.Context) -> None:
        set_ = active_set(context.scene)
        self.button("set", "shotwright.load_photo", "Load Photo", "IMAGE_DATA", height=1 if set_ else 1.6)
        if any(each.shotwright.format_version and each != set_ for each in context.scene.objects):
            self.layout.prop(context.scene.shotwright, "set", text="")
        if set_:
            row = self.layout.row()
            row.label(text=f"{set_.shotwright.focal_mm:.0f} mm, {set_.shotwright.focal_source}")
            row.operator("shotwright.change_lens", text="", icon="GREASEPENCIL")


class SHOTWRIGHT_PT_adjust(SetPanel):
    bl_label, bl_parent_id, bl_options = "Level and Dress", "SHOTWRIGHT_PT_set", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        set_, selected = context.scene.shotwright.set, selected_meshes(context)
        self.layout.label(text=f"Level: {set_.shotwright.level_source}")
        fields = self.fields().column(align=True)
        for name in ("tilt", "roll", "height"):
            fields.prop(set_.shotwright, name)
        self.layout.operator("shotwright.erase_points", icon="SELECT_SUBTRACT")
        are_in = bool(selected) and all(each.shotwright_stands_in == set_ for each in selected)
        self.layout.operator("shotwright.use_as_stand_in", icon="MESH_CUBE", depress=are_in).use = not are_in
        if stand_ins := stand_ins_of(context.scene):
            self.paragraph(f"Stand-ins: {', '.join(each.name for each in stand_ins)}"[:200])


class SHOTWRIGHT_PT_photo_options(Panel):
    bl_label, bl_parent_id, bl_options = "For the Next Photo", "SHOTWRIGHT_PT_set", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        fields = self.fields()
        for name in ("depth_model", "depth_file", "intrinsics_file", "use_geocalib"):
            fields.prop(context.scene.shotwright, name)


class SHOTWRIGHT_PT_camera(SetPanel):
    bl_label = "Camera"

    def draw(self, context: bpy.types.Context) -> None:
        settings, preview = context.scene.shotwright, current.preview
        row = self.layout.row(align=True)
        row.operator_menu_enum("shotwright.add_move", "kind", icon="CON_FOLLOWPATH")
        row.operator("shotwright.import_camera", text="", icon="IMPORT")
        row.operator("shotwright.export_conditions", text="", icon="EXPORT").format = "CAMERA"
        if current.opening and current.opening.is_off_photo:
            self.paragraph("The first frame is not the photo's view, which costs quality.")
            self.layout.operator("shotwright.rebase_camera", icon="CON_CAMERASOLVER")
        self.status("camera")
        self.layout.prop(settings, "view", expand=True)
        if context.region_data and context.region_data.view_perspective != "CAMERA":
            self.layout.operator("view3d.view_camera", text="Look Through Camera", icon="VIEW_CAMERA")
        if settings.view == "PREVIEW" and preview and preview.error:
            self.paragraph(preview.error, alert=True)
        elif settings.view == "PREVIEW" and preview:
            self.layout.label(text="Preparing" if preview.render is None else f"Holes: {preview.hole_share:.0%}")
        elif settings.view == "TAKE" and not settings.take:
            self.layout.label(text="No take yet")


CLASSES = (
    SHOTWRIGHT_PT_server,
    SHOTWRIGHT_PT_set,
    SHOTWRIGHT_PT_adjust,
    SHOTWRIGHT_PT_photo_options,
    *people.CLASSES,
    *action.CLASSES,
    SHOTWRIGHT_PT_camera,
    *checks.CLASSES,
    *shot.CLASSES,
    *takes.CLASSES,
)
