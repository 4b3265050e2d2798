"""The socket and the loop. Nothing here takes long, so heartbeats are answered while a job runs."""

import logging
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, assert_never

import zmq

from shotwright_protocol.address import Address
from shotwright_protocol.limits import MAX_MESSAGE_BYTES
from shotwright_protocol.messages import (
    Cancel,
    Fetch,
    Frames,
    Hello,
    Pair,
    Poll,
    Reply,
    Request,
    Status,
    Submit,
    Upload,
    Welcome,
    read_request,
    to_parts,
)
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import EngineName, Settings
from shotwright_stage.errors import InputError
from shotwright_stage.steering import reads_tracks

from ..engines import check_engine
from ..failures import report_failure
from ..hardware import gpu_count, gpu_name
from ..models import MODELS
from .clients import Clients
from .default_models import DefaultModels
from .gate import Gate
from .jobs import Jobs
from .orders import Preload
from .runner import Runner

log = logging.getLogger(__name__)


class Options(NamedTuple):
    address: Address
    engine: EngineName  # loaded at once and suggested to clients, who may still ask for another
    models: DefaultModels
    state: Path | None
    gpus: int
    encrypt: bool  # on loopback too
    allowed_models: Sequence[str]


def serve(options: Options, on_listening: Callable[[Address, Clients | None], None]) -> None:
    """Run until interrupted."""
    address, models, state = options.address, options.models, options.state
    check_engine(options.engine, Settings(backbone=models.first().backbone))
    if models.track_backbone and not reads_tracks(models.track_backbone):
        raise InputError(f"{models.track_backbone} must have Wan-Move in its name, as nothing else tells it from Wan.")
    if gpu_name() and options.gpus > gpu_count():
        raise InputError(f"This machine has {gpu_count()} GPU(s). For several machines, use torchrun.")
    if state:
        state.mkdir(0o700, parents=True, exist_ok=True)
    clients = Clients(state) if options.encrypt or not address.is_loopback else None
    with ExitStack() as stack:
        stack.callback((context := zmq.Context()).destroy, linger=0)
        socket, folder = (
            context.socket(zmq.ROUTER),
            stack.enter_context(tempfile.TemporaryDirectory(prefix="shotwright-jobs-", dir=state)),
        )
        socket.ipv6, socket.maxmsgsize = address.is_ipv6, MAX_MESSAGE_BYTES
        socket.rcvhwm, socket.sndhwm = 8, 64  # For each client; one that floods is held up by TCP.
        allowed = {*options.allowed_models, *filter(None, models), *(model.name for model in MODELS)}
        gate = Gate(socket, clients, allowed) if clients else None
        try:
            socket.bind(str(address))
        except zmq.ZMQError as error:
            raise InputError(f"Cannot listen on {address}: {error.strerror}. Try another port.") from error
        server, bound = (
            _Server(socket, gate, options, Path(folder).resolve()),
            socket.getsockopt_string(zmq.LAST_ENDPOINT),
        )
        log.info("Listening on %s%s; default engine %s", bound, " for paired clients" * bool(gate), options.engine)
        on_listening(Address.parse(bound), clients)
        server.run()


class _Server:
    def __init__(self, socket: zmq.Socket, gate: Gate | None, options: Options, folder: Path) -> None:
        self._socket, self._gate, self._engine = socket, gate, options.engine
        self._release, self._device = version("shotwright"), gpu_name() or "CPU"
        self._jobs = Jobs(folder, options.models)
        self._runner = Runner(self._jobs, Preload(options.engine, options.models.first()), options.gpus, folder)

    def run(self) -> None:
        own = [self._socket, self._gate.socket] if self._gate else [self._socket]
        # A flag and not an exception: pyzmq runs handlers as it frees a frame, where an exception would be lost.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda heard, frame: signals.append(heard))
        try:
            while not signals:
                self._runner.advance()
                self._jobs.drop_abandoned()
                ready = zmq.select([*own, *self._runner.sockets()], [], [], timeout=0.25)[0]
                if self._gate and self._gate.socket in ready:
                    self._gate.answer_handshake()
                if self._socket in ready:
                    route, *frames = self._socket.recv_multipart(copy=False)
                    request_id = frames[1].bytes[:64] if len(frames) > 1 else b""
                    self._socket.send_multipart([route, *to_parts(request_id, self._reply(frames))])
        finally:
            self._runner.stop()

    def _reply(self, frames: list[zmq.Frame]) -> Reply:
        try:
            sender = self._gate and self._gate.sender_of(frames[0])
            request = read_request([frame.bytes for frame in frames])
            if self._gate and sender:
                return self._answer(self._gate.admit(sender, request), sender.number)
            return self._answer(request, owner=0)
        except Exception as error:  # No request may end the server.
            return report_failure(error)

    def _answer(self, request: Request, owner: int) -> Reply:
        match request:
            case Hello() | Pair():
                jobs = self._jobs.unfinished(owner)
                return Welcome(self._release, self._device, self._engine, jobs, self._runner.tflops)
            case Submit():
                return self._jobs.submit(request, owner)
            case Frames():
                return self._jobs.add_frames(request)
            case Upload():
                return self._jobs.add_upload(request)
            case Poll():
                return self._jobs.status(request.job, request.pictures_seen)
            case Fetch():
                return self._jobs.fetch(request)
            case Cancel():
                self._jobs.cancel(request.job)
                return Status("cancelled", Progress("Cancelled"))
        assert_never(request)
