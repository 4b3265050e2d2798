"""A client's link to one server: requests, their replies, and a heartbeat."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from .address import Address
from .errors import ProtocolError
from .keys import Keys, key_file
from .limits import CHUNKS_IN_FLIGHT, MAX_MESSAGE_BYTES
from .messages import Failure, Hello, Reply, Request, read_reply, to_parts

Expected = TypeVar("Expected", bound=Reply)

_HEARTBEAT_SECONDS = 1.0
_REPLY_SECONDS = 300.0
_FAILED_HANDSHAKE = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class Connection:
    """`idle` is called often while waiting, and may raise to give up."""

    def __init__(
        self,
        address: Address,
        idle: Callable[[], None],
        keys: Keys | None = None,
        first_silence: float = 4.0,
        later_silence: float = 20.0,
    ) -> None:
        self._address, self._idle, self._keys = address, idle, keys
        self._silence, self._later_silence = first_silence, later_silence
        self._ids = itertools.count()
        self._context = zmq.Context()
        # Heartbeats have their own socket, so they never queue behind a chunk on a slow link.
        self._requests, self._heartbeats = self._context.socket(zmq.DEALER), self._context.socket(zmq.DEALER)
        self._handshakes, self._handshake_failed = self._requests.get_monitor_socket(_FAILED_HANDSHAKE), False
        self._poller = zmq.Poller()
        for socket in (self._requests, self._heartbeats):
            self._connect(socket)
            self._poller.register(socket, zmq.POLLIN)
        self._next_beat, self._silent_for, self._ever_heard = 0.0, 0.0, False

    def _connect(self, socket: zmq.Socket) -> None:
        if self._keys:
            socket.curve_serverkey, socket.curve_secretkey = self._keys
            socket.curve_publickey = zmq.curve_public(z85.encode(self._keys.secret))
        socket.ipv6, socket.maxmsgsize = self._address.is_ipv6, MAX_MESSAGE_BYTES
        try:
            socket.connect(str(self._address))
        except zmq.ZMQError as error:
            self.close()
            raise ProtocolError("address", f"Cannot connect to {self._address}: {error.strerror}.") from error

    def close(self) -> None:
        self._context.destroy(linger=200)  # Long enough for a last Cancel to leave.

    def ask(self, request: Request, expected: type[Expected]) -> Expected:
        return self._reply_to(self.send(request), expected)

    def ask_each(self, requests: Iterable[Request], expected: type[Expected]) -> Iterator[Expected]:
        """Back-pressure: the next request is not even made until the server has answered all but a few."""
        waiting: deque[bytes] = deque()
        for request in requests:
            waiting.append(self.send(request))
            if len(waiting) == CHUNKS_IN_FLIGHT:
                yield self._reply_to(waiting.popleft(), expected)
        for request_id in waiting:
            yield self._reply_to(request_id, expected)

    def send(self, request: Request) -> bytes:
        request_id = b"%d" % next(self._ids)
        parts = to_parts(request_id, request)
        if len(parts[-1]) > MAX_MESSAGE_BYTES:  # ZeroMQ would hang up without a word.
            raise ProtocolError("limit", f"The request is over {MAX_MESSAGE_BYTES >> 20} MB. Use a smaller picture.")
        _post(self._requests, parts)
        return request_id

    def _reply_to(self, request_id: bytes, expected: type[Expected]) -> Expected:
        deadline = time.monotonic() + _REPLY_SECONDS
        while time.monotonic() < deadline:
            if not self._wait():
                continue
            parts = self._requests.recv_multipart()
            reply = read_reply(parts)
            if parts[1] != request_id:  # It answers a request that was given up on.
                continue
            if isinstance(reply, Failure):
                raise ProtocolError(reply.code, reply.message)
            if not isinstance(reply, expected):
                raise ProtocolError("bad-message", f"The server sent {type(reply).__name__} out of turn.")
            return reply
        raise ProtocolError("no-answer", f"{self._address} left a request unanswered. Check the link and try again.")

    def _wait(self) -> bool:
        """Wait a moment; true if a reply is ready."""
        self._idle()
        started = time.monotonic()
        if started >= self._next_beat:
            _post(self._heartbeats, to_parts(b"beat", Hello()))
            self._next_beat = started + _HEARTBEAT_SECONDS
        ready = dict(self._poller.poll(50))
        if self._heartbeats in ready:
            self._heartbeats.recv_multipart()
        if ready:
            self._silent_for, self._silence, self._ever_heard = 0.0, self._later_silence, True
        else:
            # Only time spent listening counts, so neither our own work nor a laptop's sleep looks like silence.
            self._silent_for += min(time.monotonic() - started, _HEARTBEAT_SECONDS)
        while self._handshakes.poll(0):
            if recv_monitor_message(self._handshakes)["event"] == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise ProtocolError("pairing", "The server does not accept this key. Ask for a new pairing string.")
            self._handshake_failed = True  # A link that is down fails this way too, so it is only a hint.
        if self._silent_for > self._silence and self._handshake_failed and not self._ever_heard:
            cure = f"if it uses no keys, delete {key_file(self._address)}" if self._keys else "or check the address"
            raise ProtocolError("pairing", f"{self._address} broke off the handshake. Use its pairing string; {cure}.")
        if self._silent_for > self._silence:
            raise ProtocolError(
                "no-answer",
                f"The server at {self._address} stopped answering. Check that it is still running."
                if self._ever_heard
                else f"No server answers at {self._address}. Start one with `shotwright serve`, or check the address.",
            )
        return self._requests in ready


def _post(socket: zmq.Socket, parts: list[bytes]) -> None:
    with suppress(
        zmq.Again
    ):  # After a failed handshake it has no peer, and would block for ever. The wait reports that.
        socket.send_multipart(parts, zmq.NOBLOCK)
