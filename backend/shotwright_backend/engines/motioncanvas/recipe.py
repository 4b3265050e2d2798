"""What a model's folder says of it. A server reads this before it queues a job, so it needs no torch."""

import dataclasses
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from shotwright_protocol.quality import Step
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import FRAME_STEP, OVERLAP, TRAINED_FRAMES, Size, Windowing, matching_windows, token_count
from shotwright_stage.errors import InputError, reading

CLASS_NAME = "MotionCanvasTransformer"
RELEASED_WEIGHTS = "model.pt"

_RELEASED_FRAMES = 49
_CONTEXT_TOKENS = 512 + 257  # of the text and the image

Count = Annotated[int, Meta(ge=1, le=1 << 20)]
Fields = TypeVar("Fields")


class _Named(Struct, rename={"name": "_class_name"}):
    name: str = ""


class _PaperConfig(Struct):
    num_attention_heads: Count
    attention_head_dim: Count
    ffn_dim: Count
    num_layers: Count
    max_tracks: Count
    window_frames: Count
    context_frames: Annotated[int, Meta(ge=1, le=OVERLAP)]

    def __post_init__(self) -> None:
        window, context = self.window_frames, self.context_frames
        if (window % FRAME_STEP, context % FRAME_STEP) != (1, 1) or context >= window:
            raise ValueError("window_frames and context_frames must each be 4n + 1, and the first the larger.")


class _ReleasedConfig(Struct):
    dim: Count
    ffn_dim: Count
    num_layers: Count


class Recipe(NamedTuple):
    width: int
    ffn_width: int
    layers: int
    window_frames: int
    context_frames: int = 1
    track_tokens: int | None = None  # at most. None for the first author's release, which has one for each video token.

    @property
    def is_released(self) -> bool:
        return self.track_tokens is None

    @property
    def windowing(self) -> Windowing:
        """A model that is given only one frame overlaps its windows as uni3c does, by up to a third of one."""
        longest = min(self.window_frames, TRAINED_FRAMES)
        held = min(longest // 3 // FRAME_STEP * FRAME_STEP + 1, OVERLAP)
        return Windowing(longest, self.context_frames if self.context_frames > 1 else held)

    def windowed(self, conditions: Conditions, settings: Settings) -> tuple[Conditions, Settings]:
        """In this model's windows. Clients give prompts by Wan's, so each gets the one that holds at its middle."""
        own = dataclasses.replace(conditions, windowing=self.windowing)
        windows = matching_windows(own.windows(), conditions.windows(), own.windowing.overlap)
        if not set(filter(None, settings.later_prompts)) <= set(map(settings.prompt_of, windows)):
            raise InputError(
                f"This model makes the shot in {len(windows)} window(s), too few for its prompts. Drop one."
            )
        return own, settings.with_prompts_of(windows)

    def tokens(self, size: Size, frames: int) -> int:
        of_video = token_count(size, frames)
        return of_video + (self.track_tokens or of_video)

    def work_of(self, step: Step, tokens: int) -> float:
        """In TFLOP: each block's six square layers and two wide ones, and its two attentions."""
        for_each_token = 4 * self.width * (3 * self.width + self.ffn_width + tokens + _CONTEXT_TOKENS)
        return 0 if step.reused else (1 + step.guided) * self.layers * tokens * for_each_token / 1e12


def is_motioncanvas(folder: Path) -> bool:
    path = folder / "transformer/config.json"
    return (folder / RELEASED_WEIGHTS).is_file() or (path.is_file() and _read(path, _Named).name == CLASS_NAME)


def read_recipe(folder: Path) -> Recipe:
    if not is_motioncanvas(folder):
        raise InputError(
            f"{folder} is not a MotionCanvas model. Give a folder that `shotwright train` wrote, or that of "
            f"Wan2.1-Fun-1.3B-InP with the released {RELEASED_WEIGHTS} in it."
        )
    if (folder / RELEASED_WEIGHTS).is_file():
        if not (path := folder / "config.json").is_file():
            raise InputError(f"{folder} lacks the files of Wan2.1-Fun-1.3B-InP. Put them beside {RELEASED_WEIGHTS}.")
        base = _read(path, _ReleasedConfig)
        return Recipe(base.dim, base.ffn_dim, base.num_layers, _RELEASED_FRAMES)
    own = _read(folder / "transformer/config.json", _PaperConfig)
    width = own.num_attention_heads * own.attention_head_dim
    return Recipe(width, own.ffn_dim, own.num_layers, own.window_frames, own.context_frames, own.max_tracks)


def _read(path: Path, fields: type[Fields]) -> Fields:
    with reading(path, "a model's configuration"):
        return msgspec.json.decode(path.read_bytes(), type=fields)
