"""Recurrent cells, and the layers that run them over sequences."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from paddle.framework import get_default_dtype
from paddle.nn import functional as F
from paddle.nn.initializer import Constant, Uniform
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.param_attr import ParamAttr
from yuloh.core.dtypes import as_dtype, int64
from yuloh.core.sizes import is_known
from yuloh.core.tensor import Tensor
from yuloh.graph import control_flow, nest
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew
from yuloh.ops import random
from yuloh.ops import rnn as ops
from yuloh.ops.creation import full
from yuloh.ops.matmul import linear, swapped
from yuloh.ops.movement import concat, flip, move_axis, reshape, split, stack, unbind


def map_states(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply `function` to the matching leaves of nested lists, tuples and dicts."""
    first = nests[0]
    if isinstance(first, dict):
        return {key: map_states(function, *[nest[key] for nest in nests]) for key in first}
    if not isinstance(first, (list, tuple)):
        return function(*nests)
    mapped = [map_states(function, *parts) for parts in zip(*nests, strict=True)]
    return type(first)(*mapped) if hasattr(first, "_fields") else type(first)(mapped)


def appended(history: list[Any], outputs: Any) -> list[Any]:
    """`history`, which has a list for each tensor of a step's `outputs`, after one more step."""
    leaves = nest.leaves(outputs, Tensor)
    history = history or [[] for _ in leaves]
    for steps, leaf in zip(history, leaves):
        steps.append(leaf)
    return history


def stacked(history: list[Any]) -> list[Tensor]:
    return [steps.stack(0) if isinstance(steps, TensorArray) else stack(*steps, axis=0) for steps in history]


class RNNCellBase(Layer):
    """One step of a recurrence: `forward(inputs, states)` returns the outputs and the new states."""

    @property
    def state_shape(self) -> Any:
        """The shape of a sample's state, or a nest of them."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """The type of the states."""
        raise NotImplementedError(f"{type(self).__name__} must define state_dtype")

    def get_initial_states(
        self, batch_ref: Any, shape: Any = None, dtype: Any = None, init_value: float = 0.0, batch_dim_idx: int = 0
    ) -> Any:
        """States filled with `init_value`, for as many samples as `batch_ref` has."""
        while not isinstance(batch_ref, Tensor):
            batch_ref = batch_ref[0]
        if dtype is None and type(self).state_dtype is not RNNCellBase.state_dtype:
            dtype = self.state_dtype
        elif dtype is None:
            dtype = batch_ref.dtype if batch_ref.dtype.is_inexact else get_default_dtype()

        def make(shape: Any, dtype: Any) -> Any:
            if isinstance(shape[0], (list, tuple)):
                each_dtype = dtype if isinstance(dtype, (list, tuple)) else [dtype] * len(shape)
                return type(shape)(map(make, shape, each_dtype))
            sizes = (batch_ref.dims[batch_dim_idx], *shape[shape[0] == -1 :])
            return full(shape=sizes, value=init_value, dtype=as_dtype(dtype))

        return make(self.state_shape if shape is None else shape, dtype)


class _Cell(RNNCellBase):
    def __init__(
        self, gates: int, input_size: int, hidden_size: int, attrs: tuple[Any, ...], proj_size: int = 0
    ) -> None:
        super().__init__()
        if hidden_size <= 0 or not 0 <= proj_size < hidden_size:
            raise ValueError(
                f"{type(self).__name__}: hidden_size ({hidden_size}) must be positive and exceed proj_size"
            )
        self.input_size, self.hidden_size, self.proj_size = input_size, hidden_size, proj_size
        initializer, rows = Uniform(-1 / math.sqrt(hidden_size), 1 / math.sqrt(hidden_size)), gates * hidden_size
        shapes = {
            "weight_ih": [rows, input_size],
            "weight_hh": [rows, proj_size or hidden_size],
            "bias_ih": [rows],
            "bias_hh": [rows],
        }
        for (name, shape), attr in zip(shapes.items(), attrs):
            is_bias = len(shape) == 1
            if attr is False:  # Paddle keeps a fixed parameter in the state dict
                attr = ParamAttr(initializer=Constant(0.0 if is_bias else 1.0), trainable=False)
            setattr(self, name, self.create_parameter(shape, attr, None, is_bias, initializer))
        if proj_size:
            self.weight_ho = self.create_parameter([hidden_size, proj_size], attrs[1] or None, None, False, initializer)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def _shares(self, inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return linear(inputs, swapped(self.weight_ih), self.bias_ih), linear(
            hidden, swapped(self.weight_hh), self.bias_hh
        )

    def _gates(self, x: Tensor) -> tuple[Tensor, ...]:
        return split(x, sections=(self.hidden_size,) * (x.dims[-1] // self.hidden_size), axis=x.ndim - 1)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(_Cell):
    """Elman's cell: the activation of a linear map of the input and the state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))
        if activation not in ("tanh", "relu"):
            raise ValueError(f"SimpleRNNCell: activation must be 'tanh' or 'relu', not {activation!r}")
        self.activation = activation

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        hidden = self.get_initial_states(inputs) if states is None else states
        hidden = getattr(F, self.activation)(ew.add(*self._shares(inputs, hidden)))
        return hidden, hidden


class LSTMCell(_Cell):
    """The long short-term memory cell. Its gates are in the order input, forget, cell, output."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            4, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr), proj_size
        )

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, cell = self.get_initial_states(inputs) if states is None else states
        enter, keep, news, show = self._gates(ew.add(*self._shares(inputs, hidden)))
        cell = ew.sigmoid(keep) * cell + ew.sigmoid(enter) * ew.tanh(news)
        hidden = ew.sigmoid(show) * ew.tanh(cell)
        if self.proj_size:
            hidden = hidden @ self.weight_ho
        return hidden, (hidden, cell)


class GRUCell(_Cell):
    """The gated recurrent unit. Its gates are in the order reset, update, candidate."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(3, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr))

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        hidden = self.get_initial_states(inputs) if states is None else states
        drive, echo = map(self._gates, self._shares(inputs, hidden))
        news = ew.tanh(drive[2] + ew.sigmoid(drive[0] + echo[0]) * echo[2])
        hidden = (hidden - news) * ew.sigmoid(drive[1] + echo[1]) + news
        return hidden, hidden


def where_live(live: Tensor, new: Tensor, old: Tensor) -> Tensor:
    """`new` for the samples that are `live`, and `old` for the others."""
    return ew.where(reshape(live, shape=(*live.dims, *[1] * (new.ndim - live.ndim))), new, old)


def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> Any:
    """What `RNN` computes."""
    time, states = int(not time_major), initial_states
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - time)
    count = nest.leaves(inputs, Tensor)[0].dims[time]
    last: list[Any] = []  # the nest that one step outputs

    def advance(carried: Any) -> tuple[Any, Any]:
        done, states, history = carried
        step = count - 1 - done if is_reverse else done
        out, new = cell(map_states(operator.itemgetter((slice(None),) * time + (step,)), inputs), states, **kwargs)
        if sequence_length is not None:
            new = map_states(partial(where_live, sequence_length.flatten() > step), new, states)
        last[:] = [out]
        return done + 1 < count, (done + 1, new, appended(history, out))

    # A known number of steps is unrolled; otherwise the steps after the first are a loop of the graph.
    going, carried = advance((0 if is_known(count) else full(shape=(), value=0, dtype=int64), states, []))
    while going is True:
        going, carried = advance(carried)
    _, states, history = carried if going is False else control_flow.loop(going, advance, carried)
    outputs = [flip(steps, axis=(0,)) if is_reverse else steps for steps in stacked(history)]
    return nest.replace(last[0], Tensor, [move_axis(steps, 0, time) for steps in outputs]), states


class RNN(Layer):
    """Runs any cell over a sequence, one step at a time. A sample keeps its state after its `sequence_length`."""

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> Any:
        return rnn(self.cell, inputs, initial_states, sequence_length, self.time_major, self.is_reverse, **kwargs)


class BiRNN(Layer):
    """Runs one cell forwards and another backwards, and joins their outputs.

    >>> both = paddle.nn.BiRNN(paddle.nn.GRUCell(2, 3), paddle.nn.GRUCell(2, 3))
    >>> list(both(paddle.ones([1, 5, 2]))[0].shape)
    [1, 5, 6]
    """

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        if cell_fw.input_size != cell_bw.input_size:
            raise ValueError(
                f"BiRNN: the cells take {cell_fw.input_size} and {cell_bw.input_size} inputs; they must agree"
            )
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> Any:
        starts = (None, None) if initial_states is None else initial_states
        passes = [
            rnn(cell, inputs, start, sequence_length, self.time_major, bool(side), **kwargs)
            for side, (cell, start) in enumerate(zip((self.cell_fw, self.cell_bw), starts, strict=True))
        ]
        outputs, states = zip(*passes)
        return map_states(lambda *sides: concat(*sides, axis=sides[0].ndim - 1), *outputs), states


class RNNBase(LayerList):
    """Stacked recurrent layers of one kind, which run as the one op `rnn`."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        if mode not in ops.GATES or direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(
                f"the mode {mode!r} must be in {list(ops.GATES)}, and direction {direction!r} 'forward' or 'bidirect'"
            )
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.time_major, self.dropout, self.proj_size = time_major, dropout, proj_size
        self.num_directions, self.state_components = 1 + (direction != "forward"), 1 + (mode == "LSTM")
        self.could_use_cudnn = not proj_size
        make: Any = {"LSTM": partial(LSTMCell, proj_size=proj_size), "GRU": GRUCell}.get(mode)
        make = make or partial(SimpleRNNCell, activation=mode.removeprefix("RNN_").lower())
        attrs = {
            "weight_ih_attr": weight_ih_attr,
            "weight_hh_attr": weight_hh_attr,
            "bias_ih_attr": bias_ih_attr,
            "bias_hh_attr": bias_hh_attr,
        }
        for layer in range(num_layers):
            width = (proj_size or hidden_size) * self.num_directions if layer else input_size
            cells = [make(width, hidden_size, **attrs) for _ in range(self.num_directions)]
            self.append(BiRNN(cells[0], cells[1], time_major) if len(cells) == 2 else RNN(cells[0], False, time_major))
            for cell, suffix in zip(cells, ("", "_reverse")):
                for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
                    setattr(self, f"{name}_l{layer}{suffix}", getattr(cell, name))

    def flatten_parameters(self) -> None:
        """A hint for libraries that want the weights side by side in memory, which no kernel here needs."""

    def forward(self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None) -> Any:
        """Returns the last layer's outputs, and each cell's last state, [layers * directions, batch, hidden]."""
        if initial_states is None:
            shape = (self.num_layers * self.num_directions, inputs.dims[1 if self.time_major else 0])
            widths = (self.proj_size or self.hidden_size, self.hidden_size)[: self.state_components]
            initial_states = [full(shape=(*shape, width), value=0, dtype=inputs.dtype) for width in widths]
        states = [initial_states] if isinstance(initial_states, Tensor) else list(initial_states)
        out, *states = (self._stepwise if self.proj_size else self._fused)(inputs, states, sequence_length)
        return out, tuple(states) if self.state_components == 2 else states[0]

    def _fused(self, inputs: Tensor, states: list[Tensor], lengths: Tensor | None) -> tuple[Tensor, ...]:
        suffixes = ("", "_reverse")[: self.num_directions]
        names = itertools.product(("weight", "bias"), range(self.num_layers), suffixes, ("ih", "hh"))
        params = [getattr(self, f"{kind}_{source}_l{layer}{suffix}") for kind, layer, suffix, source in names]
        out, *states = ops.rnn(
            inputs if self.time_major else move_axis(inputs, 0, 1),
            lengths,
            random.key() if self.training and self.dropout and self.num_layers > 1 else None,
            *states,
            *params,
            dropout_prob=float(self.dropout),
            is_bidirec=self.num_directions == 2,
            input_size=self.input_size,
            hidden_size=self.hidden_size,
            num_layers=self.num_layers,
            mode=self.mode,
            seed=0,
            is_test=not self.training,
        )
        return out if self.time_major else move_axis(out, 0, 1), *states

    def _stepwise(self, inputs: Tensor, states: list[Tensor], lengths: Tensor | None) -> tuple[Tensor, ...]:
        starts, both = tuple(zip(*[unbind(state, axis=0) for state in states])), self.num_directions == 2
        finals: list[Any] = []
        for depth, layer in enumerate(self):
            if depth:
                inputs = F.dropout(inputs, self.dropout, training=self.training)
            inputs, final = layer(inputs, starts[2 * depth : 2 * depth + 2] if both else starts[depth], lengths)
            finals += final if both else [final]
        return inputs, *[stack(*parts, axis=0) for parts in zip(*finals)]

    def extra_repr(self) -> str:
        options = [
            ("num_layers", self.num_layers, 1),
            ("time_major", self.time_major, False),
            ("dropout", self.dropout, 0),
        ]
        return f"{self.input_size}, {self.hidden_size}" + "".join(
            f", {key}={value}" for key, value, usual in options if value != usual
        )


class SimpleRNN(RNNBase):
    """Stacked layers of `SimpleRNNCell`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            f"RNN_{activation.upper()}", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs
        )
        self.activation = activation


class LSTM(RNNBase):
    """Stacked layers of `LSTMCell`.

    >>> out, (hidden, cell) = paddle.nn.LSTM(4, 8, direction="bidirect")(paddle.ones([2, 5, 4]))
    >>> list(out.shape), list(hidden.shape)
    ([2, 5, 16], [2, 2, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs, proj_size)


class GRU(RNNBase):
    """Stacked layers of `GRUCell`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs)
