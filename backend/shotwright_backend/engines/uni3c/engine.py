from collections.abc import Iterator

import numpy as np
import torch
from diffusers import UniPCMultistepScheduler

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import model_frame_count
from shotwright_stage.errors import InputError

from ...checkpoints import loading
from ...models import CONTROLLER, REALISDANCE, WAN
from .. import Models
from .controller import LATENT_CHANNELS
from .denoiser import CameraControl, Job, Prompt
from .encoders import Encoders
from .inputs import Inputs
from .sampler import make_scheduler, sample
from .weights import load_controller, load_denoiser, locate_backbone


class Uni3CEngine:
    def __init__(self, models: Models, device: str) -> None:
        self._device = torch.device(device)
        self._dtype = getattr(torch, models.dtype or ("bfloat16" if device == "cuda" else "float32"))
        steering = load_controller(models.controller or CONTROLLER.name) if models.camera_control else None
        folder = locate_backbone(models.backbone or (REALISDANCE if models.people else WAN).name)
        self.denoiser = load_denoiser(folder, steering, self._dtype, self._device, models.people)
        self._takes_image = bool(self.denoiser.backbone.config.image_dim)
        self.encoders = Encoders(folder, self._dtype, self._device, self._takes_image)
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
        job = self._prepare(conditions, settings, latents, report)
        steps = sample(self.denoiser, job, make_scheduler(self._schedule, settings.steps), latents, settings)
        report("Sampling", 0, settings.steps)
        for step, latents in enumerate(steps, 1):
            latents.sum().item()  # Wait for the GPU, so that progress and cancelling keep pace with it.
            report("Sampling", step, settings.steps)
        return latents

    def _prepare(self, conditions: Conditions, settings: Settings, noise: torch.Tensor, report: Reporter) -> Job:
        encoders, inputs, people = self.encoders, Inputs(conditions, self._device), bool(conditions.figures)
        report("Encoding the prompt and the photo")
        prompts = [self._prompt(settings.prompt, inputs.image, inputs.photo(), people)]
        if settings.guidance_scale > 1 and settings.camera_control:
            prompts.append(prompts[0]._replace(text=encoders.text(settings.negative_prompt)))
        elif settings.guidance_scale > 1:  # On its own, RealisDance is guided away from a grey photo too.
            grey = np.full_like(inputs.image, 128), torch.zeros_like(inputs.photo())
            prompts.append(self._prompt(settings.negative_prompt, *grey, people))
        first_frame = noise[:, :0]
        if self._takes_image:  # RealisDance takes the photo as a reference, so the shot need not open on its pose.
            first_frame = encoders.first_frame(inputs.photo(), inputs.frame_count, given=not people)
        camera = pose = None
        if people:
            report("Encoding the people")
            pose = torch.cat([encoders.video(video) for video in inputs.body_and_hands()], dim=1)
        if settings.camera_control:
            report("Encoding the point render")
            render, hole_mask = inputs.render_and_holes()
            camera = CameraControl(encoders.video(render), hole_mask, inputs.rays())
        return self.denoiser.prepare(prompts, first_frame, camera, pose)

    def _prompt(self, text: str, image: np.ndarray, photo: torch.Tensor, people: bool) -> Prompt:
        embeds = self.encoders.image(image) if self._takes_image else None
        return Prompt(self.encoders.text(text), embeds, self.encoders.video(photo) if people else None)

    def _noise(self, conditions: Conditions, seed: int) -> torch.Tensor:
        width, height = conditions.size.floored()
        shape = (1, LATENT_CHANNELS, model_frame_count(len(conditions.cameras)) // 4 + 1, height // 8, width // 8)
        if conditions.noise is None:
            # Drawn on the CPU, so that a seed means the same on every machine.
            return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(self._device)
        if conditions.noise.shape != shape:
            raise InputError(f"The conditions' noise has shape {conditions.noise.shape}; this shot needs {shape}.")
        return torch.tensor(conditions.noise, dtype=torch.float32, device=self._device)
