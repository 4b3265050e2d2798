"""Does jobs in this process, for the command line and for a server."""

import dataclasses
import gc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shotwright_protocol.progress import Reporter, Watcher
from shotwright_protocol.tasks import Delivery, DepthModel, EngineName, Pick, Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import Size, nearest_frames
from shotwright_stage.errors import InputError
from shotwright_stage.limits import MAX_VIDEO_PIXELS, check_frame_count, check_size
from shotwright_stage.survey import Estimate
from shotwright_stage.video.clips import length_of, model_frames, read_take
from shotwright_stage.video.outputs import write_output

from .engines import Engine, Models, check_job, default_engine, grows_set
from .hardware import device, measure_tflops
from .models import FOR_PEOPLE, Model, for_depth, for_objects
from .processes import team_size
from .take_record import record_of

if TYPE_CHECKING:
    from .engines.diffusion import DiffusionEngine
    from .engines.wan.encoders import Encoders
    from .perception import Perception


class LocalStudio:
    """Keeps its models loaded from job to job. torch is imported only when a job needs it."""

    def __init__(self, watch: Watcher) -> None:
        self._watch = watch
        self._diffusion: dict[Models, DiffusionEngine] = {}
        self._measured_tflops: float | None = None
        self._encoders: dict[Any, Encoders] = {}

    def default_engine(self) -> EngineName:
        return default_engine(backbone=None)

    @property
    def tflops(self) -> float | None:
        """Clients work out uni3c's times from it, so another engine's pace does not count."""
        paces = (engine.tflops for models, engine in self._diffusion.items() if models.engine == "uni3c")
        return next(filter(None, paces), self._measured_tflops)

    @cached_property
    def _perception(self) -> "Perception":
        from .perception import Perception

        return Perception()

    def estimate(self, photo: np.ndarray, focal_px: float | None, model: DepthModel | None, geocalib: bool) -> Estimate:
        report = self._fetch([for_depth(model)] if model else [])
        return self._perception.estimate(photo, focal_px, model, geocalib, report)

    def find_people(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        report = self._fetch(FOR_PEOPLE)
        return self._perception.find_people(photo, report)

    def outline(self, photo: np.ndarray, picks: Sequence[Pick], find_movers: bool) -> dict[str, np.ndarray]:
        report = self._fetch(for_objects(find_movers))
        return self._perception.outline(photo, picks, find_movers, report)

    def track_clip(self, clip: Path, size: tuple[int, int], frames: int | None) -> dict[str, np.ndarray]:
        from .clip_motion import extract_motion

        check_size("The video", *size, MAX_VIDEO_PIXELS)
        frames = length_of(clip) if frames is None else min(frames, length_of(clip))
        check_frame_count(frames)
        pictures = itertools.islice(model_frames(clip, Size(*size)), frames)
        return extract_motion(pictures, Size(*size), frames, Reporter(self._watch)).arrays()

    def load(self, engine: EngineName, models: Models) -> Engine:
        if engine == "previs":
            from .engines.previs import PrevisEngine

            return PrevisEngine()
        if models not in self._diffusion:
            self._fetch(models.all())
            from .engines.motioncanvas.engine import MotionCanvasEngine
            from .engines.uni3c.engine import Uni3CEngine

            self._measured_tflops = self.tflops or measure_tflops() * team_size()
            self._diffusion.clear()  # No card holds two.
            gc.collect()
            load = Uni3CEngine.load if engine == "uni3c" else MotionCanvasEngine.load
            self._diffusion[models] = loaded = load(models, device(), self._encoders)
            loaded.estimate_depth = self._depth_of
        return self._diffusion[models]

    def _fetch(self, models: Iterable[Model]) -> Reporter:
        from .hub import locate

        report = Reporter(self._watch)
        for model in models:
            locate(model, report)
        report("Loading models")
        return report

    def _prepare_to_grow(self) -> None:
        """A depth model that cannot be had must fail the job now, and not after minutes of sampling."""
        try:
            self._fetch([for_depth("auto")])
        except InputError as error:
            raise InputError(f"{error} It grows a long shot's set, which you can switch off.") from error

    def _depth_of(self, picture: np.ndarray, focal_px: float) -> np.ndarray:
        """A method of ours, so that perception is imported only for a shot that grows."""
        return self._perception.depth_of(picture, focal_px)

    def shoot(
        self,
        engine: EngineName,
        conditions: Conditions,
        settings: Settings,
        delivery: Delivery,
        path: Path,
        take: Path | None = None,
        windows: Path | None = None,
    ) -> None:
        if take:
            size = conditions.size if engine == "previs" else conditions.size.floored()
            conditions = dataclasses.replace(conditions, earlier=read_take(take, engine, size, len(conditions.cameras)))
        check_job(engine, conditions, settings)
        if engine == "uni3c" and grows_set(conditions, settings):
            self._prepare_to_grow()
        shown = nearest_frames(delivery.frames, delivery.fps, len(conditions.cameras))
        models = Models() if engine == "previs" else Models.of(conditions, settings, engine)
        record = "" if engine == "previs" else record_of(settings, models)
        frames = self.load(engine, models).generate(conditions, settings, Reporter(self._watch), windows)
        write_output(_retimed(frames, shown), len(shown), delivery.fps, engine, path, record)


def _retimed(frames: Iterable[np.ndarray], shown: np.ndarray) -> Iterator[np.ndarray]:
    for frame, times in zip(frames, np.bincount(shown), strict=False):
        for _ in range(times):
            yield frame
