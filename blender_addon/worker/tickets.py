"""A take that is not yet in its scene. It is kept outside the .blend, which may be closed without saving."""

import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from shotwright_stage.atomic import appearing_whole

from .records import Take

FORMAT_VERSION = 1


class Ticket(Struct):
    address: str
    is_local: bool  # The add-on had started that server.
    take: Take  # It has a path once it is on disk.
    is_sent: bool = False
    format_version: int = FORMAT_VERSION

    @property
    def job(self) -> str:
        return self.take.id

    def save(self, tickets: Path) -> None:
        with appearing_whole(tickets / self.job / "ticket.json") as draft:
            draft.write_bytes(msgspec.json.encode(self))

    def discard(self, tickets: Path) -> None:
        shutil.rmtree(tickets / self.job, ignore_errors=True)


def read_tickets(tickets: Path) -> list[Ticket]:
    """Oldest first. One that a later release wrote is left for that."""
    found = []
    for path in tickets.glob("*/ticket.json"):
        try:
            found.append((path.stat().st_mtime, msgspec.json.decode(path.read_bytes(), type=Ticket), path.parent.name))
        except (OSError, msgspec.DecodeError):  # Another Blender may have just finished with it.
            continue
    found.sort(key=lambda each: each[0])
    return [ticket for _, ticket, job in found if ticket.job == job and ticket.format_version <= FORMAT_VERSION]
