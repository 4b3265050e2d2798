from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["off-photo", "holes", "through", "behind", "fast", "leaves", "floats", "sinks", "wall"]
Fix = Literal["rebase", "shorten", "follow", "shift", "lock", ""]

TITLES: dict[Kind, str] = {
    "off-photo": "Not the photo's view",
    "holes": "Too many holes",
    "through": "Camera through the set",
    "behind": "Camera behind the set",
    "fast": "Move too fast",
    "leaves": "Out of frame",
    "floats": "Floating",
    "sinks": "In the ground",
    "wall": "Through a wall",
}


class Finding(NamedTuple):
    kind: Kind
    first: int  # the model's frames
    last: int
    advice: str
    fix: Fix = ""
    amount: float = 0  # to shorten: the share of the move to keep. To shift: metres upwards.
    actor: int | None = None


def runs(flags: np.ndarray, shortest: int = 1) -> Iterator[tuple[int, int]]:
    """The first and last index of each stretch that is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return ((start, stop - 1) for start, stop in edges if stop - start >= shortest)
