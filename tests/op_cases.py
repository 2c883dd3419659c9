"""Table-driven op tests. A `Case` pairs a call with what NumPy or SciPy says that it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

import paddle
from paddle import testing

_noise = np.random.default_rng(0)


def normal(*shape, dtype="float64"):
    real, imag = _noise.standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if "complex" in dtype else real, dtype)


def uniform(low, high, *shape):
    return np.asarray(_noise.uniform(low, high, shape))


def integers(low, high, *shape):
    return np.asarray(_noise.integers(low, high, shape))


@dataclass
class Case:
    """`function(*inputs, **options)` must equal `want(*inputs)`, and have right gradients up to `order`."""

    name: str
    function: Callable
    inputs: list
    options: dict = field(default_factory=dict)
    want: Callable = None
    order: int = 2
    symbolic: bool = True  # False for an op that needs a size to be built

    def call(self, *tensors):
        return self.function(*tensors, **self.options)

    def check(self):
        modes = ["eager", "static", "decomposed", *["symbolic"] * self.symbolic]
        testing.check_output(self.call, self.inputs, self.want(*self.inputs), modes=modes)
        if any(x.dtype.kind in "fc" for x in self.inputs):
            testing.check_gradients(self.call, self.inputs, order=self.order, modes=["eager", *modes[2:]])

    def check_compiled(self):
        """Generated kernels are for single precision."""
        inputs = [x.astype("float32") if x.dtype == "float64" else x for x in self.inputs]
        for found, wanted in zip(testing.run(self.call, inputs, "compiled"), testing.run(self.call, inputs)):
            testing.assert_close(found, wanted, 1e-4, 1e-5)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def check_refusal(call, error, words):
    """Bad input must raise `error`, with `words` in its message, in both modes."""
    with pytest.raises(error, match=words):
        call()
    with pytest.raises(error, match=words):
        testing.run(lambda: call(), [], "static")
    assert paddle.in_dynamic_mode()
