"""`.safetensors`: a JSON table of tensors, then their bytes."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Mapping
from typing import IO, NamedTuple

import numpy as np

from yuloh.core import dtypes
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats.files import Reader

_DTYPES = {
    "BOOL": dtypes.bool_,
    "U8": dtypes.uint8,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "I32": dtypes.int32,
    "U32": dtypes.uint32,
    "I64": dtypes.int64,
    "U64": dtypes.uint64,
    "F8_E4M3": dtypes.float8_e4m3fn,
    "F8_E5M2": dtypes.float8_e5m2,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "U16": dtypes.bfloat16,  # as Paddle's NumPy arrays hold it
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}
_NAMES = {dtype: name for name, dtype in reversed(_DTYPES.items())}


def looks_like_safetensors(reader: Reader) -> bool:
    return reader.peek(9)[4:] == b"\0\0\0\0{"


class Entry(NamedTuple):
    spec: Spec
    position: int  # in the stream


def read_table(reader: Reader) -> dict[str, Entry]:
    table = json.loads(reader.read(struct.unpack("<Q", reader.read(8))[0]))
    table.pop("__metadata__", None)
    size, start = reader.left, reader.stream.tell()
    entries, reached = {}, 0
    for name, entry in sorted(table.items(), key=lambda item: item[1]["data_offsets"]):
        (begin, end), shape = entry["data_offsets"], entry["shape"]
        if entry["dtype"] not in _DTYPES:
            raise ValueError(f"{name} has the type {entry['dtype']}, which no tensor holds")
        dtype = _DTYPES[entry["dtype"]]
        if end > size:
            raise EOFError(f"it is truncated: {name} ends at byte {end} of {size}")
        if begin < reached or min(shape, default=0) < 0 or end - begin != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"the bytes {begin} to {end} cannot be those of {name}, of shape {shape}")
        entries[name], reached = Entry(Spec(tuple(shape), dtype), start + begin), end
    return {name: entries[name] for name in table}


def read_tensor(reader: Reader, entry: Entry) -> Tensor:
    """Into memory of its own: a mapping would change, or fault, when something writes over the file."""
    array = np.empty(entry.spec.shape, entry.spec.dtype.numpy)
    reader.stream.seek(entry.position)
    reader.fill(array.reshape(-1).view(np.uint8))
    return from_array(array)


def read_safetensors(reader: Reader) -> dict[str, Tensor]:
    table = read_table(reader)
    tensors = {name: read_tensor(reader, table[name]) for name in sorted(table, key=lambda name: table[name].position)}
    return {name: tensors[name] for name in table}


def write_safetensors(stream: IO[bytes], tensors: Mapping[str, Tensor]) -> None:
    widest_first = sorted(tensors, key=lambda name: -tensors[name].dtype.itemsize)  # which keeps each one aligned
    table, offset = dict.fromkeys(tensors), 0
    for name in widest_first:
        tensor = tensors[name]
        if tensor.dtype not in _NAMES:
            raise TypeError(f"safetensors cannot hold {name}, of type {tensor.dtype.label}")
        end = offset + tensor._spec.size * tensor.dtype.itemsize
        table[name] = {"dtype": _NAMES[tensor.dtype], "shape": tensor.dims, "data_offsets": [offset, end]}
        offset = end
    header = json.dumps(table, separators=(",", ":")).encode()
    header += b" " * (-(len(header) + 8) % 64)
    stream.write(struct.pack("<Q", len(header)) + header)
    for name in widest_first:
        stream.write(np.ravel(array_of(tensors[name])).view(np.uint8).data)
