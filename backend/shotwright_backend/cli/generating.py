"""The options that say how a video is generated. Several commands take them, and `open_session` reads them."""

import inspect
from collections.abc import Callable

from . import options

Command = Callable[..., None]


def _declared(
    *,
    engine: options.Engine = None,
    server: options.Server = None,
    backbone: options.Backbone = None,
    controller: options.Controller = None,
    prompt: options.Prompt = None,
    later_prompts: options.LaterPrompts = None,
    negative_prompt: options.NegativePrompt = None,
    steps: options.Steps = None,
    guidance: options.Guidance = None,
    seed: options.Seed = None,
    best_of: options.BestOf = 1,
    dtype: options.Dtype = None,
    quality: options.Quality = "exact",
    fp8: options.Fp8 = None,
    lora: options.Loras = None,
    draft_lora: options.DraftLora = None,
    slow_link: options.SlowLink = False,
    camera_control: options.CameraControl = True,
    control_strength: options.Strength = None,
    control_start: options.ControlStart = None,
    control_end: options.ControlEnd = None,
    follow_tracks: options.FollowTracks = True,
    grow_set: options.GrowSet = True,
) -> None: ...


def generates(*left_out: str) -> Callable[[Command], Command]:
    """The command takes them as its last parameter, `**generating`."""

    def add_options(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [each for name, each in inspect.signature(_declared).parameters.items() if name not in left_out]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return add_options
