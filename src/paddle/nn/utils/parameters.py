"""Many parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from yuloh.core import mutation
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import concat, reshape, split


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of the parameters' elements, end to end."""
    with using(grad_enabled=False):
        vector = concat(*[param.flatten() for param in parameters], axis=0)
    vector.stop_gradient = False
    return vector


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor], name: str | None = None) -> None:
    """Fill the parameters from what `parameters_to_vector` gave.

    >>> layer = paddle.nn.Linear(1, 2)
    >>> paddle.nn.utils.vector_to_parameters(paddle.arange(4.0), layer.parameters())
    >>> layer.bias.tolist()
    [2.0, 3.0]
    """
    params = list(parameters)
    with using(grad_enabled=False):
        for param, part in zip(params, split(vec, sections=tuple(x.spec.size for x in params), axis=0)):
            mutation.store(param, reshape(ew.to(part, param.dtype), shape=param.dims))
