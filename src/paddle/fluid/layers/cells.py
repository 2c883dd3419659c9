"""Recurrent cells that make their parameters when they are first called, and the loops that drive them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import paddle
from paddle.nn import decode
from paddle.nn.functional import linear
from paddle.nn.layer import rnn as layers
from paddle.static.nn.common import Maker
from paddle.utils import unique_name
from yuloh.core.tensor import Tensor


class RNNCell:
    """One step of a recurrence: `call(inputs, states)` returns the outputs and the new states."""

    state_shape = layers.RNNCellBase.state_shape
    state_dtype = layers.RNNCellBase.state_dtype
    get_initial_states = layers.RNNCellBase.get_initial_states

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)


class _Gated(RNNCell):
    def __init__(self, unit: str, hidden_size: int, attrs: Any, activations: Any, dtype: Any) -> None:
        self.hidden_size, self._attrs = hidden_size, attrs
        self._gate, self._activation = activations[0] or paddle.sigmoid, activations[1] or paddle.tanh
        self._make, self._maps = Maker(unit, None, dtype), list[Any]()

    def _mapped(self, which: int, width: int, *parts: Tensor) -> Tensor:
        x = paddle.concat(list(parts), 1)
        if which == len(self._maps):
            weight, bias = (_suffixed(attr, which) for attr in self._attrs)
            self._maps.append((self._make.weight([x.dims[1], width], weight), self._make.bias([width], bias)))
        return linear(x, *self._maps[which])


def _suffixed(attr: Any, which: int) -> Any:
    """A name that the user gave serves the first map, and must not make the second share its tensor."""
    attr = copy.copy(paddle.ParamAttr._to_attr(attr))
    if which and attr and attr.name:
        attr.name += "_candidate"
    return attr


class GRUCell(_Gated):
    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Any = None,
        activation: Any = None,
        dtype: Any = "float32",
        name: str = "GRUCell",
    ) -> None:
        attrs, activations = (param_attr, bias_attr), (gate_activation, activation)
        super().__init__(f"{name}/BasicGRUUnit", hidden_size, attrs, activations, dtype)

    @property
    def state_shape(self) -> Any:
        return [self.hidden_size]

    def call(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        reset, keep = self._gate(self._mapped(0, 2 * self.hidden_size, inputs, states)).split(2, 1)
        news = self._activation(self._mapped(1, self.hidden_size, inputs, reset * states))
        hidden = keep * states + (1 - keep) * news
        return hidden, hidden


class LSTMCell(_Gated):
    def __init__(
        self,
        hidden_size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        gate_activation: Any = None,
        activation: Any = None,
        forget_bias: float = 1.0,
        dtype: Any = "float32",
        name: str = "LSTMCell",
    ) -> None:
        attrs, activations = (param_attr, bias_attr), (gate_activation, activation)
        super().__init__(f"{name}/BasicLSTMUnit", hidden_size, attrs, activations, dtype)
        self._forget_bias = forget_bias

    @property
    def state_shape(self) -> Any:
        return [[self.hidden_size], [self.hidden_size]]

    def call(self, inputs: Tensor, states: Any) -> tuple[Tensor, list[Tensor]]:  # type: ignore[override]
        enter, news, keep, show = self._mapped(0, 4 * self.hidden_size, inputs, states[0]).split(4, 1)
        cell = states[1] * self._gate(keep + self._forget_bias) + self._gate(enter) * self._activation(news)
        hidden = self._activation(cell) * self._gate(show)
        return hidden, [hidden, cell]


def _sharing_parameters(step: Callable[..., Any]) -> Callable[..., Any]:
    """`step`, with the same generated names in each call. Paddle calls it once, and here a loop calls it again."""
    ids = unique_name.generator.ids
    first: dict[str, int] | None = None

    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal first
        if first is None:
            first = dict(ids)
            return step(*args, **kwargs)
        reached = dict(ids)
        ids.clear()
        ids.update(first)
        try:
            return step(*args, **kwargs)
        finally:
            ids.update({key: max(count, ids[key]) for key, count in reached.items()})

    return run


def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> Any:
    """The outputs of `cell` at each step, and its last states."""
    if initial_states is None:
        initial_states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=int(time_major))
    step = _sharing_parameters(cell)
    return layers.rnn(step, inputs, initial_states, sequence_length, time_major, is_reverse, **kwargs)


def dynamic_decode(decoder: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """`paddle.nn.dynamic_decode`, for a decoder whose step may call layers that make parameters."""
    sharing = copy.copy(decoder)
    sharing.step = _sharing_parameters(sharing.step)
    return decode.dynamic_decode(sharing, *args, **kwargs)
