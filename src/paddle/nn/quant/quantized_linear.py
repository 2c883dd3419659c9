"""Linear layers on int8 and int4 weights, which are stored bit for bit as Paddle stores them.

The weight is widened for each product, so it saves memory at rest but no time.
"""

from __future__ import annotations

import paddle
from paddle.base.arguments import DTypeLike, one_of
from paddle.nn.functional import linear
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.quantize import round_ties_out

_PER_BYTE = {"weight_only_int8": 1, "weight_only_int4": 2, "llm.int8": 1}


def _get_arch_info() -> int:
    """The NVIDIA architecture whose layout is used when none is named. All since 75 share it."""
    return 80


def _layout(rows: int, columns: int, per_byte: int, arch: int | None) -> list[tuple[list[int], list[int]]]:
    """The reshapes and transposes that take a [rows, columns] weight to the order in which tensor cores read it."""
    one_of("a quantized weight", "arch", arch, [None, 70, 75, 80, 86, 89, 90, 92, 100])
    pairs = 2 * per_byte
    if rows % (1 if arch == 70 else 64) or columns % (2 * pairs if arch == 70 else pairs):
        raise ValueError(
            f"a quantized weight [{rows}, {columns}] needs multiples of 64 rows and of {2 * pairs} columns"
        )
    tiles = [([-1, pairs, 4, 2, columns], [0, 2, 1, 3, 4]), ([rows // 64, 64, columns // pairs, pairs], [2, 0, 3, 1])]
    return [*([] if arch == 70 else tiles), ([-1, pairs, 2], [0, 2, 1])]


def _groups(name: str, group_size: int, rows: int) -> int:
    one_of(name, "group_size", group_size, [-1, 64, 128])
    if group_size > 0 and rows % group_size:
        raise ValueError(f"{name}: group_size ({group_size}) must divide the weight's {rows} rows")
    return rows // group_size if group_size > 0 else 1


def _nearest(x: Tensor, step: Tensor) -> Tensor:
    return round_ties_out(x / ew.where(step > 0, step, 1))


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """An [inputs, outputs] weight as packed int8, and the scale of each column, or of each group of rows in it.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.ones([64, 16]), "weight_only_int4")
    >>> list(packed.shape), list(scale.shape)
    ([8, 64], [16])
    """
    per_byte = _PER_BYTE[one_of("weight_quantize", "algo", algo, list(_PER_BYTE))]
    (rows, columns), top = x.dims, 127 if per_byte == 1 else 7
    grouped = ew.widened(x).reshape([_groups("weight_quantize", group_size, rows), -1, columns])
    scale = grouped.abs().max(1, keepdim=True) / top
    levels = ew.to(_nearest(grouped, scale).clip(-top, top), dtypes.int32).reshape([rows, columns])
    scale = scale.reshape([columns] if group_size < 0 else [-1, columns])
    if algo == "llm.int8":
        return ew.to(levels.T, dtypes.int8), scale
    for shape, perm in _layout(rows, columns, per_byte, arch):
        levels = levels.reshape(shape).transpose(perm)
    levels = (levels + (top + 1)).flatten()
    packed = levels if per_byte == 1 else levels[::2] + levels[1::2] * 16
    return ew.to((packed + 128) % 256 - 128, dtypes.int8).reshape([-1, rows]), ew.to(scale, x.dtype)


def _widened(name: str, x: Tensor, scale: Tensor | None, algo: str, arch: int | None, group_size: int) -> Tensor:
    per_byte = _PER_BYTE[one_of(name, "algo", algo, list(_PER_BYTE))]
    if scale is None or x.dtype is not dtypes.int8 or x.ndim != 2:
        raise ValueError(f"{name}: needs the int8 weight and the scale that weight_quantize returns")
    rows, columns = x.dims[1], x.dims[0] * per_byte
    if algo == "llm.int8":
        levels = x.T
    else:
        levels = ew.to(x, dtypes.int32) % 256
        levels = levels - 128 if per_byte == 1 else paddle.stack([levels % 16, levels // 16], -1) - 8
        for shape, perm in reversed(_layout(rows, columns, per_byte, arch)):
            back = [perm.index(axis) for axis in range(len(perm))]
            levels = levels.reshape([shape[axis] for axis in perm]).transpose(back)
    groups, wide = _groups(name, group_size, rows), ew.widened(scale)
    grouped = ew.to(levels, wide.dtype).reshape([groups, -1, columns]) * wide.reshape([groups, 1, columns])
    return grouped.reshape([rows, columns])


def weight_dequantize(
    x: Tensor, scale: Tensor, algo: str = "weight_only_int8", out_dtype: DTypeLike = "float16", group_size: int = -1
) -> Tensor:
    """The [inputs, outputs] weight again. As in Paddle, it takes the type of `scale`, and not `out_dtype`.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.full([64, 4], 127.0))
    >>> paddle.nn.quant.weight_dequantize(packed, scale)[0].tolist()
    [127.0, 127.0, 127.0, 127.0]
    """
    return ew.to(_widened("weight_dequantize", x, scale, algo, None, group_size), scale.dtype)


def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """`x @ weight + bias`, for a weight from `weight_quantize`.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.ones([64, 4]))
    >>> paddle.nn.quant.weight_only_linear(paddle.ones([1, 64]), packed, weight_scale=scale).round().tolist()
    [[64.0, 64.0, 64.0, 64.0]]
    """
    algo = f"weight_only_{one_of('weight_only_linear', 'weight_dtype', weight_dtype, ['int8', 'int4'])}"
    return linear(x, ew.to(_widened("weight_only_linear", weight, weight_scale, algo, arch, group_size), x.dtype), bias)


def llm_int8_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, weight_scale: Tensor | None = None, threshold: float = 6.0
) -> Tensor:
    """LLM.int8 (Dettmers et al., 2022): each row of `x` is rounded to int8, but for features that pass `threshold`.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.ones([3, 2]), "llm.int8")
    >>> paddle.nn.quant.llm_int8_linear(paddle.ones([1, 3]), packed, weight_scale=scale).round().tolist()
    [[3.0, 3.0]]
    """
    wide = ew.widened(x)
    outlier = (wide.abs() > threshold).reshape([-1, x.dims[-1]]).any(0)
    step = ew.where(outlier, 0, wide).abs().max(-1, keepdim=True) / 127
    rounded = ew.to(ew.where(outlier, wide, _nearest(wide, step) * step), x.dtype)
    return linear(
        rounded, ew.to(_widened("llm_int8_linear", weight, weight_scale, "llm.int8", None, -1), x.dtype), bias
    )
