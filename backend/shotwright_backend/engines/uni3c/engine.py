from collections.abc import Mapping
from typing import Any

import numpy as np
from diffusers import SchedulerMixin
from msgspec.structs import replace

from shotwright_protocol.quality import Step, work_of
from shotwright_protocol.tasks import Settings
from shotwright_stage.conditions import Conditions

from .. import Models, steering_of
from ..diffusion import DiffusionEngine, load_parts
from ..wan.denoiser import Denoiser
from ..wan.encoded import Encoded
from ..wan.encoders import Encoders
from ..wan.sampler import make_scheduler
from ..wan.team import Team
from ..wan.weights import load_schedule
from ..wan.window_report import WindowReport
from .conditioning import encode_window


class Uni3CEngine(DiffusionEngine):
    def __init__(
        self,
        denoiser: Denoiser,
        encoders: Encoders,
        schedule: Mapping[str, Any],
        follows_tracks: bool = False,
        team: Team | None = None,
    ) -> None:
        super().__init__(denoiser, encoders, team)
        self._schedule, self._follows_tracks = schedule, follows_tracks

    @classmethod
    def load(cls, models: Models, device_name: str, kept: dict[Any, Encoders] | None = None) -> "Uni3CEngine":
        folder, denoiser, encoders, team = load_parts(models, device_name, kept)
        return cls(denoiser, encoders, load_schedule(folder), models.tracks, team)

    def _fitted(self, conditions: Conditions, settings: Settings) -> tuple[Conditions, Settings]:
        return conditions, replace(settings, camera_control=steering_of(conditions, settings).camera)

    def _encode(self, window: Conditions, tail: np.ndarray | None, report: WindowReport) -> Encoded:
        return encode_window(window, tail, self.encoders, self.denoiser, self._follows_tracks, report)

    def _scheduler(self, steps: int, settings: Settings) -> SchedulerMixin:
        return make_scheduler(self._schedule, steps, is_draft=settings.quality == "draft")

    def _work(self, step: Step, tokens: int, settings: Settings) -> float:
        """As if the networks were the published ones, which is how clients count."""
        return work_of(step, tokens, settings.uses_fp8)
