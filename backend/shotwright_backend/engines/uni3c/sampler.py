from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from diffusers import UniPCMultistepScheduler
from torch import Tensor

from shotwright_protocol.tasks import Settings

from .denoiser import Denoiser, Job


def make_scheduler(config: Mapping[str, Any], steps: int) -> UniPCMultistepScheduler:
    """The schedule that the authors sampled with. Left to itself, today's diffusers starts from 1, not 0.999."""
    scheduler = UniPCMultistepScheduler.from_config(config)
    scheduler.set_timesteps(sigmas=0.999 * np.arange(steps, 0, -1) / steps)
    scheduler.set_begin_index(0)  # Otherwise it looks the step up, and many steps can share a timestep.
    return scheduler


def sample(
    denoiser: Denoiser, job: Job, scheduler: UniPCMultistepScheduler, noise: Tensor, settings: Settings
) -> Iterator[Tensor]:
    """The latents after each step."""
    latents = noise
    for step, timestep in enumerate(scheduler.timesteps):
        controlled = settings.control_start <= step / settings.steps < settings.control_end
        strength = settings.control_strength if controlled else 0
        velocity, *unguided = denoiser(job, latents, timestep[None].to(noise.device), strength)
        if unguided:
            velocity = unguided[0] + settings.guidance_scale * (velocity - unguided[0])
        latents = scheduler.step(velocity, timestep, latents, return_dict=False)[0]
        yield latents
