"""CURVE keys: the pairing string that brings them, and the private files that keep them."""

import base64
import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from .address import Address
from .errors import ProtocolError

KEYS_VARIABLE = "SHOTWRIGHT_KEYS"
_KEY_BYTES = 32


class Keys(NamedTuple):
    """What a client needs. Both are raw bytes."""

    server: bytes  # public
    secret: bytes

    def __repr__(self) -> str:
        return "Keys(...)"

    @classmethod
    def decode(cls, text: str) -> "Keys":
        try:
            raw = base64.b32decode("".join(text.split()).ljust(104, "="), casefold=True)
        except ValueError:
            raw = b""
        if len(raw) != 2 * _KEY_BYTES:
            raise ProtocolError("pairing", "The pairing string is cut short or mistyped. Copy all of it again.")
        return cls(raw[:_KEY_BYTES], raw[_KEY_BYTES:])

    def encode(self) -> str:
        return base64.b32encode(self.server + self.secret).decode().rstrip("=").lower()


def is_pairing_string(text: str) -> bool:
    return "#" in text


def pairing_string(address: Address, invitation: Keys) -> str:
    return f"{address}#{invitation.encode()}"


def key_file(address: Address) -> Path:
    folder = Path(os.environ.get(KEYS_VARIABLE) or Path.home() / ".config/shotwright/keys")
    return folder / f"{hashlib.sha256(str(address).encode()).hexdigest()[:16]}.key"


def keys_for(address: Address) -> Keys | None:
    """None only for this machine's own server: nothing leaves the machine unencrypted."""
    if (path := key_file(address)).is_file():
        return Keys.decode(path.read_text("ascii"))
    if not address.is_loopback:
        raise ProtocolError("pairing", f"This machine is not paired with {address}. Use that server's pairing string.")
    return None


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and at no moment readable by others."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="ascii", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)
