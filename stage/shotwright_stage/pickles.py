"""Pickles of arrays, as numpy, joblib and torch write them, read without running anything that they name.

Not even numpy sees the stream: its own unpickling trusts a dtype's state, which can make pointers of raw bytes.
"""

import math
import pickle
import re
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

_TORCH_STORAGES = {
    "Float": "<f4",
    "Double": "<f8",
    "Half": "<f2",
    "Long": "<i8",
    "Int": "<i4",
    "Byte": "u1",
    "Bool": "?",
}


class _Pending:
    """A value that the pickle creates first and fills later."""

    def __init__(self, finish: Callable[[Any], Any]) -> None:
        self.finish = finish
        self.value: Any = None


def load_pickle(stream: IO[bytes], read_storage: Callable[[str], bytes] | None = None) -> Any:
    """Arrays, numbers and text, in dicts and lists. `read_storage` gives the bytes of a torch archive's tensors."""
    return _settle(_Unpickler(stream, read_storage).load(), {})


class _Unpickler(pickle._Unpickler):  # The C class lets no opcode be replaced.
    dispatch: ClassVar = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, stream: IO[bytes], read_storage: Callable[[str], bytes] | None) -> None:
        super().__init__(stream, encoding="latin1")
        self._stream, self._read_storage = stream, read_storage
        self._storages: dict[str, bytes] = {}

    def find_class(self, module: str, name: str) -> Any:
        def pending(finish: Callable[[Any], Any]) -> type:
            return type(name, (), {"__new__": lambda *unused: _Pending(finish)})

        match module.partition(".")[0], name:
            case "numpy", "_reconstruct" | "ndarray":
                return pending(_array)
            case "numpy", "dtype":
                return lambda code, *unused: _Pending(lambda state: _dtype(code, state[1]))
            case "numpy", "scalar":
                return lambda dtype, data: _from_bytes(data, dtype.value, ())[()]
            case "numpy", "_frombuffer":
                return lambda data, dtype, shape, order: _from_bytes(data, dtype.value, shape, order)
            case "joblib", "NumpyArrayWrapper":
                return pending(self._joblib_array)
            case "scipy", "csc_matrix":
                return pending(_dense)
            case "torch", "_rebuild_tensor_v2":
                return _tensor
            case "torch", _ if name.removesuffix("Storage") in _TORCH_STORAGES:
                return np.dtype(_TORCH_STORAGES[name.removesuffix("Storage")])
            case ("collections", "OrderedDict" | "defaultdict") | ("builtins" | "__builtin__", "dict" | "list"):
                return lambda *unused: {}  # The bare types appear only as a defaultdict's factory.
            case "builtins" | "__builtin__", "bytes":
                return lambda: b""
            case "_codecs", "encode":
                return lambda text, encoding: text.encode("latin1")
        raise ValueError(f"it holds a {module}.{name}, and only arrays are read from pickles. Save it as an .npz.")

    def persistent_load(self, reference: Any) -> np.ndarray:
        _, dtype, key, *_ = reference
        if not self._read_storage:
            raise ValueError("it refers to data outside itself.")
        if key not in self._storages:
            self._storages[key] = self._read_storage(key)
        return np.frombuffer(self._storages[key], dtype)

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, _Pending):
            target.value = target.finish(state)
        elif not isinstance(target, dict):
            raise ValueError("it sets the state of something that is not an array.")

    dispatch[pickle.BUILD[0]] = _build  # type: ignore[assignment]

    def _joblib_array(self, state: dict[str, Any]) -> Any:
        """joblib writes an array's bytes in the middle of the pickle."""
        dtype, shape = state["dtype"].value, state["shape"]
        if dtype is None:
            return load_pickle(self._stream)
        if state.get("numpy_array_alignment_bytes"):
            self._stream.read(self._stream.read(1)[0])
        return _from_bytes(self._stream.read(math.prod(shape) * dtype.itemsize), dtype, shape, state["order"])


def _dtype(code: str, byte_order: Any) -> np.dtype | None:
    """None stands for Python objects."""
    if not re.fullmatch(r"[bifuSUO]\d+", code):
        raise ValueError(f"it holds an array of type {code}.")
    return None if code[0] == "O" else np.dtype(code).newbyteorder(byte_order)


def _array(state: tuple) -> Any:
    shape, dtype, fortran_order, data = state[-4:]
    if dtype.value is None:
        return data if shape else data[0]
    return _from_bytes(data, dtype.value, shape, "F" if fortran_order else "C")


def _from_bytes(data: bytes | str, dtype: np.dtype, shape: tuple, order: Any = "C") -> np.ndarray:
    raw = data.encode("latin1") if isinstance(data, str) else data  # Python 2 wrote bytes as text.
    return np.frombuffer(raw, dtype).reshape(shape, order=order)


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *unused: Any) -> np.ndarray:
    # Unlike as_strided, this constructor checks that the view stays within the buffer.
    return np.ndarray(
        shape, storage.dtype, storage, offset * storage.itemsize, [each * storage.itemsize for each in strides]
    )


def _dense(state: dict[str, Any]) -> np.ndarray:
    matrix = np.zeros(state["_shape"], np.float32)
    starts = state["indptr"].value
    if starts[-1] != len(state["data"].value) or (np.diff(starts) < 0).any():
        raise ValueError("it holds a damaged sparse matrix.")
    matrix[state["indices"].value, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = state["data"].value
    return matrix


def _settle(value: Any, settled: dict[int, Any]) -> Any:
    """Without the _Pending wrappers. Parts that the pickle shares are visited once."""
    if isinstance(value, _Pending):
        return _settle(value.value, settled)
    if id(value) not in settled:
        if isinstance(value, dict):
            settled[id(value)] = {_settle(key, settled): _settle(item, settled) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            settled[id(value)] = tuple(_settle(item, settled) for item in value)
    return settled.get(id(value), value)
