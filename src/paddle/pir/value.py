"""What a symbolic tensor can say about its place in a Program. Importing this gives `Value` these members."""

from __future__ import annotations

import itertools
from typing import Any

from paddle.pir.operation import Block, Operation, OpOperand
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, storage_of
from yuloh.graph.ir import Value

_serials = itertools.count()


class _AnyValue(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if cls is not Variable:
            return super().__instancecheck__(instance)
        return isinstance(instance, Tensor if STATE.recorder is None else Value)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, Value) if cls is Variable else super().__subclasscheck__(subclass)

    def __setattr__(cls, name: str, member: Any) -> None:
        """A patch to `Variable` is meant for its instances."""
        type.__setattr__(Value if cls is Variable else cls, name, member)

    def __delattr__(cls, name: str) -> None:
        type.__delattr__(Value if cls is Variable else cls, name)


class Variable(Value, metaclass=_AnyValue):
    """What `isinstance` finds every `Value` to be, and in eager mode every tensor."""


class _Members(Tensor):
    @property
    def _var(self) -> Any:
        return storage_of(self)

    @property
    def name(self) -> str:
        var = self._var
        if "name" in vars(self) or not hasattr(var, "program"):
            return vars(self).setdefault("name", getattr(var, "name", None) or f"value_{next(_serials)}")
        if var.name is None:
            var.name = f"{var.node.op.name}_{next(_serials)}.tmp_{var.node.outputs.index(var)}"
        return var.name

    @name.setter
    def name(self, name: str) -> None:
        vars(self._var if hasattr(self._var, "program") else self)["name"] = name
        if hasattr(self._var, "program"):
            self._var.program._builder.runs.pop("names", None)

    @property
    def persistable(self) -> bool:
        """Whether `append_backward` treats the value as a parameter."""
        return vars(self).get("persistable", False)

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        vars(self)["persistable"], self._var.holder = persistable, self

    @property
    def grad_name(self) -> str:
        return f"{self.name}@GRAD"

    @property
    def lod_level(self) -> int:
        return len(self._program()._builder.lod_of(self))

    @property
    def block(self) -> Block:
        return self._program().global_block()

    def _program(self) -> Any:
        if not hasattr(self._var, "program"):
            raise AttributeError("this value is part of a traced function or of a branch, not of a Program's own block")
        return self._var.program

    def get_defining_op(self) -> Operation:
        return Operation(self._program(), self._var.node or self._var)

    def _uses(self) -> list[OpOperand]:
        uses = (OpOperand(op, position) for op in self.block.ops for position in range(op.num_operands()))
        return [use for use in uses if use.operation._inputs[use.position] is self._var]

    def all_used_ops(self) -> list[Operation]:
        return [use.operation for use in self._uses()]

    def first_use(self) -> OpOperand:
        return self._uses()[0]

    def use_empty(self) -> bool:
        return not self._uses()

    def has_one_use(self) -> bool:
        return len(self._uses()) == 1

    def is_same(self, other: Tensor) -> bool:
        return self._var is storage_of(other)

    def initialized(self) -> bool:
        """Whether this stands for a tensor, as every `Value` does; an operand that is left out is None."""
        return True

    is_dense_tensor_type = initialized

    def replace_all_uses_with(self, other: Tensor) -> None:
        """Make the operations that read this value, and come after `other` is made, read `other`."""
        builder = self._program()._builder
        new, nodes = builder.var(other), builder.graph.nodes
        if new.spec != self.spec:
            raise ValueError(f"a value {self.spec} cannot be replaced by one {new.spec}")
        for position in range(nodes.index(new.node) + 1 if new.node else 0, len(nodes)):
            if self._var in nodes[position].inputs:
                nodes[position].inputs = tuple(new if var is self._var else var for var in nodes[position].inputs)
        builder.runs.clear()


for _name, _member in vars(_Members).items():
    if not _name.startswith("__"):
        setattr(Value, _name, _member)
