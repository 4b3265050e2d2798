"""What a server can be asked to make."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from .arrays import Array
from .errors import ProtocolError
from .limits import (
    MAX_ARRAYS,
    MAX_DELIVERED_FRAMES,
    MAX_PROMPT_CHARACTERS,
    MAX_STEPS,
    MAX_UPLOAD_BYTES,
    MAX_WINDOW_PROMPTS,
)

EngineName = Literal["uni3c", "motioncanvas", "previs"]
DepthModel = Literal["auto", "depth-pro", "zoedepth"]
Precision = Literal["float32", "bfloat16"]
Quality = Literal["exact", "fast", "draft"]
UploadSize = Annotated[int, Meta(ge=0, le=MAX_UPLOAD_BYTES)]
Side = Annotated[int, Meta(ge=16, le=1 << 14)]
Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
Pick = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # left, top, right and bottom; with no area, a click
ModelName = Annotated[str, Meta(max_length=1024, pattern=r"\A[^\x00]*\Z")]

DEFAULT_PROMPT = "A slow, steady camera move through the scene. Sharp, detailed, high-quality footage."


class Lora(Struct, frozen=True, forbid_unknown_fields=True):
    name: ModelName  # a .safetensors file on the server, or owner/model/file on the hub
    strength: Annotated[float, Meta(ge=-10, le=10)] = 1.0


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """How a diffusion engine samples. None leaves the choice to the server."""

    prompt: str = DEFAULT_PROMPT
    # For the windows after the first; an empty one keeps the last.
    later_prompts: Annotated[tuple[str, ...], Meta(max_length=MAX_WINDOW_PROMPTS)] = ()
    negative_prompt: str = ""
    steps: int = 40
    guidance: float | None = None
    seed: int = 1024
    camera_control: bool = True
    control_strength: float = 1.0
    control_start: float = 0.0
    control_end: float = 1.0
    follow_tracks: bool = True
    grow_set: bool = True
    quality: Quality = "exact"
    fp8: bool | None = None  # None: as the quality has it
    slow_link: bool = False
    loras: Annotated[tuple[Lora, ...], Meta(max_length=16)] = ()
    draft_lora: ModelName | None = None
    dtype: Precision | None = None
    backbone: ModelName | None = None
    controller: ModelName | None = None

    def __post_init__(self) -> None:
        longest = max(map(len, (self.prompt, self.negative_prompt, *self.later_prompts)))
        for holds, rule in (
            (longest <= MAX_PROMPT_CHARACTERS, f"A prompt may have at most {MAX_PROMPT_CHARACTERS} characters."),
            (1 <= self.steps <= MAX_STEPS, f"Steps must be from 1 to {MAX_STEPS}."),
            (0 <= (self.guidance or 0) <= 100, "Guidance must be from 0 to 100."),
            (0 <= self.seed < 1 << 63, "The seed must be from 0 to 2^63 - 1."),
            (0 <= self.control_strength <= 10, "Control strength must be from 0 to 10."),
            (0 <= self.control_start < self.control_end <= 1, "Control must start before it ends, within 0 to 1."),
        ):
            if not holds:
                raise ProtocolError("bad-input", rule)

    def prompt_of(self, window: int) -> str:
        return next(filter(None, reversed(self.later_prompts[:window])), self.prompt)

    def with_prompts_of(self, windows: list[int]) -> "Settings":
        """For the same shot in other windows, each of which takes the prompt of one of these."""
        first, *later = map(self.prompt_of, windows)
        return replace(self, prompt=first, later_prompts=tuple(later))

    def with_seeds(self, count: int) -> list["Settings"]:
        return [replace(self, seed=self.seed + more) for more in range(count)]

    @property
    def uses_fp8(self) -> bool:
        return self.quality != "exact" if self.fp8 is None else self.fp8

    def guidance_for(self, people: bool) -> float:
        return default_guidance(self.camera_control, people) if self.guidance is None else self.guidance


def default_guidance(camera_control: bool, people: bool) -> float:
    """Uni3C's and Wan-Move's, or that of RealisDance on its own."""
    return 2.0 if people and not camera_control else 5.0


class Delivery(Struct, frozen=True, forbid_unknown_fields=True):
    """The result's file. Each of its frames shows the model frame nearest in time."""

    container: Literal["mp4", "mov", "npy"] = "mp4"
    fps: Annotated[float, Meta(ge=0.1, le=1000)] = 16.0
    frames: Annotated[int, Meta(ge=1, le=MAX_DELIVERED_FRAMES)] | None = None  # None: as many as the shot lasts


class ShotTask(Struct, frozen=True, forbid_unknown_fields=True, tag="shot"):
    engine: EngineName
    arrays: Annotated[dict[str, Array], Meta(max_length=MAX_ARRAYS)]
    settings: Settings = Settings()
    delivery: Delivery = Delivery()
    people: bool = False
    upload_bytes: UploadSize = 0  # of a take that the shot goes on from
    key: Annotated[str, Meta(pattern=r"\A([0-9a-f]{64})?\Z")] = ""  # With no arrays, the conditions last sent under it.


class PhotoTask(Struct, frozen=True, forbid_unknown_fields=True, tag="photo"):
    photo: Array
    focal_px: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    depth_model: DepthModel | None = "auto"  # None: the client has its own depth
    geocalib: bool = False


class PhotoResult(Struct, frozen=True):
    depth: Array | None
    focal_px: float | None
    up: tuple[float, float, float] | None


class PeopleTask(Struct, frozen=True, forbid_unknown_fields=True, tag="people"):
    photo: Array


class PeopleResult(Struct, frozen=True):
    labels: Array
    keypoints: Array | None

    @classmethod
    def pack(cls, labels: np.ndarray, keypoints: np.ndarray | None) -> "PeopleResult":
        return cls(Array.pack(labels), None if keypoints is None else Array.pack(keypoints))

    def unpack(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.labels.unpack(), self.keypoints.unpack() if self.keypoints else None


class ObjectsTask(Struct, frozen=True, forbid_unknown_fields=True, tag="objects"):
    photo: Array
    picks: Annotated[list[Pick], Meta(min_length=1, max_length=32)]
    find_movers: bool = False


class ClipTask(Struct, frozen=True, forbid_unknown_fields=True, tag="clip"):
    upload_bytes: UploadSize
    width: Side  # of the picture that the tracks are for
    height: Side
    frames: Annotated[int, Meta(ge=1)] | None = None  # the most that are wanted, at 16 fps


Arrays = dict[str, Array]  # the result of those two
Task = ShotTask | PhotoTask | PeopleTask | ObjectsTask | ClipTask
