"""One call that gives a loaded model int8 or int4 weights. Paddle itself has none."""

from __future__ import annotations

from collections.abc import Iterable

import paddle
from paddle.base.arguments import one_of
from paddle.nn.layer.common import Linear
from paddle.nn.layer.layers import Layer
from paddle.nn.quant.quantized_linear import packed_levels, weight_dequantize
from yuloh.core.pool import POOL
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.quantize import quantized_linear

_CLIPS = (1.0, 0.95, 0.9, 0.85, 0.8)  # of a group's peak. With few levels, finer steps may repay clipping it


def _levels_and_scales(weight: Tensor, bits: int, group_size: int) -> tuple[Tensor, Tensor]:
    """A group's peak gets the lowest level, which has no positive twin, so a scale may be negative."""
    (rows, columns), least = weight.dims, -(1 << bits - 1)
    groups = ew.widened(weight).reshape([-1, rows if group_size < 0 else group_size, columns])
    high, low = groups.max(1, keepdim=True), groups.min(1, keepdim=True)
    peak = paddle.where(high > -low, high, low)

    def levels_at(scale: Tensor) -> Tensor:
        return ew.rint(groups / paddle.where(scale != 0, scale, 1)).clip(least, -least - 1)

    best, least_error = peak, paddle.full_like(peak, float("inf"))
    for clip in _CLIPS if bits == 4 else _CLIPS[:1]:
        scale = ew.widened(ew.to(peak * (clip / least), weight.dtype))
        error = (levels_at(scale) * scale - groups).square().sum(1, keepdim=True)
        best, least_error = paddle.where(error < least_error, scale, best), paddle.minimum(error, least_error)
    scales = ew.to(best, weight.dtype).reshape([columns] if group_size < 0 else [-1, columns])
    return levels_at(best).reshape([rows, columns]), scales


class WeightOnlyLinear(Layer):
    """A `Linear` whose weight is held as `quant_weight` and `quant_scale`, in the layout of `weight_quantize`."""

    def __init__(self, layer: Linear, weight_dtype: str, group_size: int) -> None:
        super().__init__(dtype=layer.weight.dtype)
        self.weight_dtype, self.group_size, self.training = weight_dtype, group_size, layer.training
        self.bits = bits = 8 if weight_dtype == "int8" else 4
        with paddle.no_grad():
            levels, scales = _levels_and_scales(layer.weight, bits, group_size)
            self.register_buffer("quant_weight", packed_levels(levels, bits, None).contiguous())
            self.register_buffer("quant_scale", scales.contiguous())
        self.bias = layer.bias

    @property
    def weight(self) -> Tensor:
        """A copy of what the levels stand for, made anew each time."""
        algo, scale = f"weight_only_{self.weight_dtype}", self.quant_scale
        return weight_dequantize(self.quant_weight, scale, algo, scale.dtype, self.group_size)

    def forward(self, input: Tensor) -> Tensor:
        return quantized_linear(input, self.quant_weight, self.quant_scale, self.bias, bits=self.bits)

    def extra_repr(self) -> str:
        return f"in_features={self.quant_weight.dims[1]}, out_features={self.quant_scale.dims[-1]}, {self.weight_dtype}"


def quantize_weights(
    model: Layer, weight_dtype: str = "int8", group_size: int = 64, skip: Iterable[str] = ()
) -> list[str]:
    """Replace the `Linear` layers in `model` by ones with "int8" or "int4" weights, and return their names.

    Each `group_size` inputs (64, 128, or -1 for all) of an output share a scale. A layer stays as it is if its name or
    the last part of that is in `skip`, if it has hooks or a `forward` of its own, if its inputs are no multiple of 64
    and of `group_size`, or if its outputs are no multiple of 4.

    >>> model = paddle.nn.Sequential(paddle.nn.Linear(64, 8), paddle.nn.Linear(8, 2))
    >>> paddle.nn.quant.quantize_weights(model, "int4")
    ['0']
    """
    one_of("quantize_weights", "weight_dtype", weight_dtype, ["int8", "int4"])
    one_of("quantize_weights", "group_size", group_size, [-1, 64, 128])
    skipped = {skip} if isinstance(skip, str) else set(skip)
    paths: dict[int, list[str]] = {}
    for name, layer in model.named_sublayers(remove_duplicate=False):
        if isinstance(layer, Linear):
            paths.setdefault(id(layer), []).append(name)
    if not paths:
        raise ValueError(f"quantize_weights: this {type(model).__name__} has no Linear layer inside it")
    names = [{*listed, *[name.rpartition(".")[2] for name in listed]} for listed in paths.values()]
    if unknown := skipped.difference(*names):
        raise ValueError(f"quantize_weights: skip has {sorted(unknown)}, but no Linear layer is called that")
    chosen = [
        listed
        for listed, known in zip(paths.values(), names)
        if skipped.isdisjoint(known) and _suits(model.get_sublayer(listed[0]), group_size)
    ]
    for name, *_ in chosen:
        if not model.get_sublayer(name).weight.isfinite().all():
            raise ValueError(f"quantize_weights: the weight of {name} is not finite")
    for listed in chosen:  # one at a time, so that each old weight is freed before the next is read
        quantized = WeightOnlyLinear(model.get_sublayer(listed[0]), weight_dtype, group_size)  # type: ignore[arg-type]
        for name in listed:
            model.set_sublayer(name, quantized)
    POOL.release()  # the old weights and the steps of rounding, which nothing of the model's will fit
    return [name for listed in chosen for name in listed]


def _suits(layer: Layer, group_size: int) -> bool:
    is_plain = getattr(layer.forward, "__func__", None) is Linear.forward
    if not is_plain or layer._forward_pre_hooks or layer._forward_post_hooks:
        return False
    rows, columns = layer.weight.dims
    return rows > 0 and columns > 0 and not (rows % max(64, group_size) or columns % 4)
