"""Joining tensors, and splitting them."""

from __future__ import annotations

import itertools
import operator
from typing import Any

from paddle.base.arguments import (
    Name,
    Tensors,
    api,
    export,
    size_of,
    sizes_of,
    tensor_list,
    write_to,
)
from paddle.tensor.manipulation import atleast_1d, atleast_2d, atleast_3d, existing_axis, slice, unsqueeze
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.lookup import looked_up, looked_up_on_list
from yuloh.core.sizes import (
    floordiv,
    is_known,
    is_negative,
)
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew
from yuloh.ops import movement

_MOST_PARTS = 1 << 24


@looked_up_on_list
@api
def concat(x: Tensors, axis: Any = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Join tensors along an axis that they have. One with no axes counts as a vector.

    >>> paddle.concat([paddle.zeros([1]), paddle.ones([2])]).tolist()
    [0.0, 1.0, 1.0]
    """
    if isinstance(x, TensorArray):
        return write_to(out, x.concat(axis))
    tensors = tensor_list("concat", list(x) if isinstance(x, Tensor) and x.ndim else x)
    tensors = [part if part.dims else movement.flat(part) for part in tensors if part.dims != (0,)] or tensors
    return write_to(out, movement.concat(*tensors, axis=normalize_axis("concat", axis, tensors[0].ndim)))


cat = export(concat, "cat")
concatenate = export(concat, "concatenate")


@api
def stack(x: Tensors, axis: int = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> paddle.stack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    if isinstance(x, TensorArray):
        return write_to(out, x.stack(axis))
    tensors = tensor_list("stack", x)
    return write_to(out, movement.stack(*tensors, axis=normalize_axis("stack", axis, tensors[0].ndim + 1)))


@api
def hstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 1, or vectors end to end.

    >>> paddle.hstack([paddle.to_tensor([1, 2]), paddle.to_tensor([3])]).tolist()
    [1, 2, 3]
    """
    parts = [atleast_1d(part) for part in tensor_list("hstack", x)]
    return concat(parts, int(parts[0].ndim > 1))


@api
def vstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 0, with vectors as rows.

    >>> paddle.vstack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])]).tolist()
    [[1, 2], [3, 4]]
    """
    return concat([atleast_2d(part) for part in tensor_list("vstack", x)])


row_stack = export(vstack, "row_stack")


@api
def dstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 2, after `atleast_3d`.

    >>> paddle.dstack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])]).tolist()
    [[[1, 3], [2, 4]]]
    """
    return concat([atleast_3d(part) for part in tensor_list("dstack", x)], 2)


@api
def column_stack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 1, with vectors as columns.

    >>> paddle.column_stack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])]).tolist()
    [[1, 3], [2, 4]]
    """
    return concat([z if z.ndim > 1 else unsqueeze(movement.flat(z), 1) for z in tensor_list("column_stack", x)], 1)


@api
def block_diag(inputs: Tensors, name: Name = None) -> Tensor:
    """A matrix with these matrices, or rows, along its diagonal.

    >>> paddle.block_diag([paddle.to_tensor([[1, 2]]), paddle.to_tensor([[3]])]).tolist()
    [[1, 2, 0], [0, 0, 3]]
    """
    blocks = [atleast_2d(x) for x in tensor_list("block_diag", inputs)]
    if any(x.ndim > 2 for x in blocks):
        raise ValueError(f"block_diag: takes at most 2 axes each, not {[list(x.dims) for x in blocks]}")
    edges = list(itertools.accumulate((x.dims[1] for x in blocks), initial=0))
    margins = [((0, 0), (left, edges[-1] - right)) for left, right in itertools.pairwise(edges)]
    return movement.concat(*[movement.pad(x, paddings=pads, pad_value=0) for x, pads in zip(blocks, margins)], axis=0)


@api
def split(x: Tensor, num_or_sections: Any, axis: Any = 0, name: Name = None) -> list[Tensor]:
    """Copies of so many equal parts, or of parts of these sizes, of which one may be -1.

    >>> [part.tolist() for part in paddle.split(paddle.arange(3), [1, -1])]
    [[0], [1, 2]]
    """
    return list(_split(x, num_or_sections, axis=axis))


@looked_up
def _split(x: Tensor, num_or_sections: Any, axis: Any) -> tuple[Tensor, ...]:
    if isinstance(num_or_sections, float):
        raise DTypeError(f"split: num_or_sections must be an integer or a list of sizes, not {num_or_sections}")
    axis = existing_axis("split", x, axis)
    size = x.dims[axis]
    if isinstance(num_or_sections, (list, tuple)):
        sections = sizes_of(num_or_sections)
        if sections.count(-1) > 1:
            raise ArgumentError(f"split: only one of the sections {list(sections)} may be -1")
        total = sum(sections)
        sections = tuple(part + is_negative(part) * (size - total) for part in sections)
    else:
        count = operator.index(size_of(num_or_sections))
        if count < 1 or (is_known(size) and size % count):
            raise ArgumentError(f"split: axis {axis} of {list(x.dims)} does not divide into {count} equal parts")
        sections = (floordiv(size, count),) * count
    return movement.split(x, sections=sections, axis=axis)


@api
def chunk(x: Tensor, chunks: int, axis: Any = 0, name: Name = None) -> list[Tensor]:
    """`split` into equal parts.

    >>> [part.tolist() for part in paddle.chunk(paddle.arange(4), 2)]
    [[0, 1], [2, 3]]
    """
    return split(x, chunks, axis)


@api(indices_or_sections="num_or_indices", indices="num_or_indices", sections="num_or_indices")
def tensor_split(x: Tensor, num_or_indices: Any, axis: int = 0, name: Name = None) -> list[Tensor]:
    """Split into so many parts, the first of which may be longer by one, or before each of these positions.

    >>> [part.tolist() for part in paddle.tensor_split(paddle.arange(5), 2)]
    [[0, 1, 2], [3, 4]]
    """
    axis = existing_axis("tensor_split", x, axis)
    if isinstance(num_or_indices, (list, tuple)):
        cuts = sizes_of(num_or_indices)
    elif not isinstance(num_or_indices, int) or not 1 <= num_or_indices <= _MOST_PARTS:
        raise ArgumentError(f"tensor_split: takes from 1 to {_MOST_PARTS} parts, or a list, not {num_or_indices!r}")
    else:
        each = floordiv(x.dims[axis], num_or_indices)
        longer = x.dims[axis] - each * num_or_indices
        cuts = tuple(i * each + i - (i - longer) * is_negative(longer - i) for i in range(1, num_or_indices))
    return [slice(x, [axis], [start], [end]) for start, end in itertools.pairwise((0, *cuts, movement.END))]


@api
def hsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along a vector.

    >>> [part.tolist() for part in paddle.hsplit(paddle.to_tensor([[1, 2, 3]]), [1])]
    [[[1]], [[2, 3]]]
    """
    return tensor_split(x, num_or_indices, int(len(x.dims) > 1))


@api
def vsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 0 of at least two.

    >>> [part.tolist() for part in paddle.vsplit(paddle.eye(2), 2)]
    [[[1.0, 0.0]], [[0.0, 1.0]]]
    """
    if len(x.dims) < 2:
        raise ValueError(f"vsplit: x must have at least 2 axes, not shape {list(x.dims)}")
    return tensor_split(x, num_or_indices, 0)


@api
def dsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 2.

    >>> paddle.dsplit(paddle.ones([1, 2, 6]), 3)[0].shape
    paddle.Size([1, 2, 2])
    """
    return tensor_split(x, num_or_indices, 2)


@api
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each position along `axis`, without that axis.

    >>> [part.tolist() for part in paddle.unbind(paddle.to_tensor([[1, 2], [3, 4]]), 1)]
    [[1, 3], [2, 4]]
    """
    return list(movement.unbind(input, axis=existing_axis("unbind", input, size_of(axis))))


@api
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Copies of what `unbind` gives. `num` is the size of `axis`, for a graph that does not know it.

    >>> [part.tolist() for part in paddle.unstack(paddle.to_tensor([[1, 2], [3, 4]]))]
    [[1, 2], [3, 4]]
    """
    axis = existing_axis("unstack", x, axis)
    if num is not None:
        x = movement.reshape(x, shape=(*x.dims[:axis], num, *x.dims[axis + 1 :]))
    return [ew.assign(part) for part in unbind(x, axis)]
