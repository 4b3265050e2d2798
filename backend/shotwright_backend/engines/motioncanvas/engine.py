import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from diffusers import SchedulerMixin
from msgspec.structs import replace

from shotwright_protocol.quality import Step
from shotwright_protocol.tasks import Settings
from shotwright_stage.action.tracing import trace
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import FRAME_STEP
from shotwright_stage.errors import InputError
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.tracks import Tracks

from .. import Models
from ..diffusion import DiffusionEngine, load_parts
from ..wan.denoiser import Denoiser
from ..wan.encoded import Encoded
from ..wan.encoders import Encoders
from ..wan.glimpses import RoughDecoder
from ..wan.inputs import Inputs, tail_chunks
from ..wan.sampler import euler_scheduler, make_scheduler
from ..wan.team import Team
from ..wan.weights import load_schedule
from ..wan.window_report import WindowReport
from . import release
from .recipe import Recipe, read_recipe
from .signals import given_condition


class MotionCanvasEngine(DiffusionEngine):
    def __init__(
        self, denoiser: Denoiser, encoders: Encoders, recipe: Recipe, schedule: Mapping[str, Any], team: Team | None
    ) -> None:
        super().__init__(denoiser, encoders, team)
        self._recipe, self._schedule = recipe, schedule

    @classmethod
    def load(cls, models: Models, device_name: str, kept: dict[Any, Encoders] | None = None) -> "MotionCanvasEngine":
        folder, denoiser, encoders, team = load_parts(models, device_name, kept)
        return cls(denoiser, encoders, read_recipe(folder), load_schedule(folder), team)

    def _fitted(self, conditions: Conditions, settings: Settings) -> tuple[Conditions, Settings]:
        tracks = _tracks_of(conditions)
        if not (tracks.visible[0].any() or tracks.boxes.any()):
            raise InputError(
                "No track starts in view and there are no boxes, so nothing would steer the shot. Add some."
            )
        return self._recipe.windowed(
            dataclasses.replace(conditions, tracks=tracks), replace(settings, camera_control=False)
        )

    def _encode(self, window: Conditions, tail: np.ndarray | None, report: WindowReport) -> Encoded:
        """A later window's tracks and boxes already start with its overlap: they are the paper's back-traced ones."""
        assert window.tracks
        inputs, model, vae = Inputs(window, self.denoiser.device, tail), self.denoiser.backbone, self.encoders.vae
        report("Encoding the photo")
        still = inputs.still(inputs.opening)
        if tail is not None and self._recipe.context_frames > 1:
            grey = torch.zeros_like(still).expand(-1, -1, FRAME_STEP, -1, -1)
            chunks = [*tail_chunks(tail, still.device), *[grey] * ((inputs.frame_count - len(tail)) // FRAME_STEP)]
            given = given_condition(vae.encode(chunks), len(tail))
        else:
            given = self.encoders.first_frame(still, inputs.frame_count, given=True)
        report("Encoding the boxes")
        boxes = vae.encode(inputs.video(model.box_maps(window.tracks, window.size)))
        return Encoded(
            model.controls(given, boxes, window.tracks, window.size),
            [(self.encoders.image(inputs.opening), None)] * 2,
            RoughDecoder(still, vae.encode([still])),
        )

    def _scheduler(self, steps: int, settings: Settings) -> SchedulerMixin:
        if self._recipe.is_released:
            return euler_scheduler(steps, release.SHIFT)
        return make_scheduler(self._schedule, steps)

    def _work(self, step: Step, tokens: int, settings: Settings) -> float:
        return self._recipe.work_of(step, tokens)

    def _tokens(self, window: Conditions) -> int:
        return self._recipe.tokens(window.size, len(window.cameras))


def _tracks_of(conditions: Conditions) -> Tracks:
    """Conditions that bring no points get them from their set. They keep any boxes that they bring."""
    given = conditions.tracks
    if given and (len(given.kinds) or not conditions.source):
        return given
    assert conditions.source
    photo_set, w2c, person_mask, object_masks, action, stand_ins = conditions.source
    scenery = Scenery(photo_set, person_mask=person_mask, object_masks=object_masks)
    # Tracks are on the screen, so where the model's world has its pivot makes no difference.
    traced = trace(Shot(scenery, conditions.cameras.relative_to(w2c), conditions.size, 1, None, action, stand_ins))
    return dataclasses.replace(traced, boxes=given.boxes) if given else traced
