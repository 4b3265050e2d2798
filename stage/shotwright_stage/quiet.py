import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

_STANDARD_ERROR = 2
_one_at_a_time = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    """libtiff and OpenEXR print a page about a damaged file, of which our own message says enough."""
    with _one_at_a_time, Path(os.devnull).open("wb") as nowhere, redirect_stdout(io.StringIO()):
        usual = os.dup(_STANDARD_ERROR)
        os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(usual, _STANDARD_ERROR)
            os.close(usual)
