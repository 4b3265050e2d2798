"""What the operators share. They import their work only when pressed, so that enabling the add-on is quick."""

import os
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from shotwright_stage.errors import InputError

from .session import Activity, current
from .set_object import require_set


class Explains:
    """A disabled button says why."""

    @classmethod
    def poll(cls: Any, context: bpy.types.Context) -> bool:
        try:
            if cls.is_busy():
                raise InputError("Wait for it to finish, or cancel it.")
            cls.check_ready(context)
        except InputError as error:
            cls.poll_message_set(str(error).rstrip("."))
            return False
        return True

    @classmethod
    def is_busy(cls) -> bool:
        return getattr(cls, "topic", None) in current.activities

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        """Raises the reason."""


class Edits(Explains):
    """Done at once, and open to adjustment afterwards."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)

    def execute(self: Any, context: bpy.types.Context) -> set[str]:
        try:
            self.edit(context)
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        current.notes.pop(getattr(self, "topic", ""), None)
        return {"FINISHED"}


class StartsActivity(Explains):
    topic: str

    wait: BoolProperty(
        description="Return only when done, as a script wants",
        default=bpy.app.background,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def start(self: Any, *activities: Activity) -> set[str]:
        started = current.start(self.topic, *activities)
        if self.wait:
            current.wait(*started)
        if error := current.errors.get(self.topic):
            self.report({"ERROR"}, error)
            return {"CANCELLED"}
        return {"FINISHED"}


class OnSet(StartsActivity):
    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)


class Queues(OnSet):
    """It makes a take, and need not wait for the one before."""

    topic = "shot"

    @classmethod
    def is_busy(cls) -> bool:
        return False


class Exports:
    """The file's suffix follows the operator's `format`. A script may give the suffix alone."""

    suffixes: dict[str, str]

    filepath: StringProperty(name="File Path", description="Where to save it", subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        folder = Path(self.filepath or bpy.data.filepath or Path.home() / "untitled").parent
        self.filepath = f"{folder / self.suggested_name(context)}{self.suffixes[self.format]}"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self: Any, context: bpy.types.Context) -> bool:
        before, self.filepath = self.filepath, self._in_format()
        return self.filepath != before

    def target(self: Any) -> str:
        return bpy.path.abspath(
            self._in_format() if self.properties.is_property_set("format", ghost=False) else self.filepath
        )

    def _in_format(self: Any) -> str:
        stem, suffix = os.path.splitext(self.filepath)  # noqa: PTH122 (Path would spoil Blender's leading //)
        return (stem if suffix.lower() in self.suffixes.values() else self.filepath) + self.suffixes[self.format]
