"""Neural network functions with PyTorch's conventions."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import require_tensor, sizes_of
from paddle.nn import functional as F
from paddle.tensor import softmax
from yuloh.core.sizes import is_negative
from yuloh.core.tensor import Tensor
from yuloh.ops import matmul, movement

__all__ = ["linear", "pad", "scaled_dot_product_attention", "softmax", "unfold"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`.

    >>> paddle.compat.nn.functional.linear(paddle.ones([2]), paddle.ones([3, 2])).tolist()
    [2.0, 2.0, 2.0]
    """
    require_tensor("linear", "weight", weight)
    return matmul.linear(input, weight.t(), bias)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float = 0.0) -> Tensor:
    """Pad by a pair of widths for each axis, from the last one back. A negative width crops.

    >>> paddle.compat.nn.functional.pad(paddle.to_tensor([[1, 2]]), [1, -1]).tolist()
    [[0, 1]]
    """
    require_tensor("pad", "input", input)
    widths = sizes_of(pad)
    count = len(widths) // 2
    if len(widths) % 2 or count > input.ndim or (mode != "constant" and not 1 <= input.ndim - count <= 2):
        raise ValueError(f"pad: the widths {list(widths)} do not suit shape {list(input.dims)} in mode {mode!r}")
    cuts = [-width * is_negative(width) for width in widths]
    grown = [width + cut for width, cut in zip(widths, cuts)]
    if mode == "constant":
        out = F.pad(input, grown + [0] * (2 * input.ndim - len(grown)), mode, value, pad_from_left_axis=False)
    else:
        out = F.pad(input, grown, mode) if input.ndim - count == 2 else F.pad(input[None], grown, mode)[0]
    for axis, before, after in zip(reversed(range(input.ndim)), cuts[::2], cuts[1::2]):
        if (before, after) != (0, 0):
            out = out.narrow(axis, before, out.dims[axis] - before - after)
    return out


def unfold(input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    """The sliding patches of images, as [batch, channels * taps, patches].

    >>> paddle.compat.nn.functional.unfold(paddle.ones([1, 2, 3, 3]), 2).shape
    paddle.Size([1, 8, 4])
    """
    given = (kernel_size, stride, padding, dilation)
    return F.unfold(input, *[x.tolist() if isinstance(x, Tensor) else x for x in given])


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention on [batch, heads, length, width], or without the batch.

    >>> x = paddle.ones([2, 5, 4])
    >>> paddle.compat.nn.functional.scaled_dot_product_attention(x, x, x).shape
    paddle.Size([2, 5, 4])
    """
    if is_causal and attn_mask is not None:
        raise RuntimeError("scaled_dot_product_attention: takes attn_mask or is_causal, not both")
    q, k, v = [movement.move_axis(x if query.ndim == 4 else x[None], 1, 2) for x in (query, key, value)]
    out = F.scaled_dot_product_attention(q, k, v, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa)
    return movement.move_axis(out if query.ndim == 4 else out[0], -2, -3)
