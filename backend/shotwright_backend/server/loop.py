"""The socket and the loop. Nothing here takes long, so heartbeats are answered while a job runs."""

import logging
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn, assert_never

import zmq

from shotwright_protocol.address import Address
from shotwright_protocol.limits import MAX_MESSAGE_BYTES
from shotwright_protocol.messages import (
    Cancel,
    Fetch,
    Frames,
    Hello,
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
from .default_models import DefaultModels
from .jobs import Jobs
from .orders import Preload
from .runner import Runner

log = logging.getLogger(__name__)


def serve(address: Address, engine: EngineName, models: DefaultModels, state: Path | None, gpus: int) -> NoReturn:
    """Run until interrupted. `engine` is loaded at once and suggested to clients, who may still ask for another."""
    if not address.is_loopback:
        raise InputError("The server has no encryption, so it binds to loopback only. Reach it through an SSH tunnel.")
    check_engine(engine, Settings(backbone=models.first().backbone))
    if models.track_backbone and not reads_tracks(models.track_backbone):
        raise InputError(f"{models.track_backbone} must have Wan-Move in its name, as nothing else tells it from Wan.")
    if gpu_name() and gpus > gpu_count():
        raise InputError(f"This machine has {gpu_count()} GPU(s), not {gpus}. For several machines, use torchrun.")
    if state:
        state.mkdir(parents=True, exist_ok=True)
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as socket,
        tempfile.TemporaryDirectory(prefix="shotwright-jobs-", dir=state) as folder,
    ):
        socket.ipv6, socket.maxmsgsize, socket.linger = address.is_ipv6, MAX_MESSAGE_BYTES, 0
        socket.rcvhwm, socket.sndhwm = 8, 64  # For each client; one that floods is held up by TCP.
        try:
            socket.bind(str(address))
        except zmq.ZMQError as error:
            raise InputError(f"Cannot listen on {address}: {error.strerror}. Try another port.") from error
        server = _Server(socket, engine, models, Path(folder).resolve(), gpus)
        log.info("Listening on %s; default engine %s", socket.getsockopt_string(zmq.LAST_ENDPOINT), engine)
        server.run()


class _Server:
    def __init__(self, socket: zmq.Socket, engine: EngineName, models: DefaultModels, folder: Path, gpus: int) -> None:
        self._socket, self._engine = socket, engine
        self._release, self._device = version("shotwright"), gpu_name() or "CPU"
        self._jobs = Jobs(folder, models)
        self._runner = Runner(self._jobs, Preload(engine, models.first()), gpus, folder)

    def run(self) -> NoReturn:
        try:
            while True:
                self._runner.advance()
                self._jobs.drop_abandoned()
                if self._socket in zmq.select([self._socket, *self._runner.sockets()], [], [], timeout=0.25)[0]:
                    client, *parts = self._socket.recv_multipart()
                    request_id = parts[1][:64] if len(parts) > 1 else b""
                    self._socket.send_multipart([client, *to_parts(request_id, self._reply(parts))])
        finally:
            self._runner.stop()

    def _reply(self, parts: list[bytes]) -> Reply:
        try:
            return self._answer(read_request(parts))
        except Exception as error:  # No request may end the server.
            return report_failure(error)

    def _answer(self, request: Request) -> Reply:
        match request:
            case Hello():
                return Welcome(self._release, self._device, self._engine, self._jobs.unfinished(), self._runner.tflops)
            case Submit():
                return self._jobs.submit(request)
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
