"""Reading `.pdmodel` and `__model__` programs, whose variables are named and may be assigned many times."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from yuloh.core.dtypes import int64
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops, protobuf
from yuloh.formats.files import blaming
from yuloh.formats.program import LENGTHS, Declared, StoredProgram, defined
from yuloh.graph import control_flow
from yuloh.graph.control_flow import Undefined
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops.movement import flip, reshape

_STRUCTURAL = {"feed", "fetch", "conditional_block", "conditional_block_infer", "while", "recurrent", "select_input"}
_LENGTHS = f"{LENGTHS}0"  # after a variable's name: the lengths of its sequences
_NO_VALUE = 1.7711300426541744e27  # what Paddle's tracer puts in a variable that a path leaves unassigned


class _Op(NamedTuple):
    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attrs: dict[str, Any]
    held: dict[str, list[str]]  # attributes whose values variables hold


def _scalar(message: Any) -> Any:
    value = getattr(message, ("bool", "int64", "double", "complex")[message.type - 1])
    return complex(value.real, value.imaginary) if message.type == 4 else value


def _parse_op(message: Any) -> _Op:
    slots = [{slot.name: list(slot.vars) for slot in side} for side in (message.inputs, message.outputs)]
    op = _Op(message.type, slots[0], slots[1], {}, {})
    for attr in message.attrs:
        field = protobuf.ATTRIBUTE_FIELDS[attr.type]
        value = getattr(attr, field)
        if field in ("var", "vars"):
            op.held[attr.name] = [value] if field == "var" else list(value)
        elif field in ("scalar", "scalars"):
            op.attrs[attr.name] = _scalar(value) if field == "scalar" else tuple(map(_scalar, value))
        elif attr.name != "op_callstack":
            op.attrs[attr.name] = tuple(value) if field.endswith("s") else value
    return op


def _declared(var: Any) -> Declared:
    desc = var.type.tensor.desc
    is_parameter = var.is_parameter if var.HasField("is_parameter") else var.persistable
    shape = tuple(max(size, -1) for size in desc.dims)
    return Declared(var.name, shape, protobuf.DTYPES[desc.dtype], is_parameter, is_parameter and not var.stop_gradient)


class LegacyProgram(StoredProgram):
    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        blocks = protobuf.message("Program").FromString(data).blocks
        if not blocks or not blocks[0].ops:
            raise ValueError("it holds no ops")
        self.vars = [{var.name: var for var in block.vars} for block in blocks]
        if not all(isinstance(name, str) for table in self.vars for name in table):
            raise ValueError("the name of a variable in it is not text")
        self.blocks = [[_parse_op(op) for op in block.ops] for block in blocks]
        nested = [
            (i, op.attrs["sub_block"]) for i, ops in enumerate(self.blocks) for op in ops if "sub_block" in op.attrs
        ]
        uses = Counter(inner for _, inner in nested)
        for index, inner in nested:
            if not index < inner < len(blocks) or uses[inner] > 1:
                raise ValueError(
                    f"block {index} refers to a block that is missing, is used twice, or does not follow it"
                )
        feeds, fetches = (
            sorted((op for op in self.blocks[0] if op.type == kind), key=lambda op: op.attrs["col"])
            for kind in ("feed", "fetch")
        )
        if not fetches:
            raise ValueError("it has no outputs, so it is truncated or was not saved for inference")
        self.inputs = [_declared(self.vars[0][op.outputs["Out"][0]]) for op in feeds]
        self.outputs = [op.inputs["X"][0] for op in fetches]
        every = [var for table in self.vars for var in table.values() if var.type.kind == protobuf.DENSE_KIND]
        self.weights = {var.name: _declared(var) for var in every if var.persistable}
        self.vectors = {var.name for var in every if list(var.type.tensor.desc.dims) == [1]}
        self.op_counts = Counter(op.type for ops in self.blocks for op in ops)
        types = {op.type for ops in self.blocks for op in ops} - _STRUCTURAL
        if not types.isdisjoint(legacy_ops.ON_SEQUENCES):
            levels = {x.name: self.vars[0][x.name].type.tensor.lod_level for x in self.inputs}
            self.refuse(["sequences within sequences"] if max(levels.values(), default=0) > 1 else [])
            self.inputs += [Declared(name + _LENGTHS, (-1,), int64) for name, level in levels.items() if level]
        self.refuse(op_type for op_type in types if not legacy_ops.supports(op_type))

    def run(self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor], training: bool) -> list[Tensor]:
        values: dict[str, Any] = {**weights, **{x.name: given for x, given in zip(self.inputs, inputs, strict=True)}}
        self._run_block(0, values, training)
        with blaming(self.label, "cannot give its outputs"):
            return [defined(values[name], name) for name in self.outputs]

    def _run_block(self, index: int, values: dict[str, Any], training: bool) -> None:
        values.update(
            {name: TensorArray() for name, var in self.vars[index].items() if var.type.kind == protobuf.ARRAY_KIND}
        )
        for position, op in enumerate(self.blocks[index]):
            with blaming(self.label, f"cannot run op {position} of block {index}, {op.type}"):
                if op.type == "while":
                    self._loop(op, values, training)
                elif op.type == "recurrent":
                    self._steps(op, values, training)
                elif op.type.startswith("conditional_block"):
                    self._branch(op, values, training)
                elif op.type == "select_input":
                    options = [values.get(name, Undefined()) for name in op.inputs["X"]]
                    values[op.outputs["Out"][0]] = _select(values[op.inputs["Mask"][0]], options)
                elif op.type not in _STRUCTURAL:
                    self._call(op, values, training)

    def _call(self, op: _Op, values: dict[str, Any], training: bool) -> None:
        if op.type == "assign" and isinstance(source := values.get(op.inputs["X"][0], Undefined()), Undefined):
            values[op.outputs["Out"][0]] = source
            return
        if op.type == "assign_value" and (_NO_VALUE,) in (op.attrs.get("fp32_values"), op.attrs.get("values")):
            values[op.outputs["Out"][0]] = Undefined()
            return
        slots = op.inputs | op.outputs if op.type == "write_to_array" else op.inputs
        inputs = {slot: [defined(values[name], name) for name in names] for slot, names in slots.items()}
        attrs = op.attrs | {key: [values[name] for name in names] for key, names in op.held.items()}
        lengths = {
            slot + LENGTHS: [values.get(name + _LENGTHS) for name in names]
            for slot, names in slots.items()
            if names and values.get(names[0] + _LENGTHS) is not None
        }
        outputs = legacy_ops.call(op.type, inputs | lengths, attrs | {"is_test": not training})
        for slot, results in outputs.items():
            # Unless its rule says otherwise, an op's results have the sequences of its first operand that has any.
            each = outputs.get(slot + LENGTHS) or next(iter(lengths.values()), [None])[:1]
            names = op.outputs.get(slot) or op.outputs.get(slot.lower(), [])
            for name, result, own in zip(names, results, itertools.cycle(each)):
                # Before 2.5 there were no 0-d tensors, and what is one now had the shape [1].
                old_scalar = name in self.vectors and isinstance(result, Tensor) and not result.ndim
                values[name] = reshape(result, shape=(1,)) if old_scalar else result
                values[name + _LENGTHS] = own

    def _assigned(self, index: int) -> Iterator[str]:
        """The outer variables that a block assigns."""
        for op in self.blocks[index]:
            inner = self._assigned(op.attrs["sub_block"]) if "sub_block" in op.attrs else None
            # Under another slot, a weight is a statistic that passes through.
            slots = op.outputs.items()
            names = inner or (
                name for slot, each in slots for name in each if slot == "Out" or name not in self.weights
            )
            yield from (name for name in names if name not in self.vars[index])

    def _after(self, op: _Op, values: dict[str, Any], state: dict[str, Any], training: bool) -> dict[str, Any]:
        inner = values | state
        self._run_block(op.attrs["sub_block"], inner, training)
        return {name: inner[name] for name in state}

    def _state(self, op: _Op, values: dict[str, Any]) -> dict[str, Any]:
        return {name: values.get(name, Undefined()) for name in self._assigned(op.attrs["sub_block"])}

    def _branch(self, op: _Op, values: dict[str, Any], training: bool) -> None:
        condition, state = values[op.inputs["Cond"][0]], self._state(op, values)
        if not op.attrs.get("is_scalar_condition", True):  # `IfElse` has chosen its rows, of which there may be none
            values |= self._after(op, values, state, training)
            return
        values |= control_flow.cond(
            condition, lambda: self._after(op, values, state, training), lambda: state, loose=True
        )

    def _loop(self, op: _Op, values: dict[str, Any], training: bool) -> None:
        (condition,) = op.inputs["Condition"]

        def step(state: dict[str, Any]) -> tuple[Tensor, dict[str, Any]]:
            after = self._after(op, values, state, training)
            return after[condition], after

        values |= control_flow.loop(values[condition], step, self._state(op, values), loose=True)

    def _steps(self, op: _Op, values: dict[str, Any], training: bool) -> None:
        """`StaticRNN`: in its block, the name of an input stands for one step of it."""
        stepped, outputs = op.inputs["inputs"], op.outputs["outputs"]
        count, is_reversed = values[stepped[0]].dims[0], op.attrs.get("reverse")

        def step(carried: Any) -> tuple[Tensor, Any]:
            done, memories, history = carried
            at = count - 1 - done if is_reversed else done
            inner = values | {name: values[name][at] for name in stepped} | dict(zip(op.attrs["ex_states"], memories))
            self._run_block(op.attrs["sub_block"], inner, training)
            history = list(map(copy.copy, history))
            for array, name in zip(history, outputs):
                array.append(inner[name])
            return done + 1 < count, (done + 1, [inner[name] for name in op.attrs["states"]], history)

        first = [values[name] for name in op.inputs["initial_states"]]
        going, carried = step((as_tensor(0), first, [TensorArray() for _ in outputs]))
        for name, array in zip(outputs, control_flow.loop(going, step, carried)[2]):
            steps = reshape(array.data, shape=(count, *array[0].dims))
            values[name] = flip(steps, axis=(0,)) if is_reversed else steps


def _select(mask: Tensor, options: Sequence[Any], first: int = 0) -> Any:
    if len(options) == 1:
        return options[0]
    return control_flow.cond(
        mask == first, lambda: options[0], lambda: _select(mask, options[1:], first + 1), loose=True
    )
