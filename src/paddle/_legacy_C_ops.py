"""Ops by their legacy names. Each takes its tensors, any for its results, and each attribute's name and value."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from paddle.base.layer_helper import put_result
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.signatures import legacy_signature


def __getattr__(name: str) -> Callable[..., Any]:
    declared = legacy_signature(name)
    if declared is None or not legacy_ops.supports(name):
        raise AttributeError(f"module {__name__!r} has no op {name!r}")
    slots = [operand for operand in declared.operands if not operand.type]

    def call(*arguments: Any) -> Any:
        tensors, rest = arguments[: len(slots)], arguments[len(slots) :]
        targets = list(itertools.takewhile(lambda x: isinstance(x, Tensor), rest))
        pairs = rest[len(targets) :]
        if len(pairs) % 2 or not all(isinstance(key, str) for key in pairs[::2]):
            raise TypeError(f"{name} takes {[x.legacy for x in slots]}, and then pairs of a name and a value")
        inputs = {slot.legacy: list(x) if slot.many else [x] for slot, x in zip(slots, tensors) if x is not None}
        outputs = legacy_ops.call(name, inputs, dict(zip(pairs[::2], pairs[1::2])))
        results: list[Any] = [
            outputs[x.legacy] if x.many else outputs[x.legacy][0] for x in declared.results if x.legacy in outputs
        ]
        for target, result in zip(targets, results):
            put_result(target, result)
        return results[0] if len(results) == 1 else tuple(results)

    return call
