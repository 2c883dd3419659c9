"""Tensor records: a `.pdiparams` file holds them end to end, and a `__model__` folder one to a file."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from typing import IO

import numpy as np

from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats import protobuf
from yuloh.formats.files import Reader


def _number(reader: Reader, code: str) -> int:
    return struct.unpack(code, reader.read(struct.calcsize(code)))[0]  # type: ignore[no-any-return]


def read_record(reader: Reader) -> Tensor:
    """The next tensor. Records are not aligned, so it is read into memory of its own, not mapped."""
    if _number(reader, "<I") != 0:
        raise ValueError("it does not hold tensor records")
    levels = _number(reader, "<Q")
    reader.require(8 * levels)
    for _ in range(levels):
        reader.read(_number(reader, "<Q"))
    if _number(reader, "<I") != 0:
        raise ValueError("it does not hold tensor records")
    desc = protobuf.message("TensorDesc").FromString(reader.read(_number(reader, "<i")))
    if not desc.HasField("dtype") or desc.dtype not in protobuf.DTYPES or min(desc.dims, default=0) < 0:
        raise ValueError(f"a record has the data type code {desc.dtype} and the shape {list(desc.dims)}")
    dtype = protobuf.DTYPES[desc.dtype]
    reader.require(math.prod(desc.dims) * dtype.itemsize)
    array = np.empty(tuple(desc.dims), dtype.numpy)
    reader.fill(array.reshape(-1).view(np.uint8))
    return from_array(array)


def read_records(reader: Reader) -> list[Tensor]:
    tensors = []
    while reader.left:
        tensors.append(read_record(reader))
    return tensors


def write_records(stream: IO[bytes], tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        if tensor.dtype not in protobuf.DTYPE_CODES:
            raise TypeError(f"Paddle's tensor records cannot hold {tensor.dtype.label}; cast the tensor first")
        desc = protobuf.message("TensorDesc")(dtype=protobuf.DTYPE_CODES[tensor.dtype], dims=tensor.dims)
        stream.write(struct.pack("<IQIi", 0, 0, 0, desc.ByteSize()) + desc.SerializeToString())
        stream.write(np.ravel(array_of(tensor)).view(np.uint8).data)
