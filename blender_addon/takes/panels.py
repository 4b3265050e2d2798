import time
from typing import TYPE_CHECKING, Any

import bpy

from ..panel import Panel
from ..session import current
from . import library
from .thumbnails import icon_of

if TYPE_CHECKING:
    from ..worker.records import Take

_ENGINES = {"previs": "Previs", "uni3c": "Uni3C", "motioncanvas": "MotionCanvas"}


def _kind_of(take: "Take") -> str:
    return "Previs" if take.engine == "previs" else f"{take.settings.quality.title()} {take.settings.seed}"


def _error_of(take: "Take") -> str:
    if not (score := take.score):
        return ""
    error = score.obj_mc if score.track_error_px is None else score.track_error_px
    return score.verdict.title() if score.is_flagged else "" if error is None else f"{error:.1f} px"


class SHOTWRIGHT_UL_takes(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, clip: Any, icon: int, owner: Any, name: str) -> None:
        take, row = library.record_of(clip), layout.row(align=True)
        row.template_icon(icon_of(clip), scale=2)
        lines = row.column(align=True)
        lines.label(text=f"{take.number}: {_kind_of(take)}", translate=False)
        lines.alert = bool(take.score and take.score.is_flagged)
        lines.label(text=_error_of(take))

    def draw_filter(self, context: bpy.types.Context, layout: bpy.types.UILayout) -> None:
        layout.prop(self, "filter_name", text="", icon="VIEWZOOM")

    def filter_items(self, context: bpy.types.Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        """The set's takes, newest first. The filter looks in their names, cameras and prompts."""
        wanted, clips = self.filter_name.casefold(), list(data.movieclips)
        ranks = {
            clip: rank
            for rank, clip in enumerate(reversed(library.takes_of(context.scene)))
            if wanted in f"{clip.name} {(take := library.record_of(clip)).camera} {take.settings.prompt}".casefold()
        }
        places = {clip: at for at, clip in enumerate(sorted(clips, key=lambda clip: ranks.get(clip, len(clips))))}
        return [self.bitflag_filter_item * (clip in ranks) for clip in clips], [places[clip] for clip in clips]


class SHOTWRIGHT_PT_takes(Panel):
    bl_label = "Takes"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(library.takes_of(context.scene))

    def draw(self, context: bpy.types.Context) -> None:
        settings, layout = context.scene.shotwright, self.layout
        layout.template_list(
            "SHOTWRIGHT_UL_takes", "", bpy.data, "movieclips", settings, "take_index", rows=2, maxrows=3
        )
        self.fields().prop(settings, "compare")
        if settings.compare == "TAKE":
            layout.prop(settings, "rival", text="")
        if settings.compare != "NONE":
            layout.prop(settings, "wipe", slider=True)
            if current.preview and current.preview.error and settings.view == "TAKE":
                self.paragraph(current.preview.error, alert=True)
        row = layout.row(align=True)
        row.operator("shotwright.restore_take")
        row.operator("shotwright.redo_take")
        self.button("take", "shotwright.deliver_take", "Deliver", "EXPORT", beside=("shotwright.remove_take", "TRASH"))


class SHOTWRIGHT_PT_take(Panel):
    bl_label, bl_parent_id, bl_options = "About This Take", "SHOTWRIGHT_PT_takes", {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.scene.shotwright.take in library.takes_of(context.scene)

    def draw(self, context: bpy.types.Context) -> None:
        take = library.record_of(clip := context.scene.shotwright.take)
        made, settings = time.strftime("%Y-%m-%d %H:%M", time.localtime(take.made)), take.settings
        self.paragraph(
            f"{library.name_of(clip)}, {made}, {f'through {take.camera}' if take.camera else 'from a video'}."
        )
        if take.engine == "previs":
            self.paragraph("Previs, which is not generated video.")
        else:
            self.paragraph(" Then: ".join(filter(None, (settings.prompt, *settings.later_prompts)))[:400])
            self.paragraph(
                f"{_ENGINES[take.engine]}, {settings.quality}, seed {settings.seed}. Steered by {take.controls}. "
                f"Models: {', '.join([*take.models, *(lora.name for lora in settings.loras)])}."
            )
        if take.score:
            self.paragraph(str(take.score), alert=take.score.is_flagged)
        self.layout.operator("shotwright.add_take_camera", icon="CON_CAMERASOLVER")


CLASSES = (SHOTWRIGHT_UL_takes, SHOTWRIGHT_PT_takes, SHOTWRIGHT_PT_take)
