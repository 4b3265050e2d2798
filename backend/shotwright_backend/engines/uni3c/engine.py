from collections.abc import Iterator

import numpy as np
import torch
from diffusers import UniPCMultistepScheduler

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Precision, Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import model_frame_count
from shotwright_stage.errors import InputError

from ...checkpoints import loading
from .controller import LATENT_CHANNELS
from .denoiser import Job
from .encoders import Encoders
from .inputs import Inputs
from .sampler import make_scheduler, sample
from .weights import BACKBONE, CONTROLLER, load_controller, load_denoiser, locate_backbone


class Uni3CEngine:
    def __init__(self, backbone: str | None, controller: str | None, dtype: Precision | None, device: str) -> None:
        self._device = torch.device(device)
        self._dtype = getattr(torch, dtype or ("bfloat16" if device == "cuda" else "float32"))
        steering, folder = load_controller(controller or CONTROLLER), locate_backbone(backbone or BACKBONE)
        self.denoiser = load_denoiser(folder, steering, self._dtype, self._device)
        self.encoders = Encoders(folder, self._dtype, self._device)
        with loading(folder / "scheduler"):
            self._schedule = UniPCMultistepScheduler.load_config(folder / "scheduler")

    def generate(self, conditions: Conditions, settings: Settings, report: Reporter) -> Iterator[np.ndarray]:
        # TF32 keeps ten bits, which is not what someone who asks for float32 wants.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=self._dtype != torch.float32):
            latents = self.denoise(conditions, settings, report)
            report("Decoding")
            frames = self.encoders.decode(latents)[: len(conditions.cameras)].cpu().numpy()
        if not np.isfinite(frames).all():
            raise InputError("The model's output is not finite. Lower the guidance or control strength.")
        return iter(frames)

    def denoise(self, conditions: Conditions, settings: Settings, report: Reporter) -> torch.Tensor:
        latents = self._noise(conditions, settings.seed)
        job = self._prepare(conditions, settings, report)
        steps = sample(self.denoiser, job, make_scheduler(self._schedule, settings.steps), latents, settings)
        report("Sampling", 0, settings.steps)
        for step, latents in enumerate(steps, 1):
            latents.sum().item()  # Wait for the GPU, so that progress and cancelling keep pace with it.
            report("Sampling", step, settings.steps)
        return latents

    def _prepare(self, conditions: Conditions, settings: Settings, report: Reporter) -> Job:
        report("Encoding the prompt")
        prompts = [settings.prompt, settings.negative_prompt] if settings.guidance > 1 else [settings.prompt]
        texts = [self.encoders.text(prompt) for prompt in prompts]
        report("Encoding the photo")
        inputs = Inputs.of(conditions, self._device)
        image, first_frame = self.encoders.image(inputs.image), self.encoders.first_frame(inputs.render)
        report("Encoding the point render")
        render_latent = self.encoders.video(inputs.render)
        return self.denoiser.prepare(texts, image, first_frame, render_latent, inputs.hole_mask, inputs.rays)

    def _noise(self, conditions: Conditions, seed: int) -> torch.Tensor:
        width, height = conditions.size.floored()
        shape = (1, LATENT_CHANNELS, model_frame_count(len(conditions.cameras)) // 4 + 1, height // 8, width // 8)
        if conditions.noise is None:
            # Drawn on the CPU, so that a seed means the same on every machine.
            return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(self._device)
        if conditions.noise.shape != shape:
            raise InputError(f"The conditions' noise has shape {conditions.noise.shape}; this shot needs {shape}.")
        return torch.tensor(conditions.noise, dtype=torch.float32, device=self._device)
