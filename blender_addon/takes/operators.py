import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from shotwright_stage.errors import InputError

from ..buttons import Edits, Exports, OnSet, Queues, StartsActivity
from ..set_object import require_set
from . import library, showing


class Collect(StartsActivity, bpy.types.Operator):
    """Bring in the takes that this file asked for earlier. This is also tried every minute"""

    bl_idname, bl_label = "shotwright.collect", "Collect"
    topic = "arrival"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .arrivals import collect

        return self.start(collect())


class Discard(StartsActivity, bpy.types.Operator):
    """Give up the takes that have not arrived"""

    bl_idname, bl_label = "shotwright.discard", "Discard Awaited Takes"
    topic = "arrival"

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_confirm(self, event)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .arrivals import discard

        return self.start(discard())


class ChooseTake(Edits, bpy.types.Operator):
    """Show this take over the camera view and in the sequencer"""

    bl_idname, bl_label, bl_options = "shotwright.choose_take", "Choose Take", {"UNDO"}

    take: StringProperty(description="The name of its clip", options={"HIDDEN", "SKIP_SAVE"})

    def edit(self, context: bpy.types.Context) -> None:
        if not (clip := next((each for each in library.takes_of(context.scene) if each.name == self.take), None)):
            raise InputError(f"The set has no take called '{self.take}'.")
        showing.choose_take(context.scene, clip)


class _OnTake:
    topic = "take"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        library.require_take(context.scene)


class RemoveTake(_OnTake, Edits, bpy.types.Operator):
    """Take it out of this list and out of the sequencer. Its file stays"""

    bl_idname, bl_label, bl_options = "shotwright.remove_take", "Remove Take", {"UNDO"}

    def edit(self, context: bpy.types.Context) -> None:
        from .recovery import remove_take

        remove_take(context.scene, context.scene.shotwright.take)


class RestoreTake(_OnTake, StartsActivity, bpy.types.Operator):
    """Go back to this take's prompt, seed, quality and frame range, and add its camera as the scene's"""

    bl_idname, bl_label = "shotwright.restore_take", "Restore"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import restore

        return self.start(restore(context.scene.session_uid))


class RedoTake(Queues, bpy.types.Operator):
    """Generate this take's own shot again at exact quality, with its seed, whatever has changed in the scene since"""

    bl_idname, bl_label = "shotwright.redo_take", "Redo in Full"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        take = library.record_of(library.require_take(context.scene))
        if take.engine == "previs":
            raise InputError("Previs has one quality. Press Restore, and choose another engine.")
        if take.settings.quality == "exact" and not take.settings.slow_link:
            raise InputError("This take is at full quality already.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..shot.shooting import redo

        return self.start(redo(context.scene.session_uid))


class AddTakeCamera(Edits, bpy.types.Operator):
    """Add the camera that this take really has, with the take behind it, so that CG lines up with the video"""

    bl_idname, bl_label, bl_options = "shotwright.add_take_camera", "Add Solved Camera", {"UNDO"}

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        library.require_solved(context.scene)

    def edit(self, context: bpy.types.Context) -> None:
        from .cameras import add_solved_camera

        camera = add_solved_camera(context.scene, require_set(context.scene), context.scene.shotwright.take)
        self.report({"INFO"}, f"Added {camera.name}. Make it the scene's camera to render CG for this take.")


class DeliverTake(_OnTake, Exports, StartsActivity, bpy.types.Operator):
    """Save this take for an editor, at the scene's frame rate and in the photo's shape"""

    bl_idname, bl_label = "shotwright.deliver_take", "Deliver"
    suffixes = {"H264": ".mp4", "PRORES": ".mov", "PNG": ""}

    format: EnumProperty(
        name="Format",
        description="What the editor gets",
        items=(
            ("H264", "H.264", "A small .mp4 that plays anywhere"),
            ("PRORES", "ProRes", "A ProRes 422 HQ .mov"),
            ("PNG", "PNG Frames", "A folder of numbered pictures"),
        ),
    )

    def suggested_name(self, context: bpy.types.Context) -> str:
        return library.name_of(context.scene.shotwright.take)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import deliver

        return self.start(deliver(context.scene.session_uid, self.target()))


class ExportConditions(Exports, OnSet, bpy.types.Operator):
    """Save what the model is shown, or only the camera, for the command line or for Uni3C's own scripts"""

    bl_idname, bl_label = "shotwright.export_conditions", "Export Conditions"
    topic = "export"
    suffixes = {"FILE": ".npz", "UNI3C": "", "CAMERA": ".json"}

    format: EnumProperty(
        name="Format",
        description="What is written",
        items=(
            ("FILE", "Conditions File", "An .npz for `shotwright generate` and `shotwright measure`"),
            ("UNI3C", "Uni3C Folder", "The videos and the cam_info.json that Uni3C's scripts read"),
            ("CAMERA", "Camera Only", "A cam_info.json, with each frame's lens. Import Move reads it"),
        ),
    )
    of_take: BoolProperty(
        name="Of the Chosen Take",
        description="As they were for that take, and not as the scene is now",
        options={"SKIP_SAVE"},
    )

    def suggested_name(self, context: bpy.types.Context) -> str:
        return f"{bpy.path.clean_name(context.scene.name)}_conditions"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import export_conditions

        return self.start(export_conditions(context.scene.session_uid, self.target(), self.of_take))


CLASSES = (
    Collect,
    Discard,
    ChooseTake,
    RemoveTake,
    RestoreTake,
    RedoTake,
    AddTakeCamera,
    DeliverTake,
    ExportConditions,
)
