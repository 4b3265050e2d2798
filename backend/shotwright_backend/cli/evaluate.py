"""`shotwright evaluate`."""

import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from .generating import generates
from .measuring import FIGURES, figure
from .options import Resolution

if TYPE_CHECKING:
    from shotwright_protocol.scores import Score


@generates("later_prompts", "best_of", "slow_link", "control_start", "control_end", "grow_set")
def evaluate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Photos and moves.txt, or conditions files.")],
    move: Annotated[list[str] | None, Option(metavar="NAME[:AMOUNT]", help="A shot for each, not moves.txt's.")] = None,
    keep: Annotated[Path | None, Option(metavar="FOLDER", help="Keep each take, with its score and plot.")] = None,
    frames: Annotated[int, Option(help="At 16 fps; rounded up to 4n + 1.")] = 81,
    resolution: Resolution = "480p",
    **generating: Any,
) -> None:
    """Shoot every photo with every camera move, and print both papers' metrics as a table."""
    import msgspec

    from shotwright_stage.atomic import appearing_whole
    from shotwright_stage.conform import AREAS, model_frame_count
    from shotwright_stage.limits import check_frame_count

    from ..measuring.plot import write_plot
    from .session import open_session
    from .trials import read_trials

    check_frame_count(frames)
    trials = read_trials(folder, move or [])
    names = [*trials.names(), "Mean", "Measured"]
    scores: list[Score] = []
    with (
        nullcontext(keep) if keep else tempfile.TemporaryDirectory() as takes,
        open_session(Path(takes, "take.mp4"), generating) as session,
    ):

        def say_row(name: str, cells: Sequence[str], last: str) -> None:
            figures = " | ".join(cell.rjust(8) for cell in cells)
            session.say(f"| {name.ljust(max(map(len, names)))} | {figures} | {last.ljust(8)} |")

        for shot in trials.shots(model_frame_count(frames), AREAS[resolution], session.studio):
            settings = session.accepted_settings(shot.conditions)
            settings = msgspec.structs.replace(settings, prompt=shot.prompt or settings.prompt)
            take = Path(takes, f"{len(scores) + 1:03}_{shot.stem}_{session.engine}.mp4")
            scores.append(score := session.take(shot.conditions, settings, take))
            if keep:
                write_plot(score, shot.conditions.cameras, take.with_suffix(".png"))
                with appearing_whole(take.with_suffix(".json")) as draft:
                    draft.write_bytes(msgspec.json.encode(score))
            else:
                take.unlink()
            if len(scores) == 1:  # Only now, so that a job that is refused prints nothing but why.
                say_row("Shot", list(FIGURES.values()), "Camera")
                say_row("-" * max(map(len, names)), ["-" * 8] * len(FIGURES), "-" * 8)
            say_row(shot.name, [figure(getattr(score, name)) for name in FIGURES], score.verdict)
        columns = [_known(scores, name) for name in FIGURES]
        followed = sum(score.verdict == "followed" for score in scores)
        say_row("Mean", [figure(fmean(column) if column else None) for column in columns], "")
        say_row("Measured", [f"{len(column)}/{len(scores)}" for column in columns], "")
        session.say(f"\nThe camera was followed in {followed} of {len(scores)} takes by {session.engine}.")
        for name, score in zip(names, scores, strict=False):
            for note in score.notes:
                session.say(f"{name}: {note}")


def _known(scores: list["Score"], name: str) -> list[float]:
    return [value for score in scores if (value := getattr(score, name)) is not None]
