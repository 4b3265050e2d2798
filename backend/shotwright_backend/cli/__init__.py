"""The `shotwright` command. Heavy modules are imported inside the commands, so that help is quick."""

import signal
import sys

import typer

from .. import processes
from . import assets, conditions, delivering, evaluate, measuring, operating, serving, shot, train, transfer

app = typer.Typer(
    help="One photo and a camera move make a film shot.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    shot.shot,
    transfer.transfer,
    conditions.rasterise,
    conditions.generate,
    delivering.deliver,
    measuring.measure,
    evaluate.evaluate,
    assets.motion,
    serving.serve,
    serving.pair,
    serving.status,
    operating.clients,
    operating.jobs,
    operating.doctor,
    assets.models,
    train.prepare,
    train.train,
):
    app.command()(_command)


def main() -> None:
    # Ending by an exception removes drafts and cancels remote jobs.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if processes.is_follower() and sys.argv[1:2] != ["train"]:  # In training, every process does the same work.
        return processes.follow()
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "shotwright", standalone_mode=False))
    except typer.TyperException as error:
        print(f"Error: {' '.join(error.format_message().split()).rstrip('.')}. See --help.", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from ..failures import explain

        if not (known := explain(error)):
            raise
        sys.exit(f"Error: {' '.join(known[1].split())}")
