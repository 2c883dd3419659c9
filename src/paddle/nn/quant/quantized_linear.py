"""Linear layers on int8 and int4 weights, which are stored bit for bit as Paddle stores them."""

from __future__ import annotations

from paddle.base.arguments import DTypeLike, one_of
from paddle.nn.functional import linear
from yuloh.core import dtypes
from yuloh.core.cache import Cache
from yuloh.core.dtypes import as_dtype
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import quantize

_PER_BYTE = {"weight_only_int8": 1, "weight_only_int4": 2, "llm.int8": 1}
_TILED: Cache[int] = Cache(1 << 20, lambda bits: 256)  # the bits of arguments that have passed the checks as they are


def _get_arch_info() -> int:
    """The NVIDIA architecture whose layout is used when none is named. All since 75 share it."""
    return 80


def _is_tiled(rows: int, columns: int, per_byte: int, arch: int | None) -> bool:
    """Whether the weight lies in tiles, as on every architecture but the oldest. Its sizes must suit the layout."""
    one_of("a quantized weight", "arch", arch, [None, 70, 75, 80, 86, 89, 90, 92, 100])
    pairs = 2 * per_byte
    if rows % (1 if arch == 70 else 64) or columns % (2 * pairs if arch == 70 else pairs):
        raise ValueError(
            f"a quantized weight [{rows}, {columns}] needs multiples of 64 rows and of {2 * pairs} columns"
        )
    return arch != 70


def _groups(name: str, group_size: int, rows: int) -> int:
    one_of(name, "group_size", group_size, [-1, 64, 128])
    if group_size > 0 and rows % group_size:
        raise ValueError(f"{name}: group_size ({group_size}) must divide the weight's {rows} rows")
    return rows // group_size if group_size > 0 else 1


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
    levels = ew.to(quantize.nearest_level(grouped, scale).clip(-top, top), dtypes.int32).reshape([rows, columns])
    scale = scale.reshape([columns] if group_size < 0 else [-1, columns])
    if algo == "llm.int8":
        return ew.to(levels.T, dtypes.int8), scale
    return packed_levels(levels, 8 // per_byte, arch), ew.to(scale, x.dtype)


def packed_levels(levels: Tensor, bits: int, arch: int | None) -> Tensor:
    """The bytes that hold whole numbers [inputs, outputs] of so many bits."""
    rows, columns = levels.dims
    levels = ew.to(levels, dtypes.int32) + (1 << bits - 1)
    for shape, perm in quantize.packing_moves(rows, columns, bits, _is_tiled(rows, columns, 8 // bits, arch)):
        levels = levels.reshape(shape).transpose(perm)
    levels = levels.flatten()
    packed = levels if bits == 8 else levels[::2] + levels[1::2] * 16
    return ew.to(((packed + 128) & 255) - 128, dtypes.int8).reshape([-1, rows])


def _checked(name: str, x: Tensor, scale: Tensor | None, per_byte: int, group_size: int) -> Tensor:
    """The scale of the weight `x`, with a row for each group if there are several."""
    if scale is None or x.dtype is not dtypes.int8 or x.ndim != 2:
        raise ValueError(f"{name}: needs the int8 weight and the scale that weight_quantize returns")
    groups, columns = _groups(name, group_size, x.dims[1]), x.dims[0] * per_byte
    shape = (groups, columns) if groups > 1 else (columns,)
    if provably_unequal(scale.spec.size, groups * columns):
        raise ValueError(
            f"{name}: with group_size={group_size} this weight needs {groups * columns} scales, not {list(scale.dims)}"
        )
    return scale if scale.dims == shape else scale.reshape(shape)


def _dequantized(x: Tensor, scale: Tensor, per_byte: int, arch: int | None) -> Tensor:
    rows, columns = x.dims[1], x.dims[0] * per_byte
    is_tiled = _is_tiled(rows, columns, per_byte, arch)
    return quantize.dequantized(x, scale.reshape([-1, columns]), 8 // per_byte, is_tiled)


def weight_dequantize(
    x: Tensor, scale: Tensor, algo: str = "weight_only_int8", out_dtype: DTypeLike = "float16", group_size: int = -1
) -> Tensor:
    """The [inputs, outputs] weight again. As in Paddle, it takes the type of `scale` by default.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.full([64, 4], 127.0))
    >>> paddle.nn.quant.weight_dequantize(packed, scale)[0].tolist()
    [127.0, 127.0, 127.0, 127.0]
    """
    per_byte = _PER_BYTE[one_of("weight_dequantize", "algo", algo, list(_PER_BYTE))]
    scale = _checked("weight_dequantize", x, scale, per_byte, group_size)
    dtype = scale.dtype if out_dtype == "float16" else as_dtype(out_dtype)
    if algo != "llm.int8":
        return ew.to(_dequantized(x, scale, per_byte, None), dtype)
    wide = ew.widened(scale).reshape([-1, 1, x.dims[0]])
    grouped = ew.to(x.T, wide.dtype).reshape([wide.dims[0], -1, x.dims[0]]) * wide
    return ew.to(grouped.reshape(x.dims[::-1]), dtype)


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
    key = (weight.spec, None if weight_scale is None else weight_scale.spec, weight_dtype, arch, group_size)
    if bits := _TILED.get(key):
        return quantize.quantized_linear(x, weight, weight_scale, bias, bits=bits)
    per_byte = 1 if one_of("weight_only_linear", "weight_dtype", weight_dtype, ["int8", "int4"]) == "int8" else 2
    scale = _checked("weight_only_linear", weight, weight_scale, per_byte, group_size)
    if not _is_tiled(weight.dims[1], weight.dims[0] * per_byte, per_byte, arch):
        return linear(x, ew.to(_dequantized(weight, scale, per_byte, arch), x.dtype), bias)
    if scale is weight_scale:
        _TILED.put(key, 8 // per_byte)
    return quantize.quantized_linear(x, weight, scale, bias, bits=8 // per_byte)


def llm_int8_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, weight_scale: Tensor | None = None, threshold: float = 6.0
) -> Tensor:
    """LLM.int8 (Dettmers et al., 2022): each row of `x` is rounded to int8, but for features that pass `threshold`.

    >>> packed, scale = paddle.nn.quant.weight_quantize(paddle.ones([3, 2]), "llm.int8")
    >>> paddle.nn.quant.llm_int8_linear(paddle.ones([1, 3]), packed, weight_scale=scale).round().tolist()
    [[3.0, 3.0]]
    """
    scale = _checked("llm_int8_linear", weight, weight_scale, 1, -1)
    return quantize.mixed_int8_linear(x, weight, scale, bias, threshold=float(threshold))
