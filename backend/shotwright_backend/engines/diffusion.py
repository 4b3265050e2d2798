"""What the diffusion engines share: loading, the loop over windows and their saved latents, sampling and decoding."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import SchedulerMixin
from msgspec.structs import replace

from shotwright_protocol.progress import Reporter
from shotwright_protocol.quality import Step, plan_steps
from shotwright_protocol.tasks import Settings
from shotwright_stage.atomic import appearing_whole
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import FRAME_STEP, model_frame_count, token_count
from shotwright_stage.errors import InputError
from shotwright_stage.growth import DepthEstimator
from shotwright_stage.long_shot import film

from ..hub import locate
from . import Models
from .wan.denoiser import Denoiser
from .wan.encoded import Encoded
from .wan.encoders import Encoders, load_networks
from .wan.glimpses import to_bytes
from .wan.inputs import tail_chunks
from .wan.latents import LATENT_CHANNELS
from .wan.ranks import Layout
from .wan.sampler import sample
from .wan.team import Team, join_team
from .wan.weights import load_models, precision_of
from .wan.window_report import WindowReport


def load_parts(
    models: Models, device_name: str, kept: dict[Any, Encoders] | None
) -> tuple[Path, Denoiser, Encoders, Team | None]:
    """The backbone's folder comes first. `kept` holds encoders between loads, as the quality does not change them."""
    device, team, kept = torch.device(device_name), join_team(), {} if kept is None else kept
    folder, dtype = locate(models.backbone_model), precision_of(models, device)
    if (folder, dtype) not in kept:
        kept.clear()
        gc.collect()  # Their room is needed.
    denoiser = team.load(models) if team else load_models(models, device, Layout())
    if not kept:
        networks = load_networks(folder, dtype, takes_image=bool(denoiser.backbone.config.image_dim))
        kept[folder, dtype] = Encoders(networks, dtype, device)
    return folder, denoiser, kept[folder, dtype], team


class DiffusionEngine(ABC):
    def __init__(self, denoiser: Denoiser, encoders: Encoders, team: Team | None) -> None:
        self.denoiser, self.encoders, self._team = denoiser, encoders, team
        self.estimate_depth: DepthEstimator | None = None
        self.tflops: float | None = None  # at the last job's steps, as `_work` counts them
        self._last: tuple[str, Encoded] | None = None

    @abstractmethod
    def _fitted(self, conditions: Conditions, settings: Settings) -> tuple[Conditions, Settings]:
        """The job as this model does it. `camera_control` then says whether it reads the point render."""

    @abstractmethod
    def _encode(self, window: Conditions, tail: np.ndarray | None, report: WindowReport) -> Encoded: ...

    @abstractmethod
    def _scheduler(self, steps: int, settings: Settings) -> SchedulerMixin: ...

    @abstractmethod
    def _work(self, step: Step, tokens: int, settings: Settings) -> float:
        """In TFLOP."""

    def _tokens(self, window: Conditions) -> int:
        return token_count(window.size, len(window.cameras))

    def generate(
        self, conditions: Conditions, settings: Settings, report: Reporter, windows: Path | None = None
    ) -> Iterator[np.ndarray]:
        conditions, settings = self._fitted(conditions, settings)
        spans, noises = conditions.windows(), self._noises(conditions, settings.seed)

        def make_window(number: int, window: Conditions, tail: np.ndarray | None) -> np.ndarray:
            own, in_window = replace(settings, prompt=settings.prompt_of(number)), WindowReport(report, number, spans)
            # TF32 keeps ten bits, which is not what someone who asks for float32 wants.
            exactness = torch.backends.cudnn.flags(enabled=True, allow_tf32=self.denoiser.dtype != torch.float32)
            noise, saved = next(noises).to(self.denoiser.device), windows and windows / f"{number}.npy"
            with torch.inference_mode(), exactness:
                if saved and saved.exists():
                    self.denoiser.make_room(token_count(window.size, len(spans[number])), passes=1)
                    latents = torch.tensor(np.load(saved), device=noise.device)
                else:
                    latents = self.denoise(window, own, noise, in_window, tail)
                    if saved:  # They are a fiftieth of the frames, and all that took long.
                        with appearing_whole(saved) as draft:
                            np.save(draft, latents.cpu().numpy())
                return self.decode(latents, in_window)[: len(window.cameras)]

        def estimate_depth(picture: np.ndarray, focal_px: float) -> np.ndarray:
            assert self.estimate_depth
            report("Growing the set")
            return self.estimate_depth(picture, focal_px)

        grows = settings.grow_set and self.estimate_depth
        return film(conditions, make_window, settings.camera_control, estimate_depth if grows else None)

    def denoise(
        self,
        window: Conditions,
        settings: Settings,
        noise: torch.Tensor,
        report: WindowReport,
        tail: np.ndarray | None = None,
    ) -> torch.Tensor:
        """`tail` is the end of the window before, [4n+1,H,W,3] in 0..1, which this one starts with."""
        people, tokens = bool(window.figures), self._tokens(window)
        steps = plan_steps(settings, people)
        texts = [settings.prompt, settings.negative_prompt][: 1 + steps[0].guided]
        self.denoiser.make_room(tokens, len(texts))
        report("Encoding the prompt")
        embeds = list(map(self.encoders.text, texts))
        known = None if tail is None else self.encoders.vae.encode(tail_chunks(tail, noise.device))
        encoded = self._encoded(window, tail, report)
        given = encoded.prompts(embeds), encoded.controls, steps
        scheduler = self._scheduler(len(steps), settings)
        with (
            self._team.sampling(self.denoiser, *given, tokens)
            if self._team
            else nullcontext(partial(self.denoiser, self.denoiser.prepare(*given)))
        ) as denoise:
            sampled = sample(denoise, scheduler, steps, settings.guidance_for(people), noise, known)
            work = [self._work(step, tokens, settings) for step in steps]
            report.sampling(0, work)
            for done, (latents, clean) in enumerate(sampled, 1):  # noqa: B007 (the last are returned)
                # Fetching the pictures waits for the GPU, so progress and cancelling keep pace with it.
                report.sampling(done, work, encoded.rough(clean))
        self.tflops = report.tflops or self.tflops
        return latents

    def decode(self, latents: torch.Tensor, report: WindowReport) -> np.ndarray:
        """[F,H,W,3] in 0..1."""
        if not latents.isfinite().all():
            raise InputError("The model's output is not finite. Lower the guidance or control strength.")
        length, rows, columns = latents.shape[2:]
        frames, done = torch.empty(FRAME_STEP * length - 3, 8 * rows, 8 * columns, 3), 0
        for chunk in self.encoders.vae.decode(latents):
            pictures = chunk[0].movedim(0, -1).mul_(0.5).add_(0.5)
            frames[done : done + len(pictures)] = pictures
            report.decoded(done, to_bytes(pictures))
            done += len(pictures)
        return frames.numpy()

    def _encoded(self, window: Conditions, tail: np.ndarray | None, report: WindowReport) -> Encoded:
        """A shot's first window is kept for its next take. The later ones depend on what was generated before them."""
        if tail is not None:
            return self._encode(window, tail, report)
        if not (window.key and self._last and self._last[0] == window.key):
            self._last = None
            self._last = window.key, self._encode(window, None, report)
        return self._last[1]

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
