"""The commands that start a server, pair with one, and ask after one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, prompt

from .options import Controller, DraftLora, Engine

State = Annotated[Path | None, Option(metavar="FOLDER", help="Where the server's keys are kept, and jobs wait.")]


def serve(
    bind: Annotated[str, Option(metavar="ADDRESS", help="Port 0 picks a free one.")] = "127.0.0.1",
    engine: Engine = None,
    state: State = None,
    host: Annotated[str | None, Option(help="What clients call this machine, for the pairing string.")] = None,
    encrypt: Annotated[bool, Option("--encrypt", help="Serve only paired clients on loopback too.")] = False,
    allow: Annotated[list[str] | None, Option(metavar="MODEL", help="One that paired clients may name.")] = None,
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
    import platform
    import sys

    from shotwright_protocol.address import Address
    from shotwright_protocol.keys import pairing_string

    from ..engines import default_engine
    from ..hardware import MEMORY_VARIABLE
    from ..server import loop
    from ..server.clients import Clients
    from ..server.default_models import DefaultModels

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    models = DefaultModels(backbone, human_backbone, track_backbone, controller, draft_lora)
    if memory is not None:
        os.environ[MEMORY_VARIABLE] = str(memory)

    def invite(bound: Address, known: Clients | None) -> None:
        if known and sys.stdout.isatty():  # Anything else may be a log.
            name = host or (platform.node() if bound.host in ("0.0.0.0", "::") else bound.host)
            print("Paste this into the add-on, or into `shotwright pair`:")
            print(pairing_string(Address(name, bound.port), known.invite()))
        elif known:
            logging.info("`shotwright clients --invite ADDRESS` prints a pairing string")

    engine = engine or default_engine(models.first().backbone)
    loop.serve(loop.Options(Address.parse(bind), engine, models, state, gpus, encrypt, allow or ()), invite)


def clients(
    state: State = None,
    invite: Annotated[
        str | None, Option(metavar="ADDRESS", help="Print a pairing string for the server there.")
    ] = None,
    revoke: Annotated[int | None, Option(metavar="NUMBER", min=1, max=1 << 62, help="Shut this client out.")] = None,
) -> None:
    """List, invite and revoke the clients of this machine's server."""
    import time

    from shotwright_protocol.address import Address
    from shotwright_protocol.keys import pairing_string

    from ..server.clients import Clients

    known = Clients(state)
    if revoke:
        known.revoke(revoke)
    if invite:
        print(pairing_string(Address.parse(invite), known.invite()))
        return
    rows = [
        f"{each.number:<4} {time.strftime('%Y-%m-%d %H:%M', time.localtime(each.since))}  "
        + ("(invited)" if each.name is None else each.name)
        for each in known.all()
    ]
    print("\n".join(rows) or "No clients.")


def pair(text: Annotated[str | None, Argument(metavar="PAIRING_STRING", help="Asked for if left out.")] = None) -> None:
    """Pair this machine with a server."""
    from shotwright_protocol import pairing

    print(f"Paired. Use --server {pairing.pair(text or prompt('Pairing string', hide_input=True))}")


def status(server: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1") -> None:
    """Ask a server how it is."""
    from shotwright_protocol.client import Client

    with Client(server) as client:
        welcome = client.hello()
    print(
        f"Shotwright {welcome.release} on {welcome.device}; default engine {welcome.default_engine}; "
        f"{welcome.jobs} unfinished job(s)"
    )
