import bpy
from bpy.props import BoolProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from shotwright_stage.errors import InputError

from ..buttons import Queues
from ..framing import require_camera
from ..set_object import require_set
from ..takes.library import require_extendable


class _Films(Queues):
    checked: BoolProperty(
        description="First check the shot, and stop if that finds something new. The panel's buttons do",
        options={"HIDDEN", "SKIP_SAVE"},
    )

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        require_camera(context.scene)


class Generate(_Films, bpy.types.Operator):
    """Send the scene's frame range to the server, and bring the video back into this scene"""

    bl_idname, bl_label = "shotwright.generate", "Generate"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .shooting import generate

        return self.start(generate(context.scene.session_uid, check=self.checked))


def _selected_cameras(context: bpy.types.Context) -> list[bpy.types.Object]:
    return [each for each in context.view_layer.objects.selected if each and each.type == "CAMERA"]


class GenerateCameras(_Films, bpy.types.Operator):
    """Queue a take through each of the selected cameras"""

    bl_idname, bl_label = "shotwright.generate_cameras", "Queue Selected Cameras"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        if not _selected_cameras(context):
            raise InputError("Select one or more cameras first.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .shooting import generate

        scene_id, cameras = context.scene.session_uid, _selected_cameras(context)
        return self.start(*(generate(scene_id, each.session_uid, check=self.checked) for each in cameras))


class Extend(_Films, bpy.types.Operator):
    """Keep the chosen take, and generate only the frames that come after it"""

    bl_idname, bl_label = "shotwright.extend", "Extend the Take"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        require_extendable(context.scene)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .shooting import generate

        return self.start(generate(context.scene.session_uid, extend=True, check=self.checked))


class TransferMotion(Queues, ImportHelper, bpy.types.Operator):
    """Make a take in which the photo moves as a video does. The scene's camera, people and objects play no part"""

    bl_idname, bl_label = "shotwright.transfer_motion", "Motion from a Video"
    check_extension = None

    filter_glob: StringProperty(default="*.mp4;*.mov;*.m4v;*.mkv;*.webm;*.avi;*.gif;*.mts", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .shooting import transfer

        return self.start(transfer(context.scene.session_uid, bpy.path.abspath(self.filepath)))


class AddPrompt(bpy.types.Operator):
    """A long shot is generated in overlapping windows. Give the next one a prompt of its own"""

    bl_idname, bl_label, bl_options = "shotwright.add_prompt", "Add a Prompt", {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.shotwright.later_prompts.add()
        return {"FINISHED"}


CLASSES = (Generate, GenerateCameras, Extend, TransferMotion, AddPrompt)
