"""Mixed precision for a Program that is already built.

The forward products run narrow, on a device that gains by it. Weights and gradients stay in float32, so no loss
needs scaling.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle._lazy import lazy_attributes
from paddle.amp.auto_cast import _NARROW
from paddle.base.arguments import one_of
from paddle.pir.core import Program
from paddle.static.rewriting import op_names
from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import Tensor

__getattr__ = lazy_attributes(__name__)


class AutoMixedPrecisionLists:
    """The ops that run narrow: products and the white list, without the black list."""

    def __init__(
        self,
        custom_white_list: Any = None,
        custom_black_list: Any = None,
        custom_black_varnames: Any = None,
        dtype: str = "float16",
    ) -> None:
        white, black = op_names(custom_white_list), op_names(custom_black_list)
        if white & black:
            raise ValueError(f"AutoMixedPrecisionLists: {sorted(white & black)} are in both lists")
        self.white_list, self.black_varnames = (_NARROW | white) - black, set(custom_black_varnames or ())


CustomOpLists = AutoMixedPrecisionLists


class OptimizerWithMixedPrecision:
    """An optimizer that marks the ops of its loss's Program which are to run narrow."""

    def __init__(self, optimizer: Any, lists: AutoMixedPrecisionLists, dtype: Any) -> None:
        self._optimizer, self._lists, self._dtype = optimizer, lists, as_dtype(dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optimizer, name)

    def _mark(self, program: Program) -> None:
        builder = program._builder
        spared = {builder.var(program.global_block().var(name)) for name in self._lists.black_varnames}
        for node in builder.graph.nodes:
            is_chosen = node.op.name in self._lists.white_list and builder.roles.get(node, "forward") == "forward"
            if is_chosen and spared.isdisjoint((*node.inputs, *node.outputs)):
                program._narrowed[node.outputs[0]] = self._dtype
        builder.runs.clear()

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> Any:
        self._loss = loss
        self._mark(loss.block.program)
        return self._optimizer.backward(loss, *args, **kwargs)

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameter_list: Any = None, no_grad_set: Any = None
    ) -> Any:
        self._loss = loss
        self._mark(loss.block.program)
        return self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set)

    def get_scaled_loss(self) -> Tensor:
        return self._loss

    def get_loss_scaling(self) -> Tensor:
        return paddle.ones([1])

    def amp_init(self, place: Any, scope: Any = None, test_program: Any = None, use_fp16_test: bool = False) -> None:
        """With `use_fp16_test`, `test_program` runs narrow too. The weights need no conversion."""
        if use_fp16_test and test_program is not None:
            self._mark(test_program)


def decorate(
    optimizer: Any,
    amp_lists: AutoMixedPrecisionLists | None = None,
    *scaling: Any,
    level: str = "O1",
    dtype: str = "float16",
    use_bf16: bool = False,
    **hints: Any,
) -> OptimizerWithMixedPrecision:
    """`optimizer`, for a Program that runs narrow. The options on loss scaling and master weights are not needed."""
    if scaling and isinstance(scaling[0], str):  # Paddle's second form, which starts with these two
        level, dtype = (*scaling, dtype)[:2]
    lists = amp_lists or AutoMixedPrecisionLists()
    if one_of("decorate", "level", level.upper(), ("O0", "OD", "O1", "O2")) == "O0":
        lists = AutoMixedPrecisionLists(custom_black_list=_NARROW)
    dtype = one_of("decorate", "dtype", "bfloat16" if use_bf16 else dtype, ("float16", "bfloat16"))
    return OptimizerWithMixedPrecision(optimizer, lists, dtype)


@contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks where Paddle may narrow every op. Here the lists alone decide."""
    yield
