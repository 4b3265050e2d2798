"""The containers that research code keeps arrays in: .npz, .npy, torch's .pt, and pickles."""

import io
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from .errors import reading
from .limits import MAX_ARRAY_FILE_BYTES
from .pickles import load_pickle


@contextmanager
def open_arrays(path: Path, expected: str) -> Iterator[Any]:
    """The file's content. Whatever goes wrong within the block is reported as the file not being `expected`."""
    with reading(path, expected), path.open("rb") as file:
        _check_size(path.stat().st_size)
        magic = file.peek(8)
        if magic.startswith(npy.MAGIC_PREFIX):
            yield _read_npy(file)
        elif magic.startswith(b"PK"):
            with zipfile.ZipFile(file) as archive:
                _check_size(sum(member.file_size for member in archive.infolist()))
                torch_pickle = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
                yield _read_torch(archive, torch_pickle) if torch_pickle else _Npz(archive)
        elif magic.startswith((b"\x80", b"(")):
            yield load_pickle(file)
        else:
            raise ValueError("it is not an .npz, an .npy, a .pt or an uncompressed pickle.")


def npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, whether the order is Fortran's, and type."""
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return read(stream)


class _Npz(Mapping[str, Any]):
    """Lazy, so that entries that nobody needs cost nothing and may hold anything."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {name.removesuffix(".npy") for name in archive.namelist()}

    def __getitem__(self, name: str) -> Any:
        with self._archive.open(f"{name}.npy") as stream:
            return _read_npy(stream)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def __len__(self) -> int:
        return len(self._names)


def _read_npy(stream: IO[bytes]) -> Any:
    shape, fortran_order, dtype = npy_header(stream)
    if dtype.hasobject:
        return load_pickle(stream)
    size = math.prod(shape) * dtype.itemsize
    _check_size(size)
    if len(data := stream.read(size)) < size:
        raise ValueError("it is cut short.")
    return np.ndarray(shape, dtype, data, order="F" if fortran_order else "C")


def _read_torch(archive: zipfile.ZipFile, pickle_name: str) -> Any:
    folder = pickle_name.removesuffix(".pkl")
    return load_pickle(io.BytesIO(archive.read(pickle_name)), lambda key: archive.read(f"{folder}/{key}"))


def _check_size(size: int) -> None:
    if size > MAX_ARRAY_FILE_BYTES:
        raise ValueError(f"it holds over {MAX_ARRAY_FILE_BYTES >> 30} GB.")
