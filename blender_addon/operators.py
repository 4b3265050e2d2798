"""The buttons of the Server and Set panels, and the two that every activity needs."""

import bpy
from bpy.props import FloatProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from shotwright_stage.errors import InputError

from .buttons import OnSet, StartsActivity
from .session import current
from .set_object import require_set


class TestConnection(StartsActivity, bpy.types.Operator):
    """Check that a Shotwright server answers at this address"""

    bl_idname, bl_label = "shotwright.test_connection", "Test Connection"
    topic = "server"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import test_connection

        return self.start(test_connection(context.scene.session_uid))


class StartBackend(StartsActivity, bpy.types.Operator):
    """Start a server on this machine, at this address. When Blender closes, it finishes its jobs and stops"""

    bl_idname, bl_label = "shotwright.start_backend", "Start a Server Here"
    topic = "server"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        from .serving import backend_program

        backend_program()
        if current.backend_runs:
            raise InputError("It is running already.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import serve_here

        return self.start(serve_here(context.scene.session_uid))


class StopBackend(StartsActivity, bpy.types.Operator):
    """Stop the server that was started here. Its jobs are kept for the next start"""

    bl_idname, bl_label = "shotwright.stop_backend", "Stop the Server"
    topic = "server"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        if not current.backend_runs:
            raise InputError("None was started here.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .serving import stop_backend

        return self.start(stop_backend())


class LoadPhoto(StartsActivity, ImportHelper, bpy.types.Operator):
    """Build a 3D set and a matching camera from one photo"""

    bl_idname, bl_label = "shotwright.load_photo", "Load Photo"
    topic = "set"
    check_extension = None

    filter_glob: StringProperty(
        default="*.jpg;*.jpeg;*.png;*.webp;*.tif;*.tiff;*.heic;*.heif;*.exr;*.avif;*.bmp", options={"HIDDEN"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import load_photo

        return self.start(load_photo(context.scene.session_uid, self.filepath))


class ChangeLens(OnSet, bpy.types.Operator):
    """Say which lens took the photo. The set is rebuilt and levelled again"""

    bl_idname, bl_label = "shotwright.change_lens", "Photo's Lens"
    topic = "set"

    focal_mm: FloatProperty(
        name="Focal Length", description="On a full-frame camera", unit="CAMERA", default=35, min=4, max=3000, step=100
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.focal_mm = require_set(context.scene).shotwright.focal_mm
        return context.window_manager.invoke_props_dialog(self)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import change_lens

        return self.start(change_lens(context.scene.session_uid, self.focal_mm))


class Cancel(bpy.types.Operator):
    """Stop this. A take that is being generated is given up, but an earlier one stays on its way"""

    bl_idname, bl_label, bl_options = "shotwright.cancel", "Cancel", {"INTERNAL"}

    topic: StringProperty(default="shot", options={"HIDDEN", "SKIP_SAVE"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        current.cancel(self.topic)
        return {"FINISHED"}


class UndoStep(bpy.types.Operator):
    """Marks the end of an activity"""

    # A bare undo push would leave an earlier operator open to adjustment, which undoes all that came after it.
    bl_idname, bl_label, bl_options = "shotwright.undo_step", "Shotwright", {"REGISTER", "UNDO", "INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        return {"FINISHED"}


CLASSES = (TestConnection, StartBackend, StopBackend, LoadPhoto, ChangeLens, Cancel, UndoStep)
