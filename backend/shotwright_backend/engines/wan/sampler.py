from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from diffusers import FlowMatchEulerDiscreteScheduler, SchedulerMixin, UniPCMultistepScheduler
from torch import Tensor

from shotwright_protocol.quality import Step

_DRAFT_SHIFT = 5


class Sampled(NamedTuple):
    latents: Tensor
    clean: Tensor  # where they would end if they went straight on


def make_scheduler(config: Mapping[str, Any], steps: int, is_draft: bool = False) -> SchedulerMixin:
    """The schedule that the authors sampled with. Left to itself, today's diffusers starts from 1, not 0.999."""
    if is_draft:  # The levels that the LoRA was distilled at.
        return euler_scheduler(steps, _DRAFT_SHIFT)
    return _set_to(UniPCMultistepScheduler.from_config(config), steps, highest=0.999)


def euler_scheduler(steps: int, shift: float) -> SchedulerMixin:
    return _set_to(FlowMatchEulerDiscreteScheduler(shift=shift), steps, highest=1)


def _set_to(scheduler: SchedulerMixin, steps: int, highest: float) -> SchedulerMixin:
    scheduler.set_timesteps(sigmas=highest * (np.arange(steps, 0, -1) / steps))
    scheduler.set_begin_index(0)  # Otherwise it looks the step up, and many steps can share a timestep.
    return scheduler


def sample(
    denoise: Callable[[Tensor, Tensor, Step], list[Tensor]],
    scheduler: SchedulerMixin,
    steps: Sequence[Step],
    guidance: float,
    noise: Tensor,
    known: Tensor | None = None,
) -> Iterator[Sampled]:
    """After each step. The first frames are led straight to `known`, so that the rest follows on."""
    latents, held = noise, slice(0 if known is None else known.shape[2])
    if known is not None:
        latents = noise.clone()
        latents[:, :, held] = known.lerp(noise[:, :, held], float(scheduler.sigmas[0]))
    for step, timestep, level in zip(steps, scheduler.timesteps, scheduler.sigmas.tolist(), strict=False):
        velocity, *unguided = denoise(latents, timestep[None].to(noise.device), step)
        if unguided:
            velocity = unguided[0] + guidance * (velocity - unguided[0])
        if known is not None:
            velocity[:, :, held] = noise[:, :, held] - known
        clean, latents = latents - level * velocity, scheduler.step(velocity, timestep, latents, return_dict=False)[0]
        yield Sampled(latents, clean)
