import bpy
from bpy.props import BoolProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from shotwright_stage.errors import InputError

from ..buttons import Edits, StartsActivity
from ..framing import require_camera
from ..set_object import require_set
from .character import active_character, require_character


class _AddsClip(StartsActivity):
    topic = "people"

    append: BoolProperty(
        name="Append", description="Continue the current character with a blended join", options={"SKIP_SAVE"}
    )

    def add(self, context: bpy.types.Context, source: str | int) -> set[str]:
        from . import activities

        scene_id = context.scene.session_uid
        if self.append and (character := active_character(context)):
            return self.start(activities.append_clip(scene_id, character.session_uid, source))
        return self.start(activities.import_motion(scene_id, source))


class ImportMotion(_AddsClip, ImportHelper, bpy.types.Operator):
    """Add a character that performs a motion: AMASS, GVHMR, .smpl, BVH, text-to-motion output and more"""

    bl_idname, bl_label = "shotwright.import_motion", "Import Motion"
    check_extension = None

    filter_glob: StringProperty(default="*.npz;*.npy;*.pt;*.pkl;*.smpl;*.bvh", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.add(context, bpy.path.abspath(self.filepath))


class RetargetArmature(_AddsClip, bpy.types.Operator):
    """Add a character that moves like the selected armature, such as one from a BVH or Mixamo file"""

    bl_idname, bl_label = "shotwright.retarget_armature", "Retarget Armature"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        active = context.view_layer.objects.active
        if not active or active.type != "ARMATURE" or not active.data.bones:
            raise InputError("Select an animated armature first.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.add(context, context.view_layer.objects.active.session_uid)


class _OnCharacter(StartsActivity):
    topic = "people"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_character(context)

    def ids(self, context: bpy.types.Context) -> tuple[int, int]:
        return context.scene.session_uid, require_character(context).session_uid


class ReadAgain(_OnCharacter, bpy.types.Operator):
    """Read the latest clip's source with the settings above. This replaces that clip's keys"""

    bl_idname, bl_label = "shotwright.read_motion_again", "Read Again"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import read_again

        return self.start(read_again(*self.ids(context)))


class AddSolvedCamera(_OnCharacter, bpy.types.Operator):
    """Add the camera that filmed this performance, as GVHMR solved it"""

    bl_idname, bl_label = "shotwright.add_solved_camera", "Add Its Camera"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        if not require_character(context).shotwright_character.has_camera:
            raise InputError("The motion's file holds no camera.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import add_solved_camera

        return self.start(add_solved_camera(*self.ids(context)))


class AlignCharacter(_OnCharacter, bpy.types.Operator):
    """Stand the character where that person stands in the photo, as it is posed at the scene's first frame"""

    bl_idname, bl_label = "shotwright.align_character", "Align"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_character(context)
        require_set(context.scene)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import align

        return self.start(align(*self.ids(context)))


class FollowCharacter(_OnCharacter, bpy.types.Operator):
    """Carry the camera along with the character, smoothly and on top of its own move. Press again after changes"""

    bl_idname, bl_label = "shotwright.follow_character", "Follow with Camera"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_character(context)
        require_camera(context.scene)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import follow

        return self.start(follow(*self.ids(context)))


class StopFollowing(Edits, bpy.types.Operator):
    """Leave the camera with only its own move"""

    bl_idname, bl_label, bl_options = "shotwright.stop_following", "Stop Following", {"UNDO"}

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_camera(context.scene)

    def edit(self, context: bpy.types.Context) -> None:
        from .cameras import stop_following

        stop_following(context.scene.camera)


CLASSES = (ImportMotion, RetargetArmature, ReadAgain, AddSolvedCamera, AlignCharacter, FollowCharacter, StopFollowing)


def _in_import_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(ImportMotion.bl_idname, text="Shotwright Motion (.npz, .pt, .smpl, .bvh)")


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_in_import_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_in_import_menu)
