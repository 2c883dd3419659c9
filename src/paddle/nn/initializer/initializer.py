"""What initializers share."""

from __future__ import annotations

import math
from typing import Any

from yuloh.core import mutation
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

# The initializers that `set_global_initializer` chose, by whether the parameter is a bias.
GLOBAL: dict[bool, Any] = {False: None, True: None}


class Initializer:
    """Called with a tensor, fills it. Subclasses define `_values`, or `forward` to do the writing themselves."""

    def __call__(self, param: Tensor, block: Any = None) -> Any:
        return self.forward(param, block)

    def forward(self, var: Tensor, block: Any = None) -> Any:
        with using(grad_enabled=False, autocast=None):
            mutation.store(var, ew.to(self._values(var.spec), var.dtype))

    def _values(self, spec: Spec) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def _compute_fans(self, var: Any) -> tuple[int, int]:
        """Inputs and outputs per unit, for a matrix [in, out] or a filter [out, in, ...]."""
        shape = tuple(var.shape)
        if len(shape) <= 2:
            return (shape[0], shape[-1]) if shape else (1, 1)
        return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])


def set_global_initializer(weight_init: Initializer | None, bias_init: Initializer | None = None) -> None:
    """Replace the layers' own defaults for the parameters made from now on. None restores them."""
    if not all(isinstance(given, (Initializer, type(None))) for given in (weight_init, bias_init)):
        raise TypeError(f"set_global_initializer: {weight_init!r} and {bias_init!r} must be initializers or None")
    GLOBAL.update({False: weight_init, True: bias_init})


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's deviation that offsets `nonlinearity`. `param` is the slope of "leaky_relu".

    >>> paddle.nn.initializer.calculate_gain("leaky_relu", 1.0)
    1.0
    """
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 3 / 4}
    convolutions = [
        f"conv{form.format(rank)}" for rank in (1, 2, 3) for form in ("{}d", "{}d_transpose", "_transpose{}d")
    ]
    gains |= dict.fromkeys(["sigmoid", "linear", *convolutions], 1)
    if nonlinearity not in gains:
        raise ValueError(f"calculate_gain: nonlinearity must be one of {list(gains)}, not {nonlinearity!r}")
    return gains[nonlinearity]
