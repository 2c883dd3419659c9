"""What every distribution has, and how it reads its arguments."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import require_tensor, sizes_of
from paddle.framework.dtype import dtype_or_default
from paddle.tensor.attribute import shown
from yuloh.core.dtypes import real_dtype
from yuloh.core.errors import DTypeError
from yuloh.core.promotion import promote_types, result_dtype
from yuloh.core.sizes import Shape
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import elementwise as ew
from yuloh.ops import movement

Sizes = Sequence[int]


class Distribution:
    """A batch, of `batch_shape`, of distributions whose events have `event_shape`. Subclass it for your own."""

    _may_be_complex: tuple[str, ...] = ()  # the names of such parameters

    def __init__(self, batch_shape: Sizes = (), event_shape: Sizes = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> Sizes:
        return tuple(map(shown, self._batch_shape))

    @property
    def event_shape(self) -> Sizes:
        return tuple(map(shown, self._event_shape))

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    def sample(self, shape: Sizes = []) -> Tensor:
        """Draws of shape `shape + batch_shape + event_shape`, through which no gradient flows."""
        with paddle.no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sizes = []) -> Tensor:
        """Draws that are differentiable functions of the parameters."""
        raise self._lacks("reparameterized sampler")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        """The Kullback-Leibler divergence from `other`."""
        return paddle.distribution.kl_divergence(self, other)

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the mass, at `value`."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density, or the mass, at `value`."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """`prob`."""
        return self.prob(value)

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    def _extend_shape(self, sample_shape: Sizes) -> Shape:
        if not isinstance(sample_shape, (Sequence, Tensor, np.ndarray)):
            raise TypeError(f"{type(self).__name__}: the shape of a sample must be a sequence, not {sample_shape!r}")
        return sizes_of(sample_shape) + self._batch_shape + self._event_shape

    def _parameters(self, *, sequences: bool = True, **given: Any) -> list[Tensor]:
        """Numbers, tensors and maybe `sequences` as floating-point tensors of one precision, broadcast together."""
        owner = type(self).__name__
        kinds = (Tensor, numbers.Number, list, tuple, np.ndarray) if sequences else (Tensor, numbers.Real)
        tensors, dtype = [], None
        for name, value in given.items():
            if not isinstance(value, kinds):
                raise DTypeError(f"{owner}: {name} must be a number or a Tensor, not {type(value).__name__}")
            typed = isinstance(value, (Tensor, np.ndarray))
            tensor = value if isinstance(value, Tensor) else paddle.to_tensor(np.asarray(value))
            if tensor.dtype.is_complex and name not in self._may_be_complex:
                raise DTypeError(f"{owner}: {name} must be real, not {tensor.dtype.label}")
            if typed and tensor.dtype.is_inexact:
                dtype = promote_types(dtype or real_dtype(tensor.dtype), real_dtype(tensor.dtype))
            tensors.append(tensor)
        self.dtype = dtype = dtype_or_default(dtype)
        shape = broadcast_shapes(owner, *[x.dims for x in tensors])
        wanted = [promote_types(dtype, paddle.complex64) if x.dtype.is_complex else dtype for x in tensors]
        return [movement.broadcast(ew.to(x, kind), shape) for x, kind in zip(tensors, wanted)]

    def _require_positive(self, **given: Any) -> None:
        """Check parameters as they were given, so that a graph's constants are checked too."""
        for name, value in given.items():
            if not (isinstance(value, Tensor) and value.is_symbolic):
                if not (np.asarray(array_of(value) if isinstance(value, Tensor) else value) > 0).all():
                    raise ValueError(f"{type(self).__name__}: every element of {name} must be positive")

    def _value(self, value: Any) -> Tensor:
        """A point to evaluate at, which must be a tensor."""
        require_tensor(type(self).__name__, "value", value)
        return value if value.dtype.is_inexact else ew.to(value, self.dtype)

    def _narrowed(self, wide: Tensor, other: Any) -> Tensor:
        """A result in float64, in the type that the parameters give with a value, or with another distribution's."""
        specs = [x.spec if isinstance(x, Tensor) else Spec(x._extend_shape(()), x.dtype) for x in (self, other)]
        return ew.to(wide, result_dtype(specs))
