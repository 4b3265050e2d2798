import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from .errors import ProtocolError

DEFAULT_PORT = 5570


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """As people paste it: `host`, `host:port`, `[::1]:port`, with or without `tcp://` or `http://`."""
        text = text.partition("#")[0]  # What follows is a pairing string's secret, which no message may repeat.
        try:
            parts = urlsplit("//" + text.strip().rpartition("://")[2])
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or not host.isascii() or " " in host:
            raise ProtocolError("address", f"'{text}' is not an address. Write it like 127.0.0.1:{DEFAULT_PORT}.")
        return cls("127.0.0.1" if host == "localhost" else host, DEFAULT_PORT if port is None else port)

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    def __str__(self) -> str:
        return f"tcp://[{self.host}]:{self.port}" if self.is_ipv6 else f"tcp://{self.host}:{self.port}"
