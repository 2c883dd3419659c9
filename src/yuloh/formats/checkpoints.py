"""The layout of `.pdparams` and `.pdopt` pickles: how tensors and their names sit among other objects."""

from __future__ import annotations

import copy
import pickle
import pkgutil
from collections import deque
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from yuloh.core.dtypes import DType
from yuloh.core.tensor import Tensor, array_of
from yuloh.formats.files import Reader
from yuloh.formats.pickles import NAMESPACES, StaticTensor, read_pickle

NAMES = "StructuredToParameterName@@"
_PIECES = "UnpackBigParamInfor@@"
_LARGEST_PIECE = (1 << 30) - 1  # bytes, under protocols 2 and 3

Convert = Callable[[np.ndarray, str | None], Any]


def convert_all(value: Any, chosen: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Any:
    """`value` with what is chosen converted, to any depth. What it holds twice, the result holds twice."""
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if id(item) in done:
            return done[id(item)]
        if chosen(item):
            done[id(item)] = convert(item)
        elif isinstance(item, (dict, list, deque)):
            done[id(item)] = filled = copy.copy(item)
            for key in item if isinstance(item, dict) else range(len(item)):
                filled[key] = visit(item[key])
        elif type(item) in NAMESPACES:
            done[id(item)] = filled = type(item)()
            vars(filled).update({name: visit(member) for name, member in vars(item).items()})
        elif type(item) in (tuple, set):
            done[id(item)] = type(item)(map(visit, item))
        return done.get(id(item), item)

    return visit(value)


def holds(value: Any, chosen: Callable[[Any], bool]) -> bool:
    found: list[Any] = []
    convert_all(value, chosen, found.append)
    return bool(found)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


def is_named_array(value: Any) -> bool:
    return type(value) is tuple and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], np.ndarray)


def is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def stored_array(tensor: Tensor) -> np.ndarray:
    """The tensor's data as files hold it, with no copy if it is row-major."""
    return np.asarray(array_of(tensor), order="C").view(tensor.dtype.exchanged)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, DType):  # in a form that Paddle can load too
            return pkgutil.resolve_name, (f"paddle:{value.label}",)
        return (tuple, ((value.name, stored_array(value)),)) if isinstance(value, Tensor) else NotImplemented


def write_checkpoint(stream: IO[bytes], value: Any, protocol: int) -> None:
    if isinstance(value, dict) and all(
        isinstance(item, Tensor) or (isinstance(item, dict) and not holds(item, _is_tensor)) for item in value.values()
    ):
        tensors = {key: item for key, item in value.items() if isinstance(item, Tensor)}
        value = {**value, **{key: stored_array(tensor) for key, tensor in tensors.items()}}
        value[NAMES] = {key: tensor.name for key, tensor in tensors.items()}
        if protocol < 4:
            _cut_large_arrays(value)
    _Pickler(stream, protocol).dump(value)


def _cut_large_arrays(state: dict[Any, Any]) -> None:
    for key, array in list(state.items()):
        if isinstance(array, np.ndarray) and array.nbytes > _LARGEST_PIECE:
            pieces = np.array_split(state.pop(key).ravel(), array.nbytes // _LARGEST_PIECE + 1)
            named = {f"{key}@@.{index}": piece for index, piece in enumerate(pieces)}
            state.setdefault(_PIECES, {})[key] = {"OriginShape": array.shape, "slices": list(named)}
            state.update(named)


def read_checkpoint(reader: Reader, convert: Convert, *, keep_names: bool = False, trusted: bool = False) -> Any:
    """The saved object, with `convert(array, name)` for each tensor."""
    value = read_pickle(reader, trusted)
    if isinstance(value, dict):
        for key, plan in value.pop(_PIECES, {}).items():
            value[key] = np.concatenate([value.pop(piece) for piece in plan["slices"]]).reshape(plan["OriginShape"])
        if NAMES in value:
            names = value[NAMES] if keep_names else value.pop(NAMES)
            value.update({key: convert(item, names.get(key)) for key, item in value.items() if is_numeric_array(item)})
            return value

    def is_marked(item: Any) -> bool:
        return is_named_array(item) or isinstance(item, StaticTensor)

    if holds(value, is_named_array):
        return convert_all(value, is_marked, lambda item: convert(item[-1], item[0] if len(item) == 2 else None))
    return convert_all(
        value,
        lambda item: is_marked(item) or is_numeric_array(item),
        lambda item: convert(item.array if is_marked(item) else item, None),
    )
