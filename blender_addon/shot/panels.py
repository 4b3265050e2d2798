import bpy

from shotwright_protocol.errors import ProtocolError
from shotwright_stage.conform import MODEL_FPS, OVERLAP, frames_to_cover, window_spans
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_FRAMES

from ..framing import frame_rate, shot_size
from ..panel import Panel, SetPanel
from ..session import current


class SHOTWRIGHT_MT_shot(bpy.types.Menu):
    """Other ways to a take, and exporting the shot"""

    bl_label = "More"

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.operator("shotwright.generate_cameras", icon="OUTLINER_OB_CAMERA").checked = True
        self.layout.operator("shotwright.extend", icon="FORWARD").checked = True
        self.layout.operator_context = "INVOKE_DEFAULT"
        self.layout.operator("shotwright.transfer_motion", icon="FILE_MOVIE")
        self.layout.separator()
        self.layout.operator("shotwright.export_conditions", icon="EXPORT")


class SHOTWRIGHT_PT_shot(SetPanel):
    bl_label = "Shot"

    def draw(self, context: bpy.types.Context) -> None:
        scene, settings = context.scene, context.scene.shotwright
        frames = frames_to_cover(scene.frame_end - scene.frame_start + 1, frame_rate(scene))
        row = self.layout.split(factor=0.6, align=True)
        row.prop(settings, "engine", text="")
        row.prop(settings, "resolution", text="")
        if settings.engine != "previs":
            self.layout.prop(settings, "prompt", text="", placeholder="Describe the shot")
            self._draw_later_prompts(scene, min(frames, MAX_FRAMES))
            row = self.layout.row(align=True)
            row.prop(settings, "seed")
            row.prop(settings, "best_of")
            self.layout.prop(settings, "quality", expand=True)
        try:
            if settings.engine == "uni3c":
                self._draw_outlook(scene, min(frames, MAX_FRAMES))
            self.paragraph(f"{shot_size(scene)}, {frames} frames at {MODEL_FPS} fps")
        except (InputError, ProtocolError) as error:
            self.paragraph(str(error), alert=True)
        self._draw_generate(settings)
        self.status("export")
        if current.awaited:
            self.layout.label(text=f"Earlier takes on their way: {current.awaited}")
            self.button("arrival", "shotwright.collect", "Collect", "IMPORT", beside=("shotwright.discard", "TRASH"))
        else:
            self.outcome("arrival")

    def _draw_generate(self, settings: bpy.types.PropertyGroup) -> None:
        """Progress goes under the button, which stays there to queue another take."""
        running, row = current.running("shot"), self.layout.row(align=True)
        label = ("Queue" if running else "Generate") + " Previs" * (settings.engine == "previs")
        row.scale_y = 1.6
        row.operator("shotwright.generate", text=label, icon="RENDER_ANIMATION").checked = True
        row.menu("SHOTWRIGHT_MT_shot", text="", icon="DOWNARROW_HLT")
        if running:
            # A slider, because a hovered UILayout.progress passes its look on to the label that replaces it.
            self.layout.prop(settings, "progress", text="", slider=True)
        for each in running:
            self.progress(each)
        self.outcome("shot")

    def _draw_outlook(self, scene: bpy.types.Scene, frames: int) -> None:
        from shotwright_protocol.progress import clock_time

        from ..job_settings import seconds_for, steering_of

        if current.tflops:
            row = self.layout.row()
            row.scale_y = 0.6
            for quality in ("draft", "fast", "exact"):
                cell = row.row()
                cell.alignment = "CENTER"
                cell.label(text=clock_time(seconds_for(scene, frames, quality, current.tflops)))
        self.paragraph(f"Steered by: {(steering := steering_of(scene))}")
        if steering.caveat:
            self.paragraph(steering.caveat, alert=True)

    def _draw_later_prompts(self, scene: bpy.types.Scene, frames: int) -> None:
        for window, prompt in zip(window_spans(frames)[1:], [*scene.shotwright.later_prompts, None], strict=False):
            start = f"From frame {scene.frame_start + round((window.start + OVERLAP) / MODEL_FPS * frame_rate(scene))}"
            if prompt:
                self.layout.prop(prompt, "text", text="", placeholder=start)
            else:
                self.layout.operator("shotwright.add_prompt", text=f"Prompt {start.lower()}", icon="ADD")


class SHOTWRIGHT_PT_shot_options(Panel):
    bl_label, bl_parent_id, bl_options = "Options", "SHOTWRIGHT_PT_shot", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        settings = context.scene.shotwright
        for name in ("takes_folder", "container"):
            self.fields().prop(settings, name)
        sampling = self.fields()
        sampling.active = settings.engine != "previs"
        guided = sampling.column()
        guided.active = settings.quality != "draft"
        for name in ("negative_prompt", "steps", "guidance"):
            guided.prop(settings, name)
        for name in ("lora", "lora_strength"):
            sampling.prop(settings, name)
        switches = sampling.column()
        switches.use_property_split = False
        for name in ("slow_link", "follow_tracks", "grow_set", "camera_control"):
            switches.prop(settings, name)
        control = sampling.column()
        control.active = settings.camera_control
        for name in ("control_strength", "control_start", "control_end"):
            control.prop(settings, name)


CLASSES = (SHOTWRIGHT_MT_shot, SHOTWRIGHT_PT_shot, SHOTWRIGHT_PT_shot_options)
