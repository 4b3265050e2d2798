"""What the sidebar's panels share."""

import functools
import re

import blf
import bpy

from .session import current
from .set_object import active_set

_MARGIN_PIXELS = 70  # the tabs, and the edges of a panel and of a box
_WORD = re.compile(r"[!-.0-\[\]-~]{1,16}[/\\]? *|. *")  # Paths and Chinese have no spaces to break at.


@functools.lru_cache(256)
def _wrapped(text: str, width: float, font_size: float) -> list[str]:
    blf.size(0, font_size)
    lines = [""]
    for word in _WORD.findall(" ".join(text.split())):
        if lines[-1] and blf.dimensions(0, lines[-1] + word.rstrip())[0] > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines if line]


class Panel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Shotwright"

    def fields(self) -> bpy.types.UILayout:
        column = self.layout.column()
        column.use_property_split, column.use_property_decorate = True, False
        return column

    def paragraph(
        self, text: str, alert: bool = False, layout: bpy.types.UILayout | None = None, buttons_beside: int = 0
    ) -> None:
        """Blender's labels do not wrap."""
        scale, style = bpy.context.preferences.system.ui_scale, bpy.context.preferences.ui_styles[0].widget
        width = bpy.context.region.width - (_MARGIN_PIXELS + 24 * buttons_beside) * scale
        column = (layout or (self.layout.box() if alert else self.layout)).column(align=True)
        column.alert, column.scale_y = alert, 0.8
        for line in _wrapped(text, width, style.points * scale):
            column.label(text=line, translate=False)

    def button(
        self,
        topic: str,
        operator: str,
        text: str,
        icon: str,
        height: float = 1.0,
        beside: tuple[str, str] | None = None,
    ) -> None:
        """An activity's button, or its progress while it runs, and then how it ended."""
        if topic in current.progress:
            self.progress(topic)
        else:
            row = self.layout.row(align=True)
            row.scale_y = height
            row.operator(operator, text=text, icon=icon)
            if beside:
                row.operator(beside[0], text="", icon=beside[1])
        self.outcome(topic)

    def progress(self, activity: str) -> None:
        row = self.layout.row(align=True)
        self.paragraph(str(current.progress[activity]), layout=row, buttons_beside=1)
        row.operator("shotwright.cancel", text="", icon="X").topic = activity

    def status(self, topic: str) -> None:
        """Of an activity that has no button of its own here."""
        if topic in current.progress:
            self.progress(topic)
        self.outcome(topic)

    def outcome(self, topic: str) -> None:
        if error := current.errors.get(topic):
            self.paragraph(error, alert=True)
        elif note := current.notes.get(topic):
            self.paragraph(note)


class SetPanel(Panel):
    """It has nothing to offer until there is a set."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return active_set(context.scene) is not None
