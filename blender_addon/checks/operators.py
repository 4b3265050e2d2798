import bpy
from bpy.props import IntProperty

from shotwright_stage.errors import InputError

from ..buttons import Edits, OnSet
from ..framing import require_camera
from ..session import current, redraw
from ..set_object import require_set
from .report import mark, report_on

FIXES = {
    "rebase": ("Rebase onto Photo", "Make a copy of the camera whose move starts from the photo's view"),
    "shorten": ("Shorten the Move", "Make a copy of the camera that goes only as far as the set allows"),
    "follow": ("Follow with Camera", "Carry the camera along with the character"),
    "shift": ("Put on the Ground", "Move the whole performance up or down"),
    "lock": ("Lock to Ground", "Read the latest clip again, without its drift in height. This replaces its keys"),
}


class CheckShot(OnSet, bpy.types.Operator):
    """Look for what would spoil the shot, and mark it on the timeline. It needs no server"""

    bl_idname, bl_label = "shotwright.check_shot", "Check Shot"
    topic = "check"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        require_camera(context.scene)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import check

        return self.start(check(context.scene.session_uid))


class FixFinding(OnSet, bpy.types.Operator):
    """Apply this finding's fix, and check again"""

    bl_idname, bl_label = "shotwright.fix_finding", "Fix"
    topic = "check"

    index: IntProperty(description="Of the finding, from 0", min=0, options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        notes = report.notes[properties.index :] if (report := report_on(context.scene)) else []
        return FIXES[notes[0].finding.fix][1] if notes and notes[0].finding.fix else ""

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        if not (report := report_on(context.scene)) or report.is_stale:
            raise InputError("The shot has changed since it was checked. Check it again.")

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import fix

        report = report_on(context.scene)
        if not (report and self.index < len(report.notes) and report.notes[self.index].finding.fix):
            self.report({"ERROR"}, "There is no such finding, or it has no fix.")
            return {"CANCELLED"}
        return self.start(fix(report, report.notes[self.index]))


class GoToFinding(bpy.types.Operator):
    """Go to the frame where this starts"""

    bl_idname, bl_label, bl_options = "shotwright.go_to_finding", "Go to Finding", {"INTERNAL"}

    frame: IntProperty(options={"HIDDEN", "SKIP_SAVE"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.frame_set(self.frame)
        return {"FINISHED"}


class ClearFindings(Edits, bpy.types.Operator):
    """Take the findings off the panel and the timeline"""

    bl_idname, bl_label, bl_options = "shotwright.clear_findings", "Clear Findings", {"UNDO"}
    topic = "check"

    def edit(self, context: bpy.types.Context) -> None:
        mark(context.scene, [])
        current.report = None
        redraw("WINDOW", area_type="DOPESHEET_EDITOR")


CLASSES = (CheckShot, FixFinding, GoToFinding, ClearFindings)
