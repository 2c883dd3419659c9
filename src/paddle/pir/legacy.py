"""An operation as programs before PIR showed it: by its legacy type, slots and attributes."""

from __future__ import annotations

from typing import Any

from yuloh.core.tensor import storage_of
from yuloh.graph.ir import Node

# These had a further output, which only told the shape of their input. The input stands for it.
_KEEP_A_SHAPE = ("reshape2", "squeeze2", "unsqueeze2", "transpose2", "flatten_contiguous_range")


class LegacyOperation:
    """The part of `Operation` that tools written for Paddle 2 read."""

    _subject: Any
    _program: Any
    _graph: Any
    name: Any
    attrs: Any
    operands_source: Any
    results: Any

    def _signature(self) -> Any:
        from yuloh.formats.signatures import signature  # reads its table on first use

        name = self.name().partition(".")[2]
        if name == "conv2d" and self._is_depthwise():
            name = "depthwise_conv2d"
        return signature("matmul" if name == "linear" else name)

    def _is_depthwise(self) -> bool:
        return self._subject.attrs["groups"] > 1 and self._subject.inputs[1].spec.shape[1] == 1

    @property
    def type(self) -> str:
        return getattr(self._signature(), "legacy_op", None) or self.name().partition(".")[2]

    @property
    def idx(self) -> int:
        """Its place among the operations that compute, or a negative number for one that brings a value in."""
        graph = self._graph or self._program._builder.graph
        if isinstance(self._subject, Node):
            return graph.nodes.index(self._subject)
        return -1 - [*graph.captured, *graph.inputs].index(self._subject)

    def all_attrs(self) -> dict[str, Any]:
        declared = self._signature()
        renamed = {x.name: x.legacy for x in (*declared.operands, *declared.attributes)} if declared else {}
        implied = {"axis": -1} if self.type.startswith("elementwise_") else {"num": 0} if self.type == "split" else {}
        return implied | {renamed.get(name, name): value for name, value in self.attrs().items()}

    def _slots(self, kind: str, values: list[Any]) -> dict[str, list[str]]:
        """The names of the values in each slot, which is found by its legacy name and by today's."""
        slots = {}
        declared = getattr(self._signature(), kind, ()) if isinstance(self._subject, Node) else ()
        for position, argument in enumerate(each for each in declared if not each.type):
            held = values[position : None if argument.many else position + 1]
            slots[argument.name] = slots[argument.legacy] = [x.name for x in held if x is not None]
        return slots

    def _slot(self, slots: dict[str, list[str]], slot: str) -> list[str]:
        if slot not in slots:
            raise ValueError(f"{self.type} has no input or output {slot!r}")
        return slots[slot]

    def input(self, slot: str) -> list[str]:
        return self._slot(self._slots("operands", self.operands_source()), slot)

    def output(self, slot: str) -> list[str]:
        if slot == "XShape" and self.type in _KEEP_A_SHAPE:
            return self.input("X")
        return self._slot(self._slots("results", self.results()), slot)

    @property
    def input_names(self) -> list[str]:
        return [x.legacy for x in getattr(self._signature(), "operands", ()) if self._computes and not x.type]

    @property
    def output_names(self) -> list[str]:
        names = [x.legacy for x in getattr(self._signature(), "results", ()) if self._computes]
        return [*names, "XShape"] if self.type in _KEEP_A_SHAPE else names

    @property
    def _computes(self) -> bool:
        """No legacy op brought in an input, a parameter or a random key."""
        return isinstance(self._subject, Node) and self._subject.op.name != "random_key"

    @property
    def input_arg_names(self) -> list[str]:
        return [x.name for x in self.operands_source() if x is not None and not _is_key(x)]

    @property
    def output_arg_names(self) -> list[str]:
        return [x.name for x in self.results() if self._computes]


def _is_key(value: Any) -> bool:
    node = getattr(storage_of(value), "node", None)
    return node is not None and node.op.name == "random_key"
