"""Sees a take through from the server to the takes' folder, going on from wherever an earlier try got to."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from shotwright_protocol.client import Client
from shotwright_protocol.errors import Cancelled, Paused, ProtocolError, is_passing
from shotwright_protocol.progress import Progress, Watcher
from shotwright_stage.atomic import appearing_whole
from shotwright_stage.errors import InputError

from . import archive, shots
from .filmed import Source
from .messages import Collect, Discard, Errand, Nothing, Shoot, TakesSaved
from .tickets import read_tickets

_PARTIAL = "partial"


def shoot(task: Shoot, watch: Watcher) -> TakesSaved:
    """All are sent before any is waited for, so the server goes on with them if Blender is closed."""
    errands, first = task.errands, task.errands[0]
    Path(first.takes).mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=first.takes).close()  # A folder that cannot be written must cost no GPU time.

    def watch_seeds(progress: Progress) -> None:
        number = min(sum(bool(each.ticket.take.path) for each in errands) + 1, len(errands))
        watch(
            replace(progress, stage=f"Take {number} of {len(errands)}: {progress.stage}") if errands[1:] else progress
        )

    with (
        Client(first.ticket.address, watch_seeds, not first.ticket.take.settings.slow_link) as client,
        ExitStack() as claims,
    ):
        client.hello()
        files = archive.pack(task.source)
        for errand in errands:
            home, errand.ticket.take.shot_files = claims.enter_context(_claimed(errand)), tuple(files)
            for name, data in files.items():
                with appearing_whole(home / name) as draft:
                    draft.write_bytes(data)
            errand.ticket.save(home.parent)
        return _see_through(errands, task.source, client, watch_seeds)


def collect(task: Collect, watch: Watcher) -> TakesSaved:
    """It starts by itself, under the artist's pointer, so breaking it off must lose nothing. Only `discard` does."""

    def pausing(progress: Progress) -> None:
        try:
            watch(progress)
        except Cancelled as error:
            raise Paused(*error.args) from error

    with _claimed(errand := task.errand) as home:
        # Another Blender may have got further with it since ours looked.
        if not (found := [each for each in read_tickets(home.parent) if each.job == home.name]):
            raise InputError("Another Blender has taken that take.")
        errand.ticket = ticket = found[0]
        if ticket.take.path:
            return TakesSaved([ticket], None)
        source = None if ticket.is_sent else archive.unpack(home, ticket.take.shot_files)
        with Client(ticket.address if source else _server_with(ticket.job, task.addresses, pausing), pausing) as client:
            return _see_through([errand], source, client, pausing)


def discard(task: Discard) -> Nothing:
    ticket = task.errand.ticket
    with _claimed(task.errand) as home:
        ticket.discard(home.parent)
    with suppress(ProtocolError), Client(ticket.address) as client:
        client.cancel(ticket.job)
    return Nothing()


@contextmanager
def _claimed(errand: Errand) -> Iterator[Path]:
    (home := Path(errand.tickets, errand.ticket.job)).mkdir(0o700, parents=True, exist_ok=True)
    try:
        with FileLock(home / "lock", timeout=0):
            yield home
    except Timeout as error:
        raise InputError("Another Blender is waiting for that take.") from error
    finally:
        if not (home / "ticket.json").exists():
            errand.ticket.discard(home.parent)


def _server_with(job: str, addresses: list[str], watch: Watcher) -> str:
    """A rented box may come back under another address, and a tunnel's port may lead to another box."""
    errors = []
    for address in addresses:
        try:
            with Client(address, watch) as client:
                if client.knows(job):
                    return address
            errors.append(InputError(f"The server at {address} does not have this take. Is it the one that had?"))
        except ProtocolError as error:
            errors.append(InputError(str(error)))
    raise errors[0]


def _see_through(errands: list[Errand], source: Source | None, client: Client, watch: Watcher) -> TakesSaved:
    tickets, folder, tflops = [each.ticket for each in errands], Path(errands[0].tickets), None
    try:
        with ExitStack() as all_held:
            held = [all_held.enter_context(ExitStack()) for _ in errands]
            for ticket, holding in zip(tickets, held, strict=True):
                holding.enter_context(client.holding(ticket.job))
            for ticket in (each for each in tickets if not each.is_sent):
                assert source
                shots.submit(source, ticket.take, client, watch)
                ticket.is_sent = True
                ticket.save(folder)
            for ticket, errand, holding in zip(tickets, errands, held, strict=True):
                with (partial := folder / ticket.job / _PARTIAL).open("a+b") as file:
                    ticket.take.score = client.collect(ticket.job, file)
                ticket.take = archive.file_away(ticket.take, partial, Path(errand.takes))
                ticket.save(folder)
                holding.close()
    except Exception as error:
        if is_passing(error):
            raise InputError(f"{error} The take is not lost, and will be collected.") from error
        for ticket in (each for each in tickets if not each.take.path):
            ticket.discard(folder)
        raise
    with suppress(ProtocolError, Cancelled):  # The take is worth more than an estimate.
        tflops = client.hello().tflops
    return TakesSaved(tickets, tflops)
