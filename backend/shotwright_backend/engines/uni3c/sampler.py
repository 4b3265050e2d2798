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
    denoiser: Denoiser,
    job: Job,
    scheduler: UniPCMultistepScheduler,
    noise: Tensor,
    settings: Settings,
    known: Tensor | None = None,
) -> Iterator[Tensor]:
    """The latents after each step. Their first frames are led straight to `known`, so that the rest follows on."""
    latents, held = noise, slice(0 if known is None else known.shape[2])
    if known is not None:
        latents = noise.clone()
        latents[:, :, held] = known.lerp(noise[:, :, held], float(scheduler.sigmas[0]))
    for step, timestep in enumerate(scheduler.timesteps):
        controlled = settings.control_start <= step / settings.steps < settings.control_end
        strength = settings.control_strength if controlled else 0
        velocity, *unguided = denoiser(job, latents, timestep[None].to(noise.device), strength)
        if unguided:
            velocity = unguided[0] + settings.guidance_for(people=job.pose_tokens is not None) * (
                velocity - unguided[0]
            )
        if known is not None:
            velocity[:, :, held] = noise[:, :, held] - known
        latents = scheduler.step(velocity, timestep, latents, return_dict=False)[0]
        yield latents
