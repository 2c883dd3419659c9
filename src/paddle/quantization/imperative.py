"""The older way to quantize a layer, which PaddleSlim's `QAT` and `PTQ` build on."""

from __future__ import annotations

import abc
import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle import nn
from paddle.base.arguments import one_of
from paddle.nn.quant import functional_layers, quant_layers
from paddle.nn.quant.format import LinearDequanter, LinearQuanter, LinearQuanterDequanter
from paddle.quantization.base_quanter import BaseObserver
from paddle.quantization.calibration import Magnitudes, channel_peaks
from paddle.quantization.config import QuantConfig
from paddle.quantization.quantize import PTQ
from paddle.static.mode import _dygraph_guard
from yuloh.core.tensor import Tensor

_QUANTIZABLE = ("Conv2D", "Linear", "Conv2DTranspose", "ColumnParallelLinear", "RowParallelLinear")
_FAKE_QUANTERS = (quant_layers.FakeQuantAbsMax, quant_layers.MovingAverageAbsMaxScale)


def _output_axis(layer: nn.Layer) -> int:
    return 0 if isinstance(layer, nn.Conv2D) else 1


def _values(x: Tensor) -> np.ndarray:
    return x.detach().astype("float32").numpy()


class BaseQuantizer(abc.ABC):
    """Looks at tensors, and then has a threshold for each in `thresholds`."""

    def __init__(self, quant_bits: int = 8) -> None:
        self.quant_bits, self.thresholds = one_of("a quantizer", "quant_bits", quant_bits, range(2, 17)), list[Any]()

    @abc.abstractmethod
    def sample_data(self, layer: nn.Layer, tensors: Sequence[Tensor]) -> None:
        """Take note of the inputs or the weights of `layer`."""

    @abc.abstractmethod
    def cal_thresholds(self) -> None:
        """Fill `thresholds`."""

    def _instance(self, layer: nn.Layer) -> _Sampling:
        return _Sampling(copy.deepcopy(self), layer)


class AbsmaxQuantizer(BaseQuantizer):
    """Takes the greatest magnitude."""

    bins = 2048

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits)
        self._seen: dict[int, Magnitudes] = {}

    def sample_data(self, layer: nn.Layer, tensors: Sequence[Tensor]) -> None:
        for position, x in enumerate(tensors):
            self._seen.setdefault(position, Magnitudes(self.bins)).add(_values(x))

    def cal_thresholds(self) -> None:
        self.thresholds = list(map(self._threshold, self._seen.values()))

    def _threshold(self, seen: Magnitudes) -> float:
        return seen.peak


class KLQuantizer(AbsmaxQuantizer):
    """Takes the threshold that loses the least information."""

    def __init__(self, quant_bits: int = 8, bins: int = 1024, upsample_bins: int = 64) -> None:
        super().__init__(quant_bits)
        self.bins = bins

    def _threshold(self, seen: Magnitudes) -> float:
        return seen.least_divergence(self.quant_bits)


class HistQuantizer(AbsmaxQuantizer):
    """Takes the threshold that covers the share `hist_percent` of the magnitudes."""

    def __init__(
        self, quant_bits: int = 8, bins: int = 1024, upsample_bins: int = 64, hist_percent: float = 0.99999
    ) -> None:
        super().__init__(quant_bits)
        self.bins, self.hist_percent = bins, hist_percent

    def _threshold(self, seen: Magnitudes) -> float:
        return seen.percentile(self.hist_percent)


class PerChannelAbsmaxQuantizer(BaseQuantizer):
    """Takes the greatest magnitude in each of a weight's outputs."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits)
        self._peaks: list[list[float]] = []

    def sample_data(self, layer: nn.Layer, tensors: Sequence[Tensor]) -> None:
        self._peaks = [channel_peaks(_values(x), _output_axis(layer)).tolist() for x in tensors]

    def cal_thresholds(self) -> None:
        self.thresholds = self._peaks


SUPPORT_ACT_QUANTIZERS = [AbsmaxQuantizer, HistQuantizer, KLQuantizer]
SUPPORT_WT_QUANTIZERS = [AbsmaxQuantizer, PerChannelAbsmaxQuantizer]


class _Sampling(BaseObserver):
    """A quantizer, as an observer."""

    def __init__(self, quantizer: BaseQuantizer, layer: nn.Layer) -> None:
        super().__init__()
        vars(self).update(_quantizer=quantizer, _layer=layer)

    def forward(self, input: Tensor) -> Tensor:
        self._quantizer.sample_data(self._layer, (input,))
        return input

    def cal_thresholds(self) -> Any:
        self._quantizer.cal_thresholds()
        if not self._quantizer.thresholds:
            raise RuntimeError(f"{self._layer.full_name()} has seen no data; run the model on samples first")
        return self._quantizer.thresholds[0]

    scales = cal_thresholds

    def zero_points(self) -> None:
        return None

    def quant_axis(self) -> int:
        return _output_axis(self._layer)

    def bit_length(self) -> int:
        return self._quantizer.quant_bits


class PTQConfig:
    """The quantizers for each layer's input and for its weight."""

    def __init__(self, activation_quantizer: BaseQuantizer, weight_quantizer: BaseQuantizer) -> None:
        if isinstance(activation_quantizer, PerChannelAbsmaxQuantizer):
            raise TypeError("PTQConfig: a PerChannelAbsmaxQuantizer is for weights")
        self.in_act_quantizer, self.wt_quantizer = activation_quantizer, weight_quantizer


def _replace(parent: nn.Layer, twin_of: Callable[[nn.Layer], Any], done: dict[nn.Layer, Any] | None = None) -> None:
    """Put each layer's twin in its place. Where it has none, go on with its sublayers."""
    done = {} if done is None else done
    for name, child in list(parent._sub_layers.items()):
        if child is not None and child not in done:
            done[child] = twin_of(child)
            if done[child] is None:
                _replace(child, twin_of, done)
        if done.get(child) is not None:
            parent._sub_layers[name] = done[child].train(child.training)


@paddle.no_grad()
def _fold_norms(model: nn.Layer, pairs: Sequence[Sequence[str]] | None) -> None:
    """Fold each batch norm into its layer: by default, into a convolution that is just before it in a chain."""
    named = dict(model.named_sublayers(include_self=True))
    chains = [list(layer) for layer in named.values() if isinstance(layer, nn.Sequential)]
    found = [
        pair
        for chain in chains
        for pair in itertools.pairwise(chain)
        if list(map(type, pair)) == [nn.Conv2D, nn.BatchNorm2D]
    ]
    for layer, norm in found if pairs is None else [(named[first], named[second]) for first, second in pairs]:
        factor = (norm._variance + norm._epsilon).rsqrt() * (1 if norm.weight is None else norm.weight)
        if layer.bias is None:
            layer.bias = layer.create_parameter(factor.shape, is_bias=True)
        layer.bias.set_value((layer.bias - norm._mean) * factor + (0 if norm.bias is None else norm.bias))
        layer.weight.set_value(
            layer.weight * factor.reshape([-1] + [1] * (layer.weight.ndim - 1 - _output_axis(layer)))
        )
        _replace(model, lambda child, norm=norm: nn.Identity() if child is norm else None)  # type: ignore[misc]


class ImperativePTQ:
    """Post-training quantization of a layer's `Conv2D` and `Linear` sublayers."""

    def __init__(self, quant_config: PTQConfig | None = None) -> None:
        given, config = quant_config or PTQConfig(KLQuantizer(), PerChannelAbsmaxQuantizer()), QuantConfig(None, None)
        config.add_type_config([nn.Conv2D, nn.Linear], given.in_act_quantizer, given.wt_quantizer)
        self._ptq = PTQ(config)

    def quantize(self, model: nn.Layer, inplace: bool = False, fuse: bool = False, fuse_list: Any = None) -> nn.Layer:
        """The model with observers, in evaluation mode. With `fuse`, the pairs of `fuse_list` are folded first."""
        model = (model if inplace else copy.deepcopy(model)).eval()
        if fuse:
            _fold_norms(model, fuse_list)
        return self._ptq.quantize(model, inplace=True)

    def save_quantized_model(self, model: nn.Layer, path: Any, input_spec: Any = None, **config: Any) -> None:
        """`jit.save`, with the scales that the samples gave."""
        with _dygraph_guard(True):
            paddle.jit.save(self._ptq.convert(model).eval(), path, input_spec, **config)


class ImperativeQuantAware:
    """Quantization-aware training of a layer. Its state has the keys that it has in Paddle."""

    def __init__(
        self,
        quantizable_layer_type: Sequence[Any] = _QUANTIZABLE,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "moving_average_abs_max",
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        fuse_conv_bn: bool = False,
        weight_preprocess_layer: Any = None,
        act_preprocess_layer: Any = None,
        weight_quantize_layer: Any = None,
        act_quantize_layer: Any = None,
        onnx_format: bool = False,
    ) -> None:
        names = [getattr(kind, "__name__", kind) for kind in quantizable_layer_type]
        self._kinds = {one_of("ImperativeQuantAware", "quantizable_layer_type", name, _QUANTIZABLE) for name in names}
        self._rounding = weight_bits, activation_bits, moving_rate, weight_quantize_type, activation_quantize_type
        self._makers = weight_preprocess_layer, act_preprocess_layer, weight_quantize_layer, act_quantize_layer
        self._fuse_conv_bn, self._onnx_format = fuse_conv_bn, onnx_format

    def _twin(self, layer: nn.Layer) -> nn.Layer | None:
        moving_rate = self._rounding[2]
        if isinstance(layer, (quant_layers.MAOutputScaleLayer, *_FAKE_QUANTERS)):
            return layer
        if type(layer) in (
            functional_layers.add,
            functional_layers.subtract,
            functional_layers.multiply,
            functional_layers.divide,
        ):
            return quant_layers.FakeQuantMAOutputScaleLayer(layer, *self._rounding[:3])
        if type(layer).__name__ in self._kinds and not getattr(layer, "skip_quant", False):
            layer = getattr(quant_layers, f"Quantized{type(layer).__name__}")(layer, *self._rounding, *self._makers)
        elif layer._sub_layers or hasattr(layer, "__len__"):
            return None
        return quant_layers.MAOutputScaleLayer(layer, moving_rate)

    def quantize(self, model: nn.Layer) -> nn.Layer:
        """Change `model` in place, and return it."""
        if self._fuse_conv_bn:
            _fold_norms(model, None)
        _replace(model, self._twin)
        return model

    def save_quantized_model(self, layer: nn.Layer, path: Any, input_spec: Any = None, **config: Any) -> None:
        """`jit.save`. With `onnx_format`, fixed scales become the ops that runtimes look for, and not arithmetic."""
        with _dygraph_guard(True):
            model = copy.deepcopy(layer).eval()
            for part in model.sublayers() if self._onnx_format else ():
                if isinstance(part, quant_layers._Quantized):
                    _fix_scales(part)
            paddle.jit.save(model, path, input_spec, **config)


def _fix_scales(layer: Any) -> None:
    weighing, entering = layer._fake_quant_weight, layer._fake_quant_input
    if isinstance(weighing, quant_layers.FakeQuantAbsMax):
        weighing(layer._weight_preprocess(layer.weight))  # which brings its scale up to date
        layer._fake_quant_weight = _fixed(weighing._scale, weighing._quant_axis, weighing._quant_bits)
    if isinstance(entering, quant_layers.FakeQuantMovingAverageAbsMax):
        layer._fake_quant_input = _fixed(entering._scale, None, entering._quant_bits)


def _fixed(scale: Any, axis: int | None, bits: int) -> nn.Layer:
    return LinearQuanterDequanter(LinearQuanter(scale, None, axis, bits), LinearDequanter(scale, None, axis, bits))
