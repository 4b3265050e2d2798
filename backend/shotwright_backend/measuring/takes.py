"""Every take is measured once it is safely on disk, and nothing that goes wrong here may cost it."""

import traceback
from dataclasses import replace
from pathlib import Path

from shotwright_protocol.errors import Cancelled
from shotwright_protocol.progress import Watcher
from shotwright_protocol.scores import Score
from shotwright_protocol.tasks import EngineName, Settings
from shotwright_stage.conditions import Conditions
from shotwright_stage.conform import MODEL_FPS
from shotwright_stage.video.clips import read_take, size_and_comment

from ..engines import Models
from ..engines.motioncanvas.recipe import read_recipe
from ..failures import explain
from . import measure_file

_PREVIS_EVERY = 4  # frames. It is drawn from the cameras, and is wanted back at once.


def score_take(
    path: Path,
    engine: EngineName,
    conditions: Conditions,
    settings: Settings,
    extends: Path | None,
    watch: Watcher,
    fps: float = MODEL_FPS,
) -> Score:
    try:
        if engine == "motioncanvas":  # Its seams are where its own windows meet.
            from ..hub import locate

            recipe = read_recipe(locate(Models.for_motioncanvas(settings).backbone_model))
            conditions = replace(conditions, windowing=recipe.windowing)
        if extends:
            size = size_and_comment(extends)[0]
            conditions = replace(conditions, earlier=read_take(extends, engine, size, len(conditions.cameras)))
        every = _PREVIS_EVERY if engine == "previs" and len(conditions.cameras) > 4 * _PREVIS_EVERY else 1
        return measure_file(path, conditions, watch, every, fps)
    except Cancelled:
        raise
    except Exception as error:
        if not (known := explain(error)):
            traceback.print_exception(error)
        return Score(notes=(known[1] if known else f"Measuring hit a bug: {type(error).__name__}.",))
