"""An op test's legacy `inputs` and `attrs`, as a function of tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle.jit.stored_ops  # noqa: F401
from paddle.base.core import VarDesc
from yuloh.core.dtypes import int64
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.program import LENGTHS
from yuloh.formats.signatures import Argument, legacy_signature, signature
from yuloh.ops.creation import constant

_MISSING: Any = object()
_NOT_POSITIONAL = ("name", "dtype", "out", "output")


def entries(slot: str, value: Any) -> list[tuple[str, Any]]:
    """The named arrays of a slot, which holds an array, an array with its LoD, or a list of (name, array)."""
    named = isinstance(value, list) and all(isinstance(x, tuple) and isinstance(x[0], str) for x in value)
    pairs = [pair[:2] for pair in value] if named else [(slot, value)]
    return [(name, x[0] if isinstance(x, tuple) else x) for name, x in pairs if x is not None]


def _key(name: str) -> str:
    return name.lower().replace("_", "")


class LegacyCall:
    """Calls `python_api`, or with none the legacy op, on one tensor for each of `arrays`."""

    def __init__(self, case: Any, api: Callable[..., Any] | None) -> None:
        self.op_type, self.api = case.op_type, api
        self.attrs = dict(getattr(case, "attrs", None) or {})
        self.inputs = getattr(case, "inputs", None) or {}
        self.slots = {slot: entries(slot, value) for slot, value in self.inputs.items()}
        self.arrays = [np.asarray(array) for pairs in self.slots.values() for _, array in pairs]
        self.lengths = {}  # of each slot's sequences, which only the legacy op can be told
        if self.op_type in legacy_ops.ON_SEQUENCES:
            self.lengths = {slot: x[1][-1] for slot, x in self.inputs.items() if isinstance(x, tuple) and x[1]}
            self.api = None if self.lengths else api
        self.declared = (
            legacy_signature(self.op_type.removesuffix("_v1"))
            or signature(f"{self.op_type}_")
            or signature(self.op_type)
        )
        self.result_names = getattr(case, "python_out_sig", None)
        self.expected = {slot: entries(slot, value) for slot, value in (getattr(case, "outputs", None) or {}).items()}
        self.names: list[tuple[str, int]] = []  # the slot of each result of the latest call, and its place there

    def positions(self, name: str) -> list[int]:
        """Where in `arrays` a slot is, or one array of a slot."""
        labels = [(slot, own) for slot, pairs in self.slots.items() for own, _ in pairs]
        return [position for position, label in enumerate(labels) if name in label]

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        given = iter(tensors)
        slots = {slot: [next(given) for _ in pairs] for slot, pairs in self.slots.items()}
        slots |= {slot + LENGTHS: [constant(lengths, int64)] for slot, lengths in self.lengths.items()}
        results = legacy_ops.call(self.op_type, slots, self.attrs) if self.api is None else self._call_api(slots)
        found = {(slot, i): x for slot, xs in results.items() for i, x in enumerate(xs) if isinstance(x, Tensor)}
        self.names = list(found)
        return list(found.values())

    def _value(self, argument: Argument, slots: dict[str, list[Tensor]]) -> Any:
        overrides = argument.legacy_overrides or (f"{argument.name}Tensor", f"{argument.name}TensorList")
        if (self.op_type, argument.name) == ("split", "sections") and self.attrs.get("num"):
            return self.attrs["num"]  # the one legacy op stands for `split_with_num` too
        for name in (*overrides, argument.legacy, argument.name, *["out_dtype"] * (argument.type == "dtype")):
            for slot, tensors in slots.items():
                if _key(slot) == _key(name) and tensors:
                    listed = len(tensors) > 1 or (argument.many and isinstance(self.inputs[slot], list))
                    return tensors if listed else tensors[0]
            if self.attrs.get(name) is not None:
                value = self.attrs[name]
                return (
                    VarDesc.VarType(value) if argument.type == "dtype" and type(value) is int and value >= 0 else value
                )
        return _MISSING

    def _call_api(self, slots: dict[str, list[Tensor]]) -> dict[str, list[Any]]:
        """An attribute goes to the parameter of its name. The other arguments fill the other parameters in order."""
        assert self.api is not None
        if self.declared is None:
            arguments = [Argument(slot, "", False, None, slot, ()) for slot in slots]
        else:
            arguments = [*self.declared.operands, *self.declared.attributes]
        parameters = [p for p in inspect.signature(self.api).parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        by_name: dict[str, Argument] = {}
        for parameter in parameters:
            for argument in arguments:
                if argument.type and parameter.name in (argument.name, argument.legacy):
                    by_name[parameter.name] = argument
        rest = iter([argument for argument in arguments if argument not in by_name.values()])
        values = [] if parameters else [x for each in rest if (x := self._value(each, slots)) is not _MISSING]
        for parameter in parameters:
            own = Argument(
                parameter.name, "dtype" if parameter.name == "dtype" else "", False, None, parameter.name, ()
            )
            argument = by_name.get(parameter.name) or next(rest, own)
            value = self._value(own if parameter.name in _NOT_POSITIONAL else argument, slots)
            if value is _MISSING and parameter.default is parameter.empty:
                value = self._value(own, slots)
            if value is _MISSING or (parameter.name in _NOT_POSITIONAL and isinstance(value, Tensor)):
                value = None if parameter.default is parameter.empty else parameter.default
            values.append(value)
        returned = self.api(*values)
        if returned is None:  # it wrote in place, so `ParamOut` is `Param`
            inputs = {_key(slot): tensors for slot, tensors in slots.items()}
            found = {slot: inputs[name] for slot in self.expected if (name := _key(slot).removesuffix("out")) in inputs}
            # Or else it serves only eager mode, and in Paddle the legacy op runs in its place.
            return found or legacy_ops.call(self.op_type, slots, self.attrs)
        return self._by_slot(returned)

    def _by_slot(self, returned: Any) -> dict[str, list[Any]]:
        names = self.result_names or ([x.legacy for x in self.declared.results] if self.declared else self.expected)
        names = [next((slot for slot in self.expected if _key(slot) == _key(name)), name) for name in names]
        if not self.expected.keys() & set(names) and len(self.expected) == 1:
            names = list(self.expected)
        elif not self.expected.keys() & set(names) and self.declared:
            spelled = {_key(slot): slot for slot in self.expected}
            names = [spelled.get(_key(result.legacy), result.legacy) for result in self.declared.results]
        parts = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        is_list = len(self.expected.get(names[0], ())) > 1 and not isinstance(parts[0], (list, tuple))
        if len(names) == 1 or is_list:
            parts = [parts[0] if len(parts) == 1 else parts]
        return {name: list(part) if isinstance(part, (list, tuple)) else [part] for name, part in zip(names, parts)}
