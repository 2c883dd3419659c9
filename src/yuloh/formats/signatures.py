"""The arguments and results of Paddle's `pd_op` ops, with the names that legacy programs give them."""

from __future__ import annotations

import ast
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from yuloh.core.dtypes import BY_LABEL

REQUIRED: Any = object()

# Results that are lists, although the table does not mark them.
_LIST_RESULTS = {"split", "split_with_num", "unbind", "meshgrid", "broadcast_tensors"}


class Argument(NamedTuple):
    """An operand, attribute or result. `type` is empty for a tensor, and otherwise as `i64`, `f32`, `str` or `dtype`.

    An operand with a type is a number or a list in Python, and a small tensor in a program.
    """

    name: str
    type: str
    many: bool
    default: Any  # `REQUIRED`, or None for a tensor that may be left out
    legacy: str  # its slot or attribute in the legacy op
    legacy_overrides: tuple[str, ...]  # input slots that, if filled, replace the legacy attribute


class Signature(NamedTuple):
    name: str
    operands: tuple[Argument, ...]
    attributes: tuple[Argument, ...]
    results: tuple[Argument, ...]
    legacy_op: str


def _default(text: str, kind: str) -> Any:
    if kind in ("dtype", "place"):
        return BY_LABEL.get(text)
    if kind == "bool":
        return text == "true"
    numerator, _, denominator = text.partition("/")
    value = ast.literal_eval(numerator) / int(denominator) if denominator else ast.literal_eval(text)
    return tuple(value) if isinstance(value, list) else value


def _arguments(column: str, renamed: dict[str, str], many: bool = False) -> tuple[Argument, ...]:
    arguments = []
    for word in column.split():
        declaration, _, text = word.partition("=")
        name, _, kind = declaration.rstrip("[]?").partition(":")
        default = _default(text, kind) if text else None if "?" in declaration else REQUIRED
        legacy, *overrides = renamed.get(name, name).split("|")
        arguments.append(Argument(name, kind, many or "[]" in declaration, default, legacy, tuple(overrides)))
    return tuple(arguments)


@cache
def _rows() -> dict[str, list[str]]:
    text = resources.files(__package__).joinpath("op-signatures.tsv").read_text(encoding="utf-8")
    return {line.split("\t")[0]: line.split("\t") for line in text.splitlines()[1:]}


@cache
def _legacy_ops() -> dict[str, str]:
    return {row[4]: name for name, row in reversed(_rows().items()) if row[4]}


@cache
def signature(name: str) -> Signature | None:
    """The op of this `pd_op` name. An in-place twin, such as `add_`, has that of its pure form."""
    row = _rows().get(name) or _rows().get(name.removesuffix("_"))
    if row is None:
        return None
    name, operands, attributes, results, legacy_op, names = row
    renamed = dict(pair.split("=") for pair in names.split())
    listed = _arguments(results, renamed, name in _LIST_RESULTS)
    return Signature(name, _arguments(operands, renamed), _arguments(attributes, renamed), listed, legacy_op)


def legacy_signature(op_type: str) -> Signature | None:
    """The op that legacy programs call `op_type`, such as `matmul_v2`."""
    name = _legacy_ops().get(op_type)
    return signature(name) if name else None
