"""What an op is, as far as a pass over a graph needs to know. An op declares it with `kind=`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yuloh.core.op import Op
    from yuloh.core.sizes import Dim
    from yuloh.core.tensor import Tensor


@dataclass(frozen=True, kw_only=True)
class Kind:
    """An op that passes treat as opaque. With `copies`, it computes nothing: it moves, picks or converts elements.

    With `picks`, it reads little of its first operand. `calls` is how often a program that uses it is bound to call it,
    so that a smaller call repays generated code.
    """

    copies: bool = False
    picks: bool = False
    calls: int = 1


@dataclass(frozen=True, kw_only=True)
class Elementwise(Kind):
    """Each element of the result depends on the same element of each operand, after broadcasting.

    - `formula`: the same function of real tensors, in other elementwise ops. Wherever a target has no instruction for
      the op, or a file format no name, the op is fused, saved or exported as this.
    - `costly`: it takes longer than a trip through memory, so a result is kept rather than computed twice.
    - `exact`: it is correctly rounded, so NumPy and every target give the same bits.
    """

    formula: Callable[..., Tensor] | None = None
    costly: bool = False
    exact: bool = False


@dataclass(frozen=True, kw_only=True)
class Reduction(Kind):
    """It joins the elements along the attribute `axis` with the elementwise op `combine`, in any order.

    `identity` changes nothing when it is joined. For integers, an infinity stands for the type's limit.
    """

    combine: Op
    identity: float


@dataclass(frozen=True, kw_only=True)
class Product(Kind):
    """A sum of products of two operands. `multiplications` counts them, from the specs of both and of the result."""

    multiplications: Callable[..., Dim]


@dataclass(frozen=True, kw_only=True)
class Source(Kind):
    """It makes a tensor from its attributes, and perhaps a random key, so no operand says where the result belongs."""


OPAQUE = Kind()
COPY = Kind(copies=True)
PICK = Kind(picks=True)
SOURCE = Source()
EACH_TOKEN = Kind(calls=128)  # in every layer of a language model
