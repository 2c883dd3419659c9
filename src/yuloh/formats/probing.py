"""A program's file, changed to give the results of its ops as outputs. Ops inside a branch or a loop are not seen."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from yuloh.formats.pir_types import write_attribute
from yuloh.formats.protobuf import ATTRIBUTE_FIELDS, DENSE_KIND, message

_INT = ATTRIBUTE_FIELDS.index("int32")


class Probe(NamedTuple):
    position: int  # among the ops of the program's own block
    op: str


def probed(data: bytes, is_json: bool) -> tuple[bytes, list[Probe]]:
    """The program, and for each of its outputs the op that it comes from. Only results that are read are given."""
    return _probed_pir(json.loads(data)) if is_json else _probed_legacy(message("Program").FromString(data))


def _read_values(ops: list[dict[str, Any]]) -> set[int]:
    inner = [block["ops"] for op in ops for region in op.get("regions", ()) for block in region["blocks"]]
    return {operand["%"] for op in ops for operand in op.get("I", ())}.union(*map(_read_values, inner))


def _probed_pir(document: dict[str, Any]) -> tuple[bytes, list[Probe]]:
    (block,) = document["program"]["regions"][0]["blocks"]
    read, ops, probes = _read_values(block["ops"]), list[Any](), list[Probe]()
    unused = 1 + max(read) + len(json.dumps(block))  # more than there can be values

    def add(name: str, value: int, result: dict[str, Any], /, **attrs: Any) -> int:
        listed = [{"N": key, "AT": attr} for key, attr in attrs.items()]
        made = {"%": unused + len(ops), "TT": result["TT"]}
        ops.append({"#": name, "A": listed, "I": [{"%": value}], "O": [made], "OA": []})
        return made["%"]  # type: ignore[no-any-return]

    for position, op in enumerate(block["ops"]):
        name = op["#"].partition(".")[2]
        if name != "fetch":
            ops.append(op)
        for result in () if name in ("", "data", "feed", "fetch", "full", "full_int_array") else op["O"]:
            if result["%"] in read and result["TT"]["#"].endswith("t_dtensor"):
                copy = add("1.assign", result["%"], result)  # since a later op may write in place
                label, column = write_attribute("str", f"probe_{len(probes)}"), write_attribute("i32", len(probes))
                add("1.fetch", copy, result, name=label, col=column)
                probes.append(Probe(position, name))
    block["ops"] = ops
    return json.dumps(document).encode(), probes


def _probed_legacy(program: Any) -> tuple[bytes, list[Probe]]:
    block, ops, probes = program.blocks[0], [], list[Probe]()
    read = {name for each in program.blocks for op in each.ops for slot in op.inputs for name in slot.vars}
    dense = {var.name: var for var in block.vars if var.type.kind == DENSE_KIND and not var.persistable}
    holder = next(op.outputs[0].vars[0] for op in block.ops if op.type == "fetch")

    def new_op(kind: str, source: str, target: str, **more: Any) -> Any:
        slots = {"inputs": [{"name": "X", "vars": [source]}], "outputs": [{"name": "Out", "vars": [target]}]}
        return message("Op")(type=kind, **slots, **more)

    fetches = []
    for position, op in enumerate(block.ops):
        if op.type != "fetch":
            ops.append(op)
        written = [name for slot in op.outputs for name in slot.vars if name in read and name in dense]
        for name in () if op.type in ("feed", "fetch", "conditional_block") else written:
            copy = block.vars.add(name=f"probe_{len(probes)}", type=dense[name].type).name
            ops.append(new_op("assign", name, copy))
            fetches.append(new_op("fetch", copy, holder, attrs=[{"name": "col", "type": _INT, "int32": len(probes)}]))
            probes.append(Probe(position, op.type))
    copies = [message("Op").FromString(op.SerializeToString()) for op in ops + fetches]
    del block.ops[:]
    block.ops.extend(copies)
    return program.SerializeToString(), probes
