"""A program as a file holds it, whichever the format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from yuloh.core.dtypes import DType
from yuloh.core.tensor import Tensor
from yuloh.formats.files import FormatError
from yuloh.graph.control_flow import Undefined

LENGTHS = "@LOD"  # the input `words@LOD0` holds the lengths of the outermost sequences of `words`


class Declared(NamedTuple):
    """An input or a weight. An unknown size is -1."""

    name: str
    shape: tuple[int, ...]
    dtype: DType
    is_parameter: bool = False
    trainable: bool = False


class StoredProgram:
    """It is read by running it under a recorder, so that its ops are checked and recorded like any others."""

    label: str
    inputs: list[Declared]
    outputs: list[str]
    weights: dict[str, Declared]
    op_counts: Counter[str]  # by the names that the file uses

    def run(self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor], training: bool) -> list[Tensor]:
        raise NotImplementedError

    def refuse(self, lacking: Iterable[str]) -> None:
        if names := sorted(set(lacking)):
            error = UnsupportedOpsError(f"{self.label} uses ops that yuloh lacks: {', '.join(names)}")
            error.names = names
            raise error


class UnsupportedOpsError(FormatError, NotImplementedError):
    names: list[str]


def defined(value: Any, name: object) -> Any:
    if isinstance(value, Undefined):
        raise ValueError(f"it reads {name}, which has no value there{value.reason and f': {value.reason}'}")
    return value
