"""What the server and its engine process say to each other."""

from msgspec import Struct

from shotwright_protocol.messages import Failure
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import EngineName

from ..engines import Models

WAITING_FOR_FRAMES = "Waiting for frames"


class Preload(Struct, tag=True):
    engine: EngineName
    models: Models


class Run(Struct, tag=True):
    folder: str


class Stop(Struct, tag=True):
    pass


class Working(Struct, tag=True):
    progress: Progress


class Idle(Struct, tag=True):
    """Sent on starting and after each order, with how a job ended."""

    failure: Failure | None = None
    sha256: str = ""
    tflops: float | None = None
    is_spent: bool = False  # It has left its followers in the middle of a step, and must be started anew.


Order = Preload | Run | Stop
Report = Working | Idle
