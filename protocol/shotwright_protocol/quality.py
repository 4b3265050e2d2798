"""What each quality does, and so how long it takes."""

from collections.abc import Sequence
from typing import NamedTuple

from .tasks import Settings

DRAFT_STEPS = 4

_FAST_GUIDED, _FAST_CONTROLLED = 0.5, 0.6  # shares of the steps
# TFLOP of the published networks: for each token, and for each pair of tokens.
_BACKBONE, _CONTROLLER = (0.02465, 8.19e-7), (7.2e-4, 8.19e-8)
_FP8_SPEED_UP = 1.6  # of the backbone's linear layers
_VAE_TFLOP_PER_TOKEN = 0.05  # Encoding and decoding are short of the matrix units' pace, and count as this much.


class Step(NamedTuple):
    guided: bool
    control_strength: float
    reused: bool  # the blocks are not run: what they added at the last step is added again


def plan_steps(settings: Settings, people: bool) -> list[Step]:
    """The cache follows a fixed plan and not a threshold, so that the time is known beforehand."""
    is_fast, count = settings.quality == "fast", DRAFT_STEPS if settings.quality == "draft" else settings.steps
    guided_until = (
        0 if settings.quality == "draft" or settings.guidance_for(people) <= 1 else _FAST_GUIDED if is_fast else 1
    )
    control_end = settings.control_end
    if is_fast:
        control_end -= (1 - _FAST_CONTROLLED) * (settings.control_end - settings.control_start)
    steps: list[Step] = []
    since_run = 0
    for at in range(count):
        share = at / count
        # The picture changes most at the start, and then at the end. Few steps are too far apart to be skipped.
        stride = 1 if share < 0.1 or at == count - 1 else min(3 if share < 0.75 else 2, count // 10)
        since_run = since_run + 1 if is_fast and since_run + 1 < stride else 0
        controlled = settings.camera_control and settings.control_start <= share < control_end
        steps.append(Step(share < guided_until, settings.control_strength * controlled, reused=since_run > 0))
    return steps


def work_of(step: Step, tokens: int, fp8: bool) -> float:
    """In TFLOP of bfloat16."""
    backbone = tokens * (_BACKBONE[0] / (_FP8_SPEED_UP if fp8 else 1) + tokens * _BACKBONE[1])
    controller = tokens * (_CONTROLLER[0] + tokens * _CONTROLLER[1])
    return 0 if step.reused else backbone * (1 + step.guided) + controller * bool(step.control_strength)


def estimate_seconds(settings: Settings, people: bool, windows: Sequence[int], tflops: float) -> float:
    """On a warm server of that speed. `windows` has the number of tokens in each."""
    steps = plan_steps(settings, people)
    sampling = sum(work_of(step, tokens, settings.uses_fp8) for step in steps for tokens in windows)
    return (sampling + _VAE_TFLOP_PER_TOKEN * sum(windows)) / tflops


def lossy_settings(settings: Settings, has_controller: bool) -> list[str]:
    """For a take's record."""
    of_quality = {
        "exact": [],
        "fast": ["step cache", f"guidance{' and control' * has_controller} on part of the steps"],
        "draft": ["4-step LoRA", "no guidance"],
    }
    return of_quality[settings.quality] + ["FP8"] * settings.uses_fp8 + ["JPEG conditions"] * settings.slow_link
