"""A helper process and a private link to it. Blender and the server each keep their slow work in one."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import zmq


def encode(message: Any) -> bytes:
    """Arrays go as they are: on one machine, copying is quicker than compressing."""
    return msgspec.msgpack.encode(message, enc_hook=_encode_array)


def _encode_array(array: np.ndarray) -> tuple:
    return array.dtype.str, array.shape, msgspec.msgpack.Ext(0, array.tobytes())


def _decode_array(kind: type, parts: tuple[str, list[int], memoryview]) -> np.ndarray:
    dtype, shape, data = parts
    return np.frombuffer(data, dtype).reshape(shape).copy()


def decoder_for(kind: Any) -> msgspec.msgpack.Decoder:
    """An extension's data is lent as a view, where plain bytes would be copied once more, on Blender's own thread."""
    return msgspec.msgpack.Decoder(kind, dec_hook=_decode_array, ext_hook=lambda code, data: data)


class Link:
    """Typed messages, in order. Sending never blocks."""

    def __init__(self, incoming: Any) -> None:
        self._decoder = decoder_for(incoming)
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.DEALER)
        self.socket.sndhwm = self.socket.rcvhwm = self.socket.linger = 0

    def send(self, message: msgspec.Struct) -> None:
        self.socket.send(encode(message), copy=False)

    def receive(self, wait: float | None = 0) -> Any:
        """The next message, or None if none comes within `wait` seconds."""
        ready = self.socket.poll(None if wait is None else round(wait * 1000))
        return self._decoder.decode(self.socket.recv(copy=False).buffer) if ready else None


class Child(Link):
    """Runs `python -m module`, which must call `connect_to_parent`. Send only once the child has spoken."""

    def __init__(self, module: str, incoming: Any, environment: Mapping[str, str] | None = None) -> None:
        super().__init__(incoming)
        # Other users share loopback. Only a holder of this key, which goes down a pipe, can finish the handshake.
        key, self.socket.curve_secretkey = zmq.curve_keypair()
        self.socket.curve_server = True
        port = self.socket.bind_to_random_port("tcp://127.0.0.1")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            env=os.environ | dict(environment or {}),
            start_new_session=True,  # Ctrl+C is for the parent, which then stops the child.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self.process.stdin
        with self.process.stdin as pipe:
            pipe.write(b"%d %s\n" % (port, key))

    def send(self, message: msgspec.Struct) -> None:
        if self.socket.poll(0, zmq.POLLOUT):  # Otherwise the child has died, which `process` will tell.
            super().send(message)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.context.destroy()


def connect_to_parent(incoming: Any) -> Link:
    """The child's end. The process exits when its parent goes, whatever it is doing then."""
    port, key = sys.stdin.buffer.readline().split()
    link = Link(incoming)
    link.socket.curve_serverkey = key
    link.socket.curve_publickey, link.socket.curve_secretkey = zmq.curve_keypair()
    hang_ups = link.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)

    def exit_with_parent() -> None:
        hang_ups.recv_multipart()
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    link.socket.connect(f"tcp://127.0.0.1:{int(port)}")
    return link
