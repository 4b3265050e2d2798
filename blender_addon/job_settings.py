"""The Shot panel's choices as a job's settings, and what they will come to."""

from typing import Any

import bpy

from shotwright_protocol.quality import estimate_seconds
from shotwright_protocol.tasks import DEFAULT_PROMPT, Lora, Settings
from shotwright_stage.conform import token_count, window_spans
from shotwright_stage.steering import Steering, steer

from .action.pieces import objects_and_handles
from .framing import shot_size
from .people.character import cast_of
from .worker.records import Take

_AS_CHOSEN = (
    *("negative_prompt", "steps", "guidance", "seed", "quality", "slow_link", "follow_tracks", "grow_set"),
    *("camera_control", "control_strength", "control_start", "control_end"),
)


def steering_of(scene: bpy.types.Scene) -> Steering:
    chosen = scene.shotwright
    return steer(chosen.camera_control, bool(cast_of(scene)), any(objects_and_handles(scene)), chosen.follow_tracks)


def settings_of(scene: bpy.types.Scene, frames: int, **changes: Any) -> Settings:
    """Prompts for windows that a shot of this length does not have are left out."""
    chosen = scene.shotwright
    first, later = chosen.prompt or DEFAULT_PROMPT, [each.text for each in chosen.later_prompts]
    del later[len(window_spans(frames)) - 1 :]
    loras = (Lora(chosen.lora.strip(), chosen.lora_strength),) * bool(chosen.lora.strip())
    return Settings(first, tuple(later), loras=loras, **{name: getattr(chosen, name) for name in _AS_CHOSEN} | changes)


def put_in_panel(scene: bpy.types.Scene, take: Take) -> None:
    chosen, settings = scene.shotwright, take.settings
    chosen.engine, chosen.resolution, chosen.best_of = take.engine, take.resolution, 1
    chosen.prompt = "" if settings.prompt == DEFAULT_PROMPT else settings.prompt
    chosen.later_prompts.clear()
    for text in settings.later_prompts:
        chosen.later_prompts.add().text = text
    chosen.lora, chosen.lora_strength = next(((each.name, each.strength) for each in settings.loras), ("", 1))
    for name in reversed(_AS_CHOSEN):  # Switching camera control changes the guidance, so that comes later.
        setattr(chosen, name, getattr(settings, name))


def seconds_for(scene: bpy.types.Scene, frames: int, quality: str, tflops: float) -> float:
    windows = [token_count(shot_size(scene), len(span)) for span in window_spans(frames)]
    seconds = estimate_seconds(settings_of(scene, frames, quality=quality), bool(cast_of(scene)), windows, tflops)
    return seconds * scene.shotwright.best_of
