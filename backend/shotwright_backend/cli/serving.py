"""The commands that start a server, and ask after one."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Controller, DraftLora, Engine


def serve(
    bind: Annotated[str, Option(metavar="ADDRESS", help="A loopback address; port 0 picks a free one.")] = "127.0.0.1",
    engine: Engine = None,
    state: Annotated[Path | None, Option(metavar="FOLDER", help="Where jobs wait; a temporary one by default.")] = None,
    backbone: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="For shots with no people.")] = None,
    human_backbone: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="For shots with people.")] = None,
    track_backbone: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="For objects, drags and clips.")] = None,
    controller: Controller = None,
    draft_lora: DraftLora = None,
    gpus: Annotated[int, Option(min=1, max=64, help="How many of this machine's GPUs share each step.")] = 1,
    memory: Annotated[float | None, Option(min=0, metavar="GB", help="The most to use on each GPU.")] = None,
) -> None:
    """Serve Blender and other clients, keeping the models loaded. The default port is 5570."""
    import logging
    import os

    from shotwright_protocol.address import Address

    from ..engines import default_engine
    from ..hardware import MEMORY_VARIABLE
    from ..server import loop
    from ..server.default_models import DefaultModels

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    models = DefaultModels(backbone, human_backbone, track_backbone, controller, draft_lora)
    if memory is not None:
        os.environ[MEMORY_VARIABLE] = str(memory)
    loop.serve(Address.parse(bind), engine or default_engine(models.first().backbone), models, state, gpus)


def status(server: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1") -> None:
    """Ask a server how it is."""
    from shotwright_protocol.client import Client

    with Client(server) as client:
        welcome = client.hello()
    print(
        f"Shotwright {welcome.release} on {welcome.device}; default engine {welcome.default_engine}; "
        f"{welcome.jobs} unfinished job(s)"
    )
