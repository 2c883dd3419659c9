"""Applying an `aoa_config` to named tensors, each of which is read only when its result is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddle.distributed.flex_checkpoint.aoa.parser import Statement, bare, expand, parse
from yuloh.core.dtypes import as_dtype


class Source(NamedTuple):
    read: Callable[[], np.ndarray]
    blocks: int  # among how many ranks it is split, which decides the layout of a fused weight


def _weights(statement: Statement) -> list[int]:
    """The relative sizes of the parts of a fused weight."""
    if statement.options["fusion"] == "fused_ffn":
        return [1, 1]
    groups = statement.options["num_key_value_groups"]
    return [statement.options["num_heads"], groups, groups]


def _fusion(statement: Statement, arrays: list[np.ndarray], blocks_in: int, blocks_out: int) -> list[np.ndarray]:
    """A fused weight is runs, each with a share of every part: one run for each key-value head, or for each rank."""
    axis, weights = statement.options.get("axis", 1), _weights(statement)
    if statement.options["fusion"] == "fused_qkv":
        blocks_in = blocks_out = weights[-1]
    if len(arrays) == 1:
        runs = np.split(arrays[0], blocks_in, axis)
        cuts = np.cumsum(weights[:-1]) * runs[0].shape[axis] // sum(weights)
        arrays = [np.concatenate(shares, axis) for shares in zip(*[np.split(run, cuts, axis) for run in runs])]
    if len(statement.right) > 1:
        return arrays
    return [np.concatenate([x for run in zip(*[np.split(x, blocks_out, axis) for x in arrays]) for x in run], axis)]


def _evaluate(statement: Statement, inputs: Sequence[Source], blocks_out: int) -> list[np.ndarray]:
    options = statement.options
    arrays = [x.read().T if name.endswith("^T") else x.read() for name, x in zip(statement.left, inputs)]
    try:
        if "fusion" in options:
            arrays = _fusion(statement, arrays, inputs[0].blocks, blocks_out)
        elif len(arrays) > 1 or len(statement.right) > 1:
            whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays, options["axis"])
            arrays = np.split(whole, len(statement.right), options["axis"])
        if "permute" in options:
            arrays = [x.transpose(options["permute"] or None) for x in arrays]
        if dtype := options.get("dst_dtype") or options.get("dtype"):
            arrays = [x.astype(as_dtype(dtype.removeprefix("paddle.")).numpy, copy=False) for x in arrays]
        return [x.T if name.endswith("^T") else x for name, x in zip(statement.right, arrays, strict=True)]
    except (KeyError, ValueError, IndexError, TypeError) as error:
        cause = f"it needs the option {error}" if isinstance(error, KeyError) else error
        shapes = [list(x.shape) for x in arrays]
        raise ValueError(f"aoa_config: {statement.text!r} does not apply to the shapes {shapes}: {cause}") from None


def convert(
    sources: Mapping[str, Source], config: Mapping[str, Any] | None, targets: Mapping[str, int] | None = None
) -> dict[str, Source | None]:
    """The tensors after the statements. None marks a name that is to be left alone.

    `targets` are the names that will be read, each with its count of blocks. Without them, a tensor that a statement
    turned into another is left out.
    """
    statements = list(map(parse, (config or {}).get("aoa_statements", ())))
    if (config or {}).get("aoa_config_reverse"):
        statements = [statement.inverse() for statement in reversed(statements)]
    values: dict[str, Source | None] = dict(sources)
    spent: set[str] = set()
    renamed_to: dict[str, str] = {}
    # The results of one statement are read one after another, so it is enough to remember the last few.
    # A key that held the inputs would make a cycle, and keep the arrays until the next collection.
    recent: dict[object, list[np.ndarray]] = {}

    def blocks(name: str) -> int:
        for _ in range(len(renamed_to)):
            name = name if name in (targets or ()) else renamed_to.get(name, name)
            if name not in renamed_to:
                break
        return (targets or {}).get(name, 1)

    def result(key: object, statement: Statement, inputs: tuple[Source, ...], position: int) -> np.ndarray:
        count = blocks(bare(statement.right[0])) if "fusion" in statement.options else 1
        arrays = recent[key] = recent.pop(key, []) or _evaluate(statement, inputs, count)
        if len(recent) > 4:
            del recent[next(iter(recent))]
        return arrays[position]

    kept: set[str] = set()
    for general in statements:
        for statement in expand(general, list(values), list(targets or ())):
            left, right = list(map(bare, statement.left)), list(map(bare, statement.right))
            if unknown := [name for name in left if name != "_" and name not in values]:
                raise ValueError(f"aoa_config: {statement.text!r} reads {unknown[0]}, which nothing has given")
            inputs: Any = tuple(values.get(name) for name in left)
            spent.update(left)
            spent.difference_update(right)
            kept.update(name for name in right if name in left and name in sources)
            if len(left) == len(right) == 1 and left != right:
                renamed_to[left[0]] = right[0]
            key = object()
            for position, name in enumerate(left if right == ["_"] else right):
                is_absent = right == ["_"] or None in inputs
                read = functools.partial(result, key, statement, inputs, position)
                values[name] = None if is_absent else Source(read, inputs[0].blocks)
    return {name: x for name, x in values.items() if targets is not None or name not in spent - kept}
