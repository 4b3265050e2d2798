from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Something the user gave cannot be used. The message names the cause and the cure."""


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Report any failure of a file parser as an InputError that says what the file should have been."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Check its permissions.") from error
    except Exception as error:  # Given damaged bytes, Pillow, numpy and zipfile raise a dozen unrelated types.
        raise InputError(f"{path} cannot be read as {expected}: {error}") from error
