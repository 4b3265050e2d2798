"""The lossless codec for arrays, frames included."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, cast

import numpy as np
import zstandard
from msgspec import Meta, Struct

from .errors import ProtocolError
from .limits import MAX_ARRAY_BYTES

Dtype = Literal["uint8", "float32", "float64"]


class Array(Struct, frozen=True, forbid_unknown_fields=True):
    dtype: Dtype
    shape: Annotated[tuple[Annotated[int, Meta(ge=1, le=1 << 24)], ...], Meta(min_length=1, max_length=5)]
    data: bytes

    @classmethod
    def pack(cls, array: np.ndarray) -> "Array":
        if array.dtype == np.uint8:
            stored = np.array(array, order="C")
            stored[1:] -= array[:-1]  # A row is much like the one above, so the differences compress well.
        else:
            stored = np.ascontiguousarray(array, "<f8" if array.dtype == np.float64 else "<f4")
        return cls(cast(Dtype, stored.dtype.name), stored.shape, zstandard.compress(stored.data, level=1))

    def unpack(self) -> np.ndarray:
        dtype = np.dtype(self.dtype).newbyteorder("<")
        expected = math.prod(self.shape) * dtype.itemsize
        if expected > MAX_ARRAY_BYTES:
            raise ProtocolError("limit", f"An array of shape {self.shape} is over {MAX_ARRAY_BYTES >> 20} MB.")
        try:
            # Reading one byte more shows up surplus data without ever inflating it.
            raw = zstandard.ZstdDecompressor().stream_reader(self.data).read(expected + 1)
        except zstandard.ZstdError as error:
            raise ProtocolError("bad-message", f"An array's data is not Zstandard: {error}") from error
        if len(raw) != expected:
            raise ProtocolError("bad-message", f"An array's data does not fill its shape, {self.shape}, exactly.")
        stored = np.frombuffer(raw, dtype).reshape(self.shape)
        return np.cumsum(stored, axis=0, dtype=np.uint8) if self.dtype == "uint8" else stored.copy()


def pack_all(arrays: Mapping[str, np.ndarray]) -> dict[str, Array]:
    return {name: Array.pack(array) for name, array in arrays.items()}


def unpack_all(packed: Mapping[str, Array]) -> dict[str, np.ndarray]:
    return {name: array.unpack() for name, array in packed.items()}
