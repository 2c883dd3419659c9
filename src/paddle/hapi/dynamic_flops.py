"""Counting a network's arithmetic, by Paddle's rules: a multiplication with its addition is one operation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle import nn
from paddle.hapi.model_summary import shapes_of, table, watching
from yuloh.core.tensor import Tensor


def _convolution(layer: Any, x: Tensor, y: Tensor) -> int:
    return y.spec.size * (
        layer._in_channels // layer._groups * math.prod(layer.weight.dims[2:]) + (layer.bias is not None)
    )


def _adaptive_pool(layer: Any, x: Tensor, y: Tensor) -> int:
    return (math.prod(before // after for before, after in zip(x.dims, y.dims)) + 1) * y.spec.size


_RULES: dict[tuple[type, ...], Callable[[Any, Any, Any], Any]] = {
    (nn.Conv1D, nn.Conv2D, nn.Conv3D, nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose): _convolution,
    (nn.Linear,): lambda layer, x, y: layer.weight.dims[0] * y.spec.size,
    (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm): lambda _, x, y: 2 * x.spec.size,
    (nn.LeakyReLU, nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D): lambda _, x, y: y.spec.size,
    (nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D): _adaptive_pool,
    (nn.ReLU, nn.ReLU6, nn.Dropout, nn.Flatten, nn.Identity): lambda _, x, y: 0,
}


def flops(net: nn.Layer, input_size: Any, custom_ops: Any = None, print_detail: bool = False) -> int:
    """The operations of the innermost layers, for one input of `input_size`. Kinds with no rule count 0, and are named.

    `custom_ops` maps a class to a function `(layer, inputs, output)` that adds to `layer.total_ops`.

    >>> paddle.flops(paddle.nn.Linear(3, 2), [5, 3])
    Total Flops: 30     Total Params: 8
    30
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(f"flops: takes a Layer, not a {type(net).__name__}")
    custom, rows, uncounted = custom_ops or {}, [], set()

    def count(layer: Any, inputs: Any, output: Any) -> None:
        rule = next((rule for kinds, rule in _RULES.items() if isinstance(layer, kinds)), None)
        if type(layer) in custom:
            vars(layer)["total_ops"] = 0
            custom[type(layer)](layer, inputs, output)
            operations = int(layer.total_ops.item() if isinstance(layer.total_ops, Tensor) else layer.total_ops)
            del layer.total_ops
        elif rule is None:
            operations = 0
            uncounted.update([type(layer).__name__])
        else:
            operations = rule(layer, inputs[0], output)
        params = sum(param.spec.size for param in layer.parameters())
        rows.append((layer.full_name(), shapes_of(inputs), shapes_of(output), params, operations))

    layers = [layer for layer in net.sublayers(include_self=True) if not layer._sub_layers or type(layer) in custom]
    with watching(net, layers, count):
        net(paddle.zeros(list(input_size)))
    if uncounted:
        print(f"Counted as 0, as custom_ops has no rule for them: {', '.join(sorted(uncounted))}")
    if print_detail:
        print(table(["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"], rows))
    total = sum(row[4] for row in rows)
    print(f"Total Flops: {total}     Total Params: {sum(param.spec.size for param in net.parameters())}")
    return total
