"""Takes on their way to the open file, whether they were asked for a moment ago or before Blender was last closed."""

from contextlib import suppress
from pathlib import Path

import bpy

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.progress import Progress
from shotwright_protocol.scores import Score
from shotwright_stage.errors import InputError

from ..lookup import allowed_address, push_undo, server_address
from ..serving import start_backend
from ..session import Activity, current, tickets_folder
from ..worker.messages import Collect, Discard, Errand, TakesSaved
from ..worker.tickets import Ticket, read_tickets
from . import library, showing
from .recovery import recover_takes


def awaited() -> list[Ticket]:
    return [each for each in read_tickets(tickets_folder()) if each.job not in current.jobs and _scene_of(each)]


def errand_for(ticket: Ticket, scene: bpy.types.Scene) -> Errand:
    return Errand(ticket, str(tickets_folder()), str(library.takes_folder(scene)))


def collect() -> Activity:
    """One take whose server is away does not hold up the others."""
    note, trouble = "", None
    recover_takes()
    for ticket in awaited():
        try:
            addresses = [] if ticket.take.path else [allowed_address(ticket.address)]
            with suppress(InputError, ProtocolError):
                addresses += {server_address()} - set(addresses)
            if ticket.is_local and not (ticket.take.path or current.backend_runs):
                with suppress(InputError):  # The one that has the job may still be there.
                    yield from start_backend(ticket.address)
            if scene := _scene_of(ticket):
                saved = yield from current.worker().call(Collect(errand_for(ticket, scene), addresses))
                note = yield from receive(saved)
        except InputError as error:
            trouble = trouble or error
    if trouble:
        raise trouble
    return note


def discard() -> Activity:
    for ticket in awaited():
        allowed_address(ticket.address)
        yield from current.worker().call(Discard(errand_for(ticket, bpy.context.scene)))
    return "Discarded."


def receive(saved: TakesSaved) -> Activity:
    """Blender takes a while to open a video, so each has a tick for its clip and another for its strip."""
    current.tflops, notes = saved.tflops or current.tflops, []
    for ticket in saved.tickets:
        _add_clip(ticket)
        yield Progress("Opening the take")
        notes.append(_show(ticket))
        yield Progress("Opening the take")
    return max(notes, key=len)  # Some things are said only of the first.


def _add_clip(ticket: Ticket) -> bpy.types.MovieClip | None:
    """Unless its scene is not there. It is safe to repeat, as it must be after an undo."""
    if not (scene := _scene_of(ticket)):
        return None
    path = Path(ticket.take.path)
    path = path if path.is_file() else library.takes_folder(scene) / path.name  # The project may have moved.
    if not path.is_file():
        ticket.discard(tickets_folder())
        raise InputError(f"A take was saved as {ticket.take.path}, but is no longer there.")
    return library.add_take(path, ticket.take)


def _show(ticket: Ticket) -> str:
    if not ((clip := _add_clip(ticket)) and (scene := _scene_of(ticket))):
        return f"The take's file was closed, or its set deleted. It comes in when that is back: {ticket.take.path}"
    ticket.discard(tickets_folder())
    rivals = [each for each in library.takes_of(scene) if library.record_of(each).contest == ticket.take.contest]
    showing.choose_take(
        scene, min(rivals, key=lambda each: (library.record_of(each).score or Score()).rank, default=clip)
    )
    note = f"Take {ticket.take.number} is in {library.short_path(library.path_of(clip).parent)}"
    if showing.use_true_colours(scene):
        note += ". The view transform is now Standard, which keeps its colours."
    push_undo()
    return note


def _scene_of(ticket: Ticket) -> bpy.types.Scene | None:
    """It is known by its set, which stays the same through renaming, moving and Save As."""
    sets = [each for each in bpy.data.objects if each.type == "MESH" and each.shotwright.uid == ticket.take.set_uid]
    scenes = [scene for each in sets for scene in each.users_scene if not scene.library]
    return min(
        scenes, key=lambda scene: (scene.name != ticket.take.scene, scene.shotwright.set not in sets), default=None
    )
