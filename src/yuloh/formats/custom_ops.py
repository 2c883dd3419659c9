"""Calling a user's op as a program spells it. A program only names the op: it never causes a library to load."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from yuloh.ops import custom


def find(name: str) -> custom.Definition | None:
    """PIR adds an underscore to the name of an op that works in place."""
    return custom.LOADED.get(name) or custom.LOADED.get(name.removesuffix("_"))


def require(name: str) -> custom.Definition:
    if (op := find(name)) is None:
        raise NotImplementedError(f"yuloh lacks the op {name}; if it is written in C++, import its module first")
    return op


def read(name: str, operands: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
    """The results of an op of PIR's dialect `custom_op`."""
    op = require(name)
    return list(map(custom.Slot.packed, op.outputs, custom.call(op, operands, attrs)))


def call_by_slots(name: str, inputs: dict[str, list[Any]], attrs: dict[str, Any]) -> dict[str, list[Any]]:
    """The outputs of an op of a `.pdmodel` program."""
    op = require(name)
    outputs = custom.call(op, [inputs.get(slot.declared) for slot in op.inputs], attrs)
    return {slot.declared: group for slot, group in zip(op.outputs, outputs)}
