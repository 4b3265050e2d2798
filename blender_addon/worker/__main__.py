"""The main thread owns the link and draws previews. Each task has a thread, so previews go on during Generate."""

import queue
import threading
import traceback

from shotwright_protocol.child import connect_to_parent
from shotwright_protocol.errors import Cancelled, ProtocolError
from shotwright_protocol.progress import Progress
from shotwright_stage.errors import InputError

from .messages import Abandon, DrawComparison, DrawPreview, Failed, Preview, Ready, Start, ToWorker, Update
from .previewer import Previewer
from .tasks import perform


def main() -> None:
    blender, previewer = connect_to_parent(ToWorker), Previewer()
    updates: queue.SimpleQueue[Update] = queue.SimpleQueue()
    abandoned: dict[int, threading.Event] = {}
    blender.send(Ready())
    while True:
        match blender.receive(wait=0.01 if abandoned else None):
            case Start() as start:
                abandoned[start.job] = threading.Event()
                threading.Thread(target=_run, args=(start, abandoned[start.job], updates), daemon=True).start()
            case Abandon(job) if job in abandoned:
                abandoned[job].set()
            case DrawPreview() | DrawComparison() as request:
                try:
                    blender.send(
                        previewer.draw(request) if isinstance(request, DrawPreview) else previewer.compare(request)
                    )
                except Exception as error:
                    blender.send(Preview(error=_explain(error)))
        while not updates.empty():
            update = updates.get()
            if update.outcome:
                del abandoned[update.job]
            blender.send(update)


def _run(start: Start, abandoned: threading.Event, updates: queue.SimpleQueue[Update]) -> None:
    def watch(progress: Progress) -> None:
        if abandoned.is_set():
            raise Cancelled("Cancelled.")
        updates.put(Update(start.job, progress))

    try:
        updates.put(Update(start.job, outcome=perform(start.task, watch)))
    except Exception as error:
        updates.put(Update(start.job, outcome=Failed(_explain(error))))


def _explain(error: Exception) -> str:
    if isinstance(error, InputError | ProtocolError | OSError | Cancelled):
        return str(error)
    traceback.print_exception(error)
    return f"Shotwright hit a bug: {type(error).__name__}: {error}"


main()
