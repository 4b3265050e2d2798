from collections.abc import Callable, Iterator

import numpy as np
import torch
from msgspec.structs import replace

from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import model_frame_count
from shotwright_stage.errors import InputError
from shotwright_stage.growth import DepthEstimator
from shotwright_stage.long_shot import film

from ...models import CONTROLLER, REALISDANCE, WAN, WAN_MOVE
from .. import Models, steering_of
from .controller import LATENT_CHANNELS
from .denoiser import CameraControl, Job, Prompt
from .encoders import Encoders
from .inputs import Inputs
from .sampler import make_scheduler, sample
from .wan_move import carry_along
from .weights import load_controller, load_denoiser, load_schedule, locate_backbone

Report = Callable[[str, int, int], None]  # stage, step and steps


class Uni3CEngine:
    def __init__(self, models: Models, device: str, estimate_depth: DepthEstimator | None = None) -> None:
        self._device, self._estimate_depth, self._follows_tracks = torch.device(device), estimate_depth, models.tracks
        self._dtype = getattr(torch, models.dtype or ("bfloat16" if device == "cuda" else "float32"))
        controller = load_controller(models.controller or CONTROLLER.name) if models.camera_control else None
        folder = locate_backbone(
            models.backbone or (REALISDANCE if models.people else WAN_MOVE if models.tracks else WAN).name
        )
        self.denoiser = load_denoiser(folder, controller, self._dtype, self._device, models.people)
        self._takes_image = bool(self.denoiser.backbone.config.image_dim)
        self.encoders = Encoders(folder, self._dtype, self._device, self._takes_image)
        self._schedule = load_schedule(folder)

    def generate(self, conditions: Conditions, settings: Settings, report: Reporter) -> Iterator[np.ndarray]:
        count, noises = len(conditions.windows()), self._noises(conditions, settings.seed)
        settings = replace(settings, camera_control=steering_of(conditions, settings).camera)

        def make_window(number: int, window: Conditions, tail: np.ndarray | None) -> np.ndarray:
            own_settings = replace(settings, prompt=settings.prompt_of(number))
            return self._generate_window(window, own_settings, next(noises), _in_window(report, number, count), tail)

        def estimate_depth(picture: np.ndarray, focal_px: float) -> np.ndarray:
            assert self._estimate_depth
            report("Growing the set")
            return self._estimate_depth(picture, focal_px)

        grows = settings.grow_set and self._estimate_depth
        return film(conditions, make_window, settings.camera_control, estimate_depth if grows else None)

    def _generate_window(
        self, window: Conditions, settings: Settings, noise: torch.Tensor, report: Report, tail: np.ndarray | None
    ) -> np.ndarray:
        # TF32 keeps ten bits, which is not what someone who asks for float32 wants.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=self._dtype != torch.float32):
            latents = self.denoise(window, settings, noise.to(self._device), report, tail)
            report("Decoding", 0, 0)
            frames = self.encoders.decode(latents)[: len(window.cameras)].cpu().numpy()
        if not np.isfinite(frames).all():
            raise InputError("The model's output is not finite. Lower the guidance or control strength.")
        return frames

    def denoise(
        self,
        window: Conditions,
        settings: Settings,
        noise: torch.Tensor,
        report: Report,
        tail: np.ndarray | None = None,
    ) -> torch.Tensor:
        """`tail` is the end of the window before, [4n+1,H,W,3] in 0..1, which this one starts with."""
        opening = known = None
        if tail is not None:
            opening = (tail[0] * 255 + 0.5).astype(np.uint8)
            known = self.encoders.video(torch.tensor(tail, device=self._device).permute(3, 0, 1, 2)[None] * 2 - 1)
        job = self._prepare(window, opening, settings, noise, report)
        steps = sample(self.denoiser, job, make_scheduler(self._schedule, settings.steps), noise, settings, known)
        report("Sampling", 0, settings.steps)
        for step, latents in enumerate(steps, 1):
            latents.sum().item()  # Wait for the GPU, so that progress and cancelling keep pace with it.
            report("Sampling", step, settings.steps)
        return latents

    def _prepare(
        self, window: Conditions, opening: np.ndarray | None, settings: Settings, noise: torch.Tensor, report: Report
    ) -> Job:
        inputs, people = Inputs(window, self._device, opening), bool(window.figures)
        # RealisDance takes the photo as a reference in every window. Wan takes each window's first frame.
        encoders, image = self.encoders, inputs.image if people else inputs.opening
        report("Encoding the prompt and the photo", 0, 0)
        prompts = [self._prompt(settings.prompt, image, inputs.still(image), people)]
        if settings.guidance_for(people) > 1 and (settings.camera_control or not people):
            prompts.append(prompts[0]._replace(text=encoders.text(settings.negative_prompt)))
        elif settings.guidance_for(people) > 1:  # On its own, RealisDance is guided away from a grey photo too.
            grey = np.full_like(image, 128), torch.zeros_like(inputs.still(image))
            prompts.append(self._prompt(settings.negative_prompt, *grey, people))
        first_frame = noise[:, :0]
        if self._takes_image:
            first_frame = encoders.first_frame(inputs.still(image), inputs.frame_count, given=not people)
        if self._follows_tracks and window.tracks:
            # For both guidance passes. The authors' code names an unedited copy, but edits that too, in place.
            first_frame = carry_along(first_frame, window.tracks, window.size)
        camera = pose = None
        if people:
            report("Encoding the people", 0, 0)
            pose = torch.cat([encoders.video(video) for video in inputs.body_and_hands()], dim=1)
        if settings.camera_control:
            report("Encoding the point render", 0, 0)
            render, hole_mask = inputs.render_and_holes()
            camera = CameraControl(encoders.video(render), hole_mask, inputs.rays())
        return self.denoiser.prepare(prompts, first_frame, camera, pose)

    def _prompt(self, text: str, image: np.ndarray, photo: torch.Tensor, people: bool) -> Prompt:
        embeds = self.encoders.image(image) if self._takes_image else None
        return Prompt(self.encoders.text(text), embeds, self.encoders.video(photo) if people else None)

    def _noises(self, conditions: Conditions, seed: int) -> Iterator[torch.Tensor]:
        """For each window. Drawn on the CPU, so that a seed means the same on every machine."""
        (width, height), given = conditions.size.floored(), conditions.noise

        def shape(frames: int) -> tuple[int, ...]:
            return 1, LATENT_CHANNELS, model_frame_count(frames) // 4 + 1, height // 8, width // 8

        if given is not None and given.shape != (needed := shape(len(conditions.cameras))):
            raise InputError(f"The conditions' noise has shape {given.shape}; this shot needs {needed}.")
        random = torch.Generator().manual_seed(seed)
        for span in conditions.windows():
            if given is None:
                yield torch.randn(shape(len(span)), generator=random)
            else:
                yield torch.tensor(given[:, :, span.start // 4 :][:, :, : shape(len(span))[2]], dtype=torch.float32)


def _in_window(report: Reporter, window: int, windows: int) -> Report:
    """Steps are counted over the whole shot, so that the time left is too."""
    return lambda stage, step, steps: report(stage, window * steps + step, windows * steps)
