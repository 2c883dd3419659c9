"""Reading PIR's `.json` programs."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from yuloh.core.tensor import Tensor
from yuloh.formats import custom_ops, dialect
from yuloh.formats.files import blaming
from yuloh.formats.pir_types import VERSION, read_attribute, read_type
from yuloh.formats.program import Declared, StoredProgram, defined
from yuloh.formats.signatures import signature
from yuloh.formats.wholes import WHOLES
from yuloh.graph import control_flow
from yuloh.graph.control_ops import require, without_gradient
from yuloh.graph.regions import held_by, put_in

_STRUCTURAL = {
    *("p", "1.data", "1.feed", "1.fetch", "1.if", "1.while", "2.yield", "1.pylayer", "1.assert"),
    *("0.combine", "0.split", "0.slice", "0.shadow_output", "0.whole", "1.slice_array", "1.slice_array_dense"),
}
_DIALECTS = {"builtin": "0", "pd_op": "1", "cf": "2", "custom_op": "3"}


class _Block(NamedTuple):
    arguments: list[int]
    ops: list[_Op]


class _Op(NamedTuple):
    name: str
    operands: list[int]
    results: list[int]
    attrs: dict[str, Any]
    blocks: list[_Block]


class PirProgram(StoredProgram):
    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        document = json.loads(data)
        if not isinstance(document, dict) or document.get("base_code", {}).get("magic") != "pir":
            raise ValueError("it is JSON, but not a Paddle program")
        if (version := document["base_code"].get("version")) not in range(VERSION + 1):
            raise ValueError(
                f"its format has version {version!r}, and those up to {VERSION} are known; export it with Paddle 3.3"
            )
        self.weights, self.inputs = {}, []
        self._named: dict[int, str] = {}  # the values that are inputs or weights
        self.block = self._parse_block(document["program"]["regions"][0])
        fetches = [op for op in self.block.ops if op.name == "1.fetch"]
        self._fetches = sorted(fetches, key=lambda op: op.attrs["col"]) or [
            op for op in self.block.ops if op.name == "0.shadow_output"
        ]
        if not self._fetches:
            raise ValueError("it has no outputs, so it was not saved for inference")
        self.outputs = [op.attrs.get("name") or op.attrs["output_name"] for op in self._fetches]
        self.op_counts = Counter(op.name[2:] for op in _walk(self.block) if op.name.startswith("1."))
        names = {op.name for op in _walk(self.block)} - _STRUCTURAL
        lacking = [name for name in names if not _is_known(name)]
        self.refuse(f"custom_op{name[1:]}" if name[:2] == "3." else name.removeprefix("1.") for name in lacking)

    def _parse_block(self, region: dict[str, Any]) -> _Block:
        (block,) = region["blocks"] or [{"args": [], "ops": []}]
        return _Block([argument["#"] for argument in block["args"]], [self._parse_op(op) for op in block["ops"]])

    def _parse_op(self, op: dict[str, Any]) -> _Op:
        if op["#"] == "p":
            _, is_parameter, _, name = op["A"]
            persistable, stop_gradient, trainable = op.get("OA") or (1, 0, 1)
            if persistable:
                learns = bool(is_parameter and trainable and not stop_gradient)
                self.weights[name] = Declared(name, *read_type(op["O"]["TT"]), bool(is_parameter), learns)
            self._named[op["O"]["%"]] = name
            return _Op("p", [], [], {}, [])
        prefix, _, rest = op["#"].partition(".")
        parsed = _Op(
            f"{_DIALECTS.get(prefix, prefix)}.{rest}",
            [operand["%"] for operand in op["I"]],
            [result["%"] for result in op["O"]],
            {attr["N"]: read_attribute(attr["AT"]) for attr in op["A"]},
            [self._parse_block(region) for region in op.get("regions", ())],
        )
        if "pylayer" in op:
            inputs = [*parsed.operands, *[operand["%"] for operand in op["pylayer"]["I"]]]
            return _Op("1.pylayer", inputs, parsed.results, {"name": str(op["pylayer"]["name"])}, [])
        if "whole" in op and op["whole"]["name"] in WHOLES:
            whole = op["whole"]
            attrs = {"name": whole["name"], "settings": dict(whole["settings"])}
            return _Op("0.whole", [operand["%"] for operand in whole["I"]], parsed.results, attrs, [])
        if parsed.name in ("1.data", "1.feed"):
            declared = Declared(parsed.attrs["name"], *read_type(op["O"][0]["TT"]))
            if any(attr["N"] == "persistable" and any(read_attribute(attr["AT"])) for attr in op.get("OA", ())):
                self.weights[declared.name] = declared
            else:
                self.inputs.append(declared)
            self._named[parsed.results[0]] = declared.name
        return parsed

    def run(self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor], training: bool) -> list[Tensor]:
        given = {**weights, **{x.name: held_by(value) for x, value in zip(self.inputs, inputs, strict=True)}}
        values: dict[int, Any] = {0: None} | {key: given.get(name) for key, name in self._named.items()}
        self._run_block(self.block, [], values, training)
        with blaming(self.label, "cannot give its outputs"):
            return [defined(values[op.operands[0]], "an output") for op in self._fetches]

    def _run_block(self, block: _Block, arguments: Sequence[Any], values: dict[int, Any], training: bool) -> list[Any]:
        """What the block yields."""
        values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            with blaming(self.label, f"cannot run its op {op.name.partition('.')[2]}"):
                operands = [values[key] for key in op.operands]
                if op.name == "2.yield":
                    return operands
                values.update(zip(op.results, self._run_op(op, operands, values, training)))
        return []

    def _run_op(self, op: _Op, operands: list[Any], values: dict[int, Any], training: bool) -> Sequence[Any]:
        def run(index: int, arguments: Sequence[Any] = ()) -> list[Any]:
            return self._run_block(op.blocks[index], arguments, values, training)

        def step(state: list[Any]) -> tuple[Tensor, list[Any]]:
            condition, *after = run(0, state)
            return condition, after

        match op.name:
            case "1.if":
                return control_flow.cond(operands[0], lambda: run(0), lambda: run(1), loose=True)  # type: ignore[no-any-return]
            case "1.while":
                return control_flow.loop(operands[0], step, operands[1:], loose=True)  # type: ignore[no-any-return]
            case "1.pylayer":
                outputs, inputs = (run(0), operands) if op.blocks else (operands[:1], operands[1:])
                inputs, layer = [x for x in inputs if isinstance(x, Tensor)], op.attrs.get("name", "of this model")
                return [without_gradient(x, *inputs, layer=layer) if isinstance(x, Tensor) else x for x in outputs]
            case "0.whole":
                return [WHOLES[op.attrs["name"]](*operands, training=training, **op.attrs["settings"])]
            case "1.assert":
                require(operands[0], f"an assertion of {self.label} fails")
                return []
            case "0.combine":
                return [operands]
            case "0.split":
                return operands[0]  # type: ignore[no-any-return]
            case "0.slice":
                return [operands[0][op.attrs["index"]]]
            case "1.slice_array_dense":
                return [operands[0][dialect.sizes(operands[1])[0]]]
            case "1.slice_array":
                start, end = (dialect.sizes(x)[0] for x in operands[1:] or (op.attrs["starts"], op.attrs["ends"]))
                return [operands[0][start:end]]
            case name if name in _STRUCTURAL:
                return []
            case name if name.startswith("3."):
                return custom_ops.read(name[2:], [defined(x, "an input") for x in operands], op.attrs)
        declared = signature(op.name[2:])
        assert declared is not None
        arguments = {each.name: defined(x, each.name) for each, x in zip(declared.operands, operands)}
        results = dialect.call(declared.name, op.attrs | arguments | {"is_test": not training})
        if op.name.endswith("_") and "batch_norm" not in op.name:
            put_in(operands[op.name == "1.assign_out_"], results[0])
            results[0] = operands[op.name == "1.assign_out_"]
        return results


def _is_known(name: str) -> bool:
    prefix, _, rest = name.partition(".")
    return dialect.supports(rest) if prefix == "1" else prefix == "3" and custom_ops.find(rest) is not None


def _walk(block: _Block) -> Iterator[_Op]:
    for op in block.ops:
        yield op
        for inner in op.blocks:
            yield from _walk(inner)
