"""What `shot` and `generate` share: settings, the choice of studio and engine, and the progress line."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import rich
from msgspec.structs import replace
from rich.text import Text

from shotwright_protocol.client import Client
from shotwright_protocol.progress import Watcher, clock_time
from shotwright_protocol.quality import estimate_seconds
from shotwright_protocol.scores import Score
from shotwright_protocol.tasks import Delivery, EngineName, Lora, Settings
from shotwright_stage.atomic import put_in_place
from shotwright_stage.conditions import Conditions, Frame
from shotwright_stage.conform import token_count
from shotwright_stage.errors import InputError
from shotwright_stage.rasteriser import rasterise
from shotwright_stage.scenery import Rasteriser
from shotwright_stage.video.outputs import check_output, make_way
from shotwright_stage.video.uni3c_folder import saving_conditions

from ..engines import check_engine, steering_of
from ..models import absolute
from ..processes import leading
from ..remote_studio import RemoteStudio
from ..studio import LocalStudio
from .status_line import status_line


@dataclass(frozen=True)
class Session:
    studio: LocalStudio | RemoteStudio
    engine: EngineName
    settings: Settings
    out: Path
    best_of: int
    watch: Watcher

    def say(self, text: str) -> None:
        rich.get_console().print(Text(text), soft_wrap=True)

    def accepted_settings(self, conditions: Conditions) -> Settings:
        """Without what cannot be honoured, once that has been said."""
        if self.engine == "uni3c" and (caveat := steering_of(conditions, self.settings).caveat):
            self.say(caveat)
            return replace(self.settings, follow_tracks=False)
        return self.settings

    def shoot(self, conditions: Conditions, save_as: Path | None = None, take: Path | None = None) -> None:
        count, settings = len(conditions.cameras), self.accepted_settings(conditions)
        if self.engine == "uni3c" and (tflops := self.studio.tflops):
            windows = [token_count(conditions.size, len(span)) for span in conditions.windows()]
            seconds = estimate_seconds(settings, bool(conditions.figures), windows, tflops) * self.best_of
            self.say(f"At {settings.quality} quality this takes about {clock_time(seconds)}.")
        # Written first, so that a bad path costs no GPU time; kept only if the video is.
        with saving_conditions(conditions, save_as) if save_as else nullcontext():
            seed, score = self._best_take(conditions, settings, take)
        self.say(f"Wrote {self.out}: {count} frames by {self.engine}{f', seed {seed}' * (self.best_of > 1)}.")
        self.say(str(score))
        if self.engine == "previs":
            self.say("Previs shows the set through the camera. It is not generated video.")

    def take(self, conditions: Conditions, settings: Settings, path: Path, extends: Path | None = None) -> Score:
        if isinstance(self.studio, RemoteStudio):
            score = self.studio.shoot(self.engine, conditions, settings, Delivery(), path, extends)
            return score or Score(notes=("The server sent no score. `shotwright measure` gives one.",))
        self.studio.shoot(self.engine, conditions, settings, Delivery(), path, extends)
        from ..measuring.takes import score_take

        return score_take(path, self.engine, conditions, settings, extends, self.watch)

    def _best_take(self, conditions: Conditions, settings: Settings, extends: Path | None) -> tuple[int, Score]:
        """The output is the best so far, so that a later seed's failure does not cost the earlier ones."""
        if self.best_of > 1 and conditions.noise is not None:
            raise InputError("The conditions hold their own noise, so every seed gives one take. Leave out --best-of.")
        if self.best_of > 1 and extends and extends.resolve() == self.out.resolve():
            raise InputError("With --best-of, the output cannot replace the take that it extends. Choose another name.")
        scores: dict[int, Score] = {}
        for each in settings.with_seeds(self.best_of):
            # Its name is part of a remote job's, and so must be the same if the command is run again.
            path = self.out.with_name(f".shotwright-{each.seed}-{self.out.name}") if scores else self.out
            scores[each.seed] = self.take(conditions, each, path, extends)
            best = min(scores, key=lambda seed: scores[seed].rank)
            if path != self.out and best == each.seed:
                make_way(self.out)
                put_in_place(path, self.out)
            elif path != self.out:
                make_way(path)
                path.unlink(missing_ok=True)
            if self.best_of > 1:
                self.say(f"Seed {each.seed}: {scores[each.seed]}")
        return best, scores[best]


@contextmanager
def open_session(out: Path, options: Mapping[str, Any]) -> Iterator[Session]:
    """`options` are those that `generates` adds. Each that is named like a field of Settings sets it."""
    check_output(out)
    engine, server = options["engine"], options["server"]
    settings = Settings(**{name: options[name] for name in Settings.__struct_fields__ if options.get(name) is not None})
    settings = replace(
        settings, loras=tuple(map(_parse_lora, options["lora"] or ())), draft_lora=absolute(settings.draft_lora)
    )
    if settings.quality == "draft" and (options["steps"] or options["guidance"]):
        raise InputError("A draft has 4 steps and no guidance. Leave out --steps and --guidance.")
    with ExitStack() as stack:
        stack.enter_context(leading())
        watch = stack.enter_context(status_line())
        studio: LocalStudio | RemoteStudio
        if server:
            studio = RemoteStudio(stack.enter_context(Client(server, watch)))
            settings = replace(settings, backbone=absolute(settings.backbone), controller=absolute(settings.controller))
        else:
            studio = LocalStudio(watch)
        engine = engine or ("uni3c" if settings.backbone or settings.controller else studio.default_engine())
        if not server:
            check_engine(engine, settings)
        if (best_of := options.get("best_of", 1)) > 1 and engine == "previs":
            raise InputError("Previs has no seed, so its takes are all alike. Leave out --best-of.")
        yield Session(studio, engine, settings, out, best_of, watch)


def _parse_lora(text: str) -> Lora:
    name, _, strength = text.rpartition(":") if not text.endswith(".safetensors") else (text, "", "1")
    try:
        return msgspec.convert({"name": absolute(name), "strength": strength}, Lora, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{text} is not like a.safetensors or a.safetensors:0.8. Strengths are -10 to 10.") from error


def rasteriser_named(name: str) -> Rasteriser:
    if name == "numba":
        return rasterise
    try:
        from ..pytorch3d_rasteriser import rasterise as with_pytorch3d
    except ImportError as error:
        raise InputError("PyTorch3D is not installed. Leave out --rasteriser: ours draws the same picture.") from error
    return lambda *view: Frame(*with_pytorch3d(*view))
