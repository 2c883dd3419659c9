"""Nested lists, tuples and dicts. The values of a dict come in the order of its sorted keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from yuloh.core.tensor import Tensor


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, (dict, Sequence)) and not isinstance(seq, (str, bytes))


def to_sequence(nest: Any) -> Any:
    return nest if is_sequence(nest) else [nest]


def _children(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def flatten(nest: Any) -> list[Any]:
    """The leaves.

    >>> paddle.utils.flatten({"b": [2, 3], "a": 1})
    [1, 2, 3]
    """
    return [leaf for child in _children(nest) for leaf in flatten(child)] if is_sequence(nest) else [nest]


def _rebuilt(nest: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(nest):
        return next(leaves)
    children = [_rebuilt(child, leaves) for child in _children(nest)]
    if isinstance(nest, dict):
        by_key = dict(zip(sorted(nest), children))
        return type(nest)((key, by_key[key]) for key in nest)
    return type(nest)(*children) if hasattr(nest, "_fields") else type(nest)(children)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """`structure`, with these leaves."""
    if len(flatten(structure)) != len(flat_sequence):
        raise ValueError(
            f"pack_sequence_as: the structure has {len(flatten(structure))} leaves, not {len(flat_sequence)}"
        )
    return _rebuilt(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """The first structure, with each leaf replaced by `func` of the leaves in that place."""
    return pack_sequence_as(structure[0], [func(*leaves) for leaves in zip(*map(flatten, structure))])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    if is_sequence(nest1) != is_sequence(nest2) or len(flatten(nest1)) != len(flatten(nest2)):
        raise ValueError(f"the structures differ: {nest1} and {nest2}")
    if is_sequence(nest1):
        if check_types and type(nest1) is not type(nest2):
            raise TypeError(f"the structures differ: a {type(nest1).__name__} and a {type(nest2).__name__}")
        if len(nest1) != len(nest2) or (check_types and isinstance(nest1, dict) and nest1.keys() != nest2.keys()):
            raise ValueError(f"the structures differ: {nest1} and {nest2}")
        for pair in zip(_children(nest1), _children(nest2)):
            assert_same_structure(*pair, check_types)


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """`n` values, from one or from a sequence of that many."""
    values = list(value) if isinstance(value, (Sequence, np.ndarray)) else [value] * n
    if len(values) != n or not all(isinstance(item, (dtype, np.number, Tensor)) for item in values):
        raise ValueError(f"{name} must be one {dtype.__name__} or {n} of them, not {value!r}")
    return values
