"""Products whose float32 operands may be rounded to bfloat16, where the processor multiplies that sooner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import Op, composite
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import conv, matmul
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import reshape


@composite(view="always")
def roundable(x: Tensor) -> Tensor:
    """`x`, marked so that a product which reads it may round both its operands. A gradient's products read it too."""
    return reshape(x, shape=x.dims)


@roundable.staged_kernel
def _roundable_numpy() -> Callable[..., Any]:
    return lambda x: x[...]


@roundable.gradient
def _roundable_vjp(grad: Tensor, x: Spec) -> Grads:
    return (grad,)


def _rounding(op: Op) -> Op:
    def body(x: Tensor, y: Tensor, *rest: Tensor | None, **attrs: Any) -> Tensor:
        if x.dtype is dtypes.float32:
            x, y = roundable(x), roundable(y)
        return op(x, y, *rest, **attrs)  # type: ignore[no-any-return]

    return Op(f"rounding_{op.name}", body=body, kind=op.kind, promote=op.promote, derives=True)


_PRODUCTS = (matmul.matmul, matmul.linear, conv.conv2d, conv.conv3d, conv.conv2d_transpose, conv.conv3d_transpose)
ROUNDING = {op: _rounding(op) for op in _PRODUCTS}
