"""The Kullback-Leibler divergence, chosen by the classes of both distributions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddle.distribution.distribution import Distribution
from paddle.distribution.exponential_family import ExponentialFamily
from yuloh.core.tensor import Tensor

Divergence = Callable[[Any, Any], Tensor]

_REGISTER_TABLE: dict[tuple[type, type], Divergence] = {}


def register_kl(cls_p: type, cls_q: type) -> Callable[[Divergence], Divergence]:
    """Decorate the function that `kl_divergence` calls for these two classes and their subclasses."""
    if not (issubclass(cls_p, Distribution) and issubclass(cls_q, Distribution)):
        raise TypeError(f"register_kl: {cls_p.__name__} and {cls_q.__name__} must be subclasses of Distribution")

    def register(function: Divergence) -> Divergence:
        _REGISTER_TABLE[cls_p, cls_q] = function
        return function

    return register


def own_kl(cls: Any) -> Any:
    """Decorate a class whose `kl_divergence` method serves for two of its kind, and refuses any other."""
    formula = cls.kl_divergence

    @functools.wraps(formula)
    def checked(self: Any, other: Any) -> Any:
        if not isinstance(other, cls):
            raise TypeError(f"{type(self).__name__}.kl_divergence: other must be a {cls.__name__}, not {other!r}")
        return formula(self, other)

    cls.kl_divergence = register_kl(cls, cls)(checked)
    return cls


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean, under `p`, of `log(p / q)`.

    >>> Normal = paddle.distribution.Normal
    >>> paddle.distribution.kl_divergence(Normal(0.0, 1.0), Normal(2.0, 1.0)).item()
    2.0
    """
    for left in type(p).__mro__:
        for right in type(q).__mro__:
            if (left, right) in _REGISTER_TABLE:
                return _REGISTER_TABLE[left, right](p, q)
    raise NotImplementedError(
        f"kl_divergence: there is no formula for {type(p).__name__} and {type(q).__name__}; add one with register_kl"
    )


@register_kl(ExponentialFamily, ExponentialFamily)
def _kl_expfamily_expfamily(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    """Within one family, it is how far the log normalizer at `q` lies above its tangent at `p`."""
    if type(p) is not type(q):
        raise NotImplementedError(f"kl_divergence: {type(p).__name__} and {type(q).__name__} are different families")
    shifts = [to - start for start, to in zip(p._natural_parameters, q._natural_parameters)]
    return q._log_normalizer(*q._natural_parameters) - p._tangent(shifts)
