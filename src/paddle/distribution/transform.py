"""Functions of random variables, with their inverses and the change of volume that they make."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

import paddle
from paddle.base.arguments import require_tensor
from paddle.distribution import constraint, variable
from paddle.distribution._formulas import sum_last
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.variable import Variable
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, scan
from yuloh.ops.activation import logsigmoid
from yuloh.ops.math import xlogy

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
]


class Type(enum.Enum):
    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A function of a random variable. Called on a distribution or a transform, it composes with that.

    A subclass gives `_forward`, `_inverse`, and one of `_forward_log_det_jacobian` and `_inverse_log_det_jacobian`.
    If it changes shapes or acts on whole vectors, it also gives `_forward_shape`, `_inverse_shape`, `_domain` and
    `_codomain`.

    >>> paddle.distribution.ExpTransform().inverse(paddle.ones([])).item()
    0.0
    """

    _type = Type.INJECTION
    _domain: Variable = variable.real
    _codomain: Variable = variable.real

    def __init__(self) -> None:
        super().__init__()

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def __call__(self, input: Any) -> Any:
        if isinstance(input, Distribution):
            return paddle.distribution.TransformedDistribution(input, [self])
        return ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)

    def _checked(self, x: Tensor, side: Variable) -> Tensor:
        require_tensor(type(self).__name__, "the argument", x)
        if x.ndim < side.event_rank:
            raise ValueError(f"{type(self).__name__}: takes at least {side.event_rank} axes, not shape {list(x.dims)}")
        return x

    def _checked_shape(self, shape: Sizes, side: Variable) -> Sizes:
        if not isinstance(shape, Sequence):
            raise TypeError(f"{type(self).__name__}: a shape must be a sequence, not {shape!r}")
        if len(shape) < side.event_rank:
            raise ValueError(f"{type(self).__name__}: takes at least {side.event_rank} axes, not shape {list(shape)}")
        return shape

    def forward(self, x: Tensor) -> Tensor:
        """The function's value."""
        return self._forward(self._checked(x, self._domain))

    def inverse(self, y: Tensor) -> Any:
        """The `x` for which `forward(x)` is `y`."""
        return self._inverse(self._checked(y, self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """The logarithm of the factor by which `forward` stretches volumes at `x`."""
        self._checked(x, self._domain)
        if not self._is_injective():
            raise NotImplementedError(f"{type(self).__name__} is not injective, so it has no forward_log_det_jacobian")
        if hasattr(self, "_forward_log_det_jacobian"):
            return self._forward_log_det_jacobian(x)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return -self._inverse_log_det_jacobian(self.forward(x))
        raise NotImplementedError(f"{type(self).__name__} defines neither of the two log_det_jacobian methods")

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        """The logarithm of the factor by which `inverse` stretches volumes at `y`."""
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(self._checked(y, self._codomain))
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Sizes) -> Sizes:
        """The shape that `forward` gives for an argument of `shape`."""
        return self._forward_shape(self._checked_shape(shape, self._domain))

    def inverse_shape(self, shape: Sizes) -> Sizes:
        """The shape that `inverse` gives for an argument of `shape`."""
        return self._inverse_shape(self._checked_shape(shape, self._codomain))

    def _forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no forward")

    def _inverse(self, y: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no inverse")

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return shape

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        return shape


def _listed(owner: str, transforms: Any) -> Sequence[Transform]:
    if not isinstance(transforms, Sequence) or not all(isinstance(each, Transform) for each in transforms):
        raise TypeError(f"{owner}: transforms must be a sequence of Transform objects, not {transforms!r}")
    return transforms


class AbsTransform(Transform):
    """`abs(x)`. Its inverse, and the log-determinant of that, are pairs: for the negative and the positive root."""

    _type = Type.SURJECTION
    _codomain = variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return (paddle.zeros([], y.dtype),) * 2


class AffineTransform(Transform):
    """`loc + scale * x`."""

    _type = Type.BIJECTION

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        require_tensor("AffineTransform", "loc", loc)
        require_tensor("AffineTransform", "scale", scale)
        self.loc, self.scale = loc, scale

    def _forward(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return movement.broadcast(abs(self.scale).log(), broadcast_shapes("AffineTransform", x.dims, self.scale.dims))

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return broadcast_shapes("AffineTransform", tuple(shape), self.loc.dims, self.scale.dims)

    _inverse_shape = _forward_shape


class ExpTransform(Transform):
    """`exp(x)`."""

    _type = Type.BIJECTION
    _codomain = variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x ** power`."""

    _type = Type.BIJECTION
    _codomain = variable.positive

    def __init__(self, power: Tensor) -> None:
        require_tensor("PowerTransform", "power", power)
        self.power = power

    def _forward(self, x: Tensor) -> Tensor:
        return x**self.power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return abs(self.power).log() + xlogy(self.power - 1, abs(x))

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return broadcast_shapes("PowerTransform", tuple(shape), self.power.dims)

    _inverse_shape = _forward_shape


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`."""

    _codomain = Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log() - (-y).log1p()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


class TanhTransform(Transform):
    """`tanh(x)`."""

    _type = Type.BIJECTION
    _codomain = Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return 2 * (math.log(2) - x + logsigmoid(2 * x))


class SoftmaxTransform(Transform):
    """The softmax of the last axis. It is not injective; `inverse` gives the logarithms."""

    _type = Type.OTHER
    _domain = variable.Independent(variable.real, 1)
    _codomain = Variable(False, 1, constraint.simplex)

    def _forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 probabilities: each takes a share of what those before it left. Zeros share equally."""

    _type = Type.BIJECTION
    _domain = variable.Independent(variable.real, 1)
    _codomain = Variable(False, 1, constraint.simplex)

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        return paddle.arange(x.dims[-1], 0, -1, x.dtype).log()

    def _log_pieces(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of each piece that is broken off, and of the share of the stick that it spares."""
        logits = x - self._offsets(x)
        spared = logsigmoid(-logits)
        return logsigmoid(logits) + scan.cumsum(spared, axis=x.ndim - 1, exclusive=True, reverse=False), spared

    def _forward(self, x: Tensor) -> Tensor:
        pieces, spared = self._log_pieces(x)
        return paddle.concat([pieces, spared.sum(-1, keepdim=True)], -1).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        # What is left of the stick is summed from its far end, and a total that is 1 but for rounding counts as 1.
        pieces, missing = y[..., :-1], 1 - y.sum(-1, keepdim=True)
        rounding = ew.where(abs(missing) < 16 * paddle.finfo(y.dtype).eps, ew.detach(missing), 0)
        left = scan.cumsum(y[..., 1:], axis=y.ndim - 1, exclusive=False, reverse=True) + (missing - rounding)
        return pieces.log() - left.log() + self._offsets(pieces)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        pieces, spared = self._log_pieces(x)
        return (pieces + spared).sum(-1)

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return (*shape[:-1], shape[-1] + 1)

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        return (*shape[:-1], shape[-1] - 1)


class ReshapeTransform(Transform):
    """Gives events of `in_event_shape` the shape `out_event_shape`."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sizes, out_event_shape: Sizes) -> None:
        self.in_event_shape, self.out_event_shape = tuple(in_event_shape), tuple(out_event_shape)
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            raise ValueError(f"ReshapeTransform: {in_event_shape} and {out_event_shape} must hold as many elements")
        self._domain = variable.Independent(variable.real, len(in_event_shape))
        self._codomain = variable.Independent(variable.real, len(out_event_shape))

    @staticmethod
    def _batch(shape: Sizes, event: Sizes) -> tuple[int, ...]:
        cut = len(shape) - len(event)
        if any(map(provably_unequal, shape[cut:], event)):
            raise ValueError(f"ReshapeTransform: shape {list(shape)} must end in {list(event)}")
        return tuple(shape[:cut])

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return self._batch(shape, self.in_event_shape) + self.out_event_shape

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        return self._batch(shape, self.out_event_shape) + self.in_event_shape

    def _forward(self, x: Tensor) -> Tensor:
        return movement.reshape(x, shape=self._forward_shape(x.dims))

    def _inverse(self, y: Tensor) -> Tensor:
        return movement.reshape(y, shape=self._inverse_shape(y.dims))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return paddle.zeros(self._batch(x.dims, self.in_event_shape), x.dtype)


class IndependentTransform(Transform):
    """`base`, with `reinterpreted_batch_rank` more axes counted as part of the event."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        _listed("IndependentTransform", [base])
        if reinterpreted_batch_rank < 1:
            raise ValueError(
                f"IndependentTransform: reinterpreted_batch_rank must be positive, not {reinterpreted_batch_rank}"
            )
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        self._domain = variable.Independent(base._domain, reinterpreted_batch_rank)
        self._codomain = variable.Independent(base._codomain, reinterpreted_batch_rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> Any:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return sum_last(self._base.forward_log_det_jacobian(x), self._reinterpreted_batch_rank)

    def forward_shape(self, shape: Sizes) -> Sizes:
        return self._base.forward_shape(shape)

    def inverse_shape(self, shape: Sizes) -> Sizes:
        return self._base.inverse_shape(shape)


class ChainTransform(Transform):
    """Each of `transforms` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = _listed("ChainTransform", transforms)
        taken = gained = 0  # the axes that the first must take, for each later one to find its own; and their change
        for each in transforms:
            taken = max(taken, each._domain.event_rank - gained)
            gained += each._codomain.event_rank - each._domain.event_rank
        if transforms:
            first, last = transforms[0]._domain, transforms[-1]._codomain
            self._domain = variable.Independent(first, taken - first.event_rank)
            self._codomain = variable.Independent(last, taken + gained - last.event_rank)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        rank, total = self._domain.event_rank, paddle.zeros([], x.dtype)
        for each in self.transforms:
            total = total + sum_last(each.forward_log_det_jacobian(x), rank - each._domain.event_rank)
            x, rank = each.forward(x), rank + each._codomain.event_rank - each._domain.event_rank
        return total

    def _forward_shape(self, shape: Sizes) -> Sizes:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape


class StackTransform(Transform):
    """One of `transforms` for each position along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        if not _listed("StackTransform", transforms) or not isinstance(axis, int):
            raise TypeError(f"StackTransform: takes at least one transform and an integer axis, not {axis!r}")
        self.transforms, self.axis = transforms, axis
        self._domain = variable.Stack([each._domain for each in transforms], axis)
        self._codomain = variable.Stack([each._codomain for each in transforms], axis)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _each(self, method: str, x: Tensor) -> Tensor:
        parts = x.unbind(self.axis)
        if len(parts) != len(self.transforms):
            raise ValueError(
                f"StackTransform: axis {self.axis} of {list(x.dims)} must have size {len(self.transforms)}"
            )
        return paddle.stack([getattr(each, method)(part) for each, part in zip(self.transforms, parts)], self.axis)

    def _forward(self, x: Tensor) -> Tensor:
        return self._each("forward", x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._each("inverse", y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._each("forward_log_det_jacobian", x)
