import bpy

from shotwright_stage.checks.finding import TITLES

from ..panel import SetPanel
from .operators import FIXES
from .report import report_on

_MOST_SHOWN = 6


class SHOTWRIGHT_PT_check(SetPanel):
    bl_label = "Check"

    def draw(self, context: bpy.types.Context) -> None:
        report = report_on(context.scene)
        notes, label = report.notes if report else [], "Check Again" if report and report.is_stale else "Check Shot"
        clear = ("shotwright.clear_findings", "X") if notes else None
        self.button("check", "shotwright.check_shot", label, "CHECKMARK", beside=clear)
        if report and not (notes or report.is_stale):
            self.layout.label(text="Nothing was found.")
        for index, (finding, first, last, subject, _) in enumerate(notes[:_MOST_SHOWN]):
            box = self.layout.box().column(align=True)
            box.active = not (report and report.is_stale)
            box.operator(
                "shotwright.go_to_finding", text=TITLES[finding.kind], icon="ERROR", emboss=False
            ).frame = first
            frames = f"frame {first}" if first == last else f"frames {first}-{last}"
            self.paragraph(f"{subject}, {frames}. {finding.advice}", layout=box)
            if finding.fix:
                box.separator()
                box.operator("shotwright.fix_finding", text=FIXES[finding.fix][0]).index = index
        if len(notes) > _MOST_SHOWN:
            self.paragraph(f"And {len(notes) - _MOST_SHOWN} more, on the timeline.")


CLASSES = (SHOTWRIGHT_PT_check,)
