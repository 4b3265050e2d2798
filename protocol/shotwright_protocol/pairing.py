import platform

import zmq
from zmq.utils import z85

from .address import Address
from .connection import Connection
from .keys import Keys, key_file, write_private
from .messages import MAX_NAME_CHARACTERS, Pair, Welcome


def pair(text: str) -> Address:
    """Swaps a pairing string's invitation, which works once, for a key that has never left this machine."""
    address, invitation = Address.parse(text), Keys.decode(text.partition("#")[2])
    public, secret = map(z85.decode, zmq.curve_keypair())
    connection = Connection(address, lambda: None, invitation)
    try:
        connection.ask(Pair(public, platform.node()[:MAX_NAME_CHARACTERS]), Welcome)
    finally:
        connection.close()
    write_private(key_file(address), Keys(invitation.server, secret).encode())
    return address
