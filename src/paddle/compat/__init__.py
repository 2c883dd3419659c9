"""Functions with PyTorch's conventions, where those clash with Paddle's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import paddle
from paddle._lazy import lazy_attributes
from paddle.base.arguments import require_tensor, size_of, sizes_of, write_to
from paddle.tensor.search import chosen
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import provably_less
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import linalg, search

__all__ = ["equal", "max", "median", "min", "nanmedian", "seed", "slogdet", "sort", "split", "unique"]
__getattr__ = lazy_attributes(
    __name__, {"paddle.compat.proxy": "disable_torch_proxy enable_torch_proxy use_torch_proxy_guard"}
)


class MinMaxRetType(NamedTuple):
    values: Tensor
    indices: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class MedianRetType(MinMaxRetType):
    __slots__ = ()


class SortRetType(MinMaxRetType):
    __slots__ = ()


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are equal.

    >>> paddle.compat.equal(paddle.ones([2]), paddle.ones([1]))
    False
    """
    return bool(paddle.equal_all(input, other))


def _extreme(whole: Callable[..., Tensor], pairwise: Callable[..., Tensor], position: Callable[..., Tensor]) -> Any:
    def function(x: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
        if isinstance(dim, Tensor) or other is not None:
            return pairwise(x, dim if other is None else other)
        if dim is None:
            return whole(x, keepdim=keepdim)
        positions = position(x, dim, keepdim=True)
        return MinMaxRetType(*chosen(x, positions, normalize_axis(position.__name__, dim, x.ndim), keepdim))

    return function


def max(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """The largest element; given `dim` and `keepdim`, those along it and their positions; or given `other`, `maximum`.

    >>> paddle.compat.max(paddle.to_tensor([[1, 9], [7, 2]]), 1).indices.tolist()
    [1, 0]
    """
    return write_to(out, _extreme(paddle.amax, paddle.maximum, paddle.argmax)(input, *args, **kwargs))


def min(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """Like `max`, for the smallest.

    >>> paddle.compat.min(paddle.to_tensor([[1, 9], [7, 2]]), dim=0).values.tolist()
    [1, 2]
    """
    return write_to(out, _extreme(paddle.amin, paddle.minimum, paddle.argmin)(input, *args, **kwargs))


def median(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """The middle element, or the lower of two. Along a `dim`, its position too.

    >>> paddle.compat.median(paddle.to_tensor([4, 1, 3, 2])).item()
    2
    """
    found = paddle.median(input, dim, keepdim, "min")
    return write_to(out, found if dim is None else MedianRetType(*found))


def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """The `median` of the elements that are not NaN.

    >>> paddle.compat.nanmedian(paddle.to_tensor([paddle.nan, 3, 2])).item()
    2.0
    """
    found = paddle.nanmedian(input, dim, keepdim, "min")
    return write_to(out, found if dim is None else MedianRetType(*found))


def seed() -> int:
    """Seed the generator from the system's entropy, and return the seed.

    >>> paddle.compat.seed() == paddle.random.initial_seed()
    True
    """
    return paddle.Generator().seed()


def slogdet(x: Tensor, out: Any = None) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude.

    >>> paddle.compat.slogdet(-paddle.eye(3)).sign.item()
    -1.0
    """
    return write_to(out, SlogdetResult(*linalg.sign_and_logdet(x)))


def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Any = None) -> Any:
    """The sorted values, and their positions.

    >>> paddle.compat.sort(paddle.to_tensor([3, 1, 2])).indices.tolist()
    [1, 2, 0]
    """
    require_tensor("sort", "input", input)
    axis = normalize_axis("sort", dim, input.ndim)
    return write_to(out, SortRetType(*search.argsort(input, axis=axis, descending=bool(descending))))


def split(tensor: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Parts of one size, of which the last may be shorter, or of each of these sizes.

    >>> [part.tolist() for part in paddle.compat.split(paddle.arange(3), 2)]
    [[0, 1], [2]]
    """
    require_tensor("split", "tensor", tensor)
    sizes, dim = sizes_of(split_size_or_sections), size_of(dim)
    listed = isinstance(split_size_or_sections, (list, tuple))
    if not tensor.ndim or any(provably_less(size, 0 if listed else 1) for size in sizes):
        raise ArgumentError(f"split: cannot cut {list(tensor.dims)} into parts of size {split_size_or_sections}")
    if not listed:
        count, rest = divmod(int(tensor.dims[normalize_axis("split", dim, tensor.ndim)]), sizes[0])
        sizes = sizes * count + ((rest,) if rest > 0 or not count else ())
    return tuple(paddle.split(tensor, sizes, dim))


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """`paddle.unique`, with PyTorch's order of arguments.

    >>> paddle.compat.unique(paddle.to_tensor([2, 1, 2])).tolist()
    [1, 2]
    """
    return paddle.unique(input, False, return_inverse, return_counts, dim)
