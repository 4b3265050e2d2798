import bpy

from ..panel import Panel
from ..preferences import preferences
from .character import FOLLOW, active_character, is_character


class SHOTWRIGHT_PT_people(Panel):
    bl_label, bl_options = "People", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        self.button("people", "shotwright.import_motion", "Import Motion", "ARMATURE_DATA")
        active, character = context.view_layer.objects.active, active_character(context)
        if active and active.type == "ARMATURE" and not is_character(active):
            row = self.layout.row(align=True)
            row.operator("shotwright.retarget_armature")
            if character:
                row.operator("shotwright.retarget_armature", text="", icon="NLA").append = True
        if not character:
            return
        data = character.shotwright_character
        self.layout.label(text=character.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        self.paragraph(f"{data.body_name}, in {data.colours_name}.")
        row = self.layout.row(align=True)
        row.prop(data, "person")
        row.operator("shotwright.align_character")
        row, camera = self.layout.row(align=True), context.scene.camera
        if camera and FOLLOW in camera.constraints:
            row.operator("shotwright.follow_character", text="Update Follow", icon="CON_CAMERASOLVER")
            row.operator("shotwright.stop_following", text="", icon="X")
        else:
            row.operator("shotwright.follow_character", icon="CON_CAMERASOLVER")
        if data.has_camera:
            self.layout.operator("shotwright.add_solved_camera", icon="OUTLINER_OB_CAMERA")


class SHOTWRIGHT_PT_clip(Panel):
    bl_label, bl_parent_id, bl_options = "Latest Clip", "SHOTWRIGHT_PT_people", {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return active_character(context) is not None

    def draw(self, context: bpy.types.Context) -> None:
        character = active_character(context)
        assert character
        data = character.shotwright_character
        self.layout.label(text=data.dialect, translate=False)
        fields = self.fields()
        for name in ("clip",) * (data.clip_count > 1) + ("up", "metres_per_unit", "fps", "hands", "smoothing"):
            fields.prop(data, name)
        self.layout.prop(data, "lock_to_ground")
        self.layout.operator("shotwright.read_motion_again", icon="FILE_REFRESH")
        self.layout.operator("shotwright.import_motion", text="Append a Clip", icon="NLA").append = True


class SHOTWRIGHT_PT_people_options(Panel):
    bl_label, bl_parent_id, bl_options = "Options", "SHOTWRIGHT_PT_people", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        self.fields().prop(preferences(), "smplx_folder", text="SMPL-X")
        if character := active_character(context):
            self.fields().prop(character.shotwright_character, "hamer_file", text="HaMeR")
        self.layout.prop(context.scene.shotwright, "mask_out_people")


CLASSES = (SHOTWRIGHT_PT_people, SHOTWRIGHT_PT_clip, SHOTWRIGHT_PT_people_options)
