"""`x[index]` and `x[index] = value`, by NumPy's rules. Slices, integers and None give a view; tensors give a copy."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes, mutation, views
from yuloh.core.call import CALLS
from yuloh.core.errors import OutOfRangeError
from yuloh.core.lookup import SEVERAL, is_plain, learn
from yuloh.core.op import Op
from yuloh.core.partial_gradient import ViewGradient
from yuloh.core.sizes import Shape, Sym, is_known, is_negative, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing
from yuloh.ops.creation import constant
from yuloh.ops.movement import (
    END,
    broadcast,
    is_plain_gradient,
    reshape,
    slice_index,
    strided_slice,
    transpose,
    unbind,
    unslice,
)

_recent = CALLS.recent


def _bound(value: Any, default: int) -> Any:
    if value is None:
        return default
    if type(value) is int or isinstance(value, Sym):
        return value
    if isinstance(value, Tensor) and value.dtype.is_integer and value._spec.size == 1:
        return mutation.read_sizes(value)[0]
    return operator.index(value)


def _item(item: Any) -> Any:
    """One entry of an index as None, Ellipsis, a slice, a size or a tensor."""
    if type(item) in (int, slice, Sym) or item is None or item is ...:
        return item
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, (list, tuple, range, np.ndarray, bool, np.bool_)):
        empty = not isinstance(item, np.ndarray) and item in ([], (), range(0))
        item = constant(list(item) if isinstance(item, range) else item, dtypes.int64 if empty else None)
    if not isinstance(item, Tensor) or item.dtype.is_inexact:
        kind = f"a {item.dtype.label} tensor" if isinstance(item, Tensor) else type(item).__name__
        raise OutOfRangeError(f"an index holds integers, slices, None, ... and integer or bool tensors, not {kind}")
    if item.dtype.is_integer and not item.ndim:
        return mutation.read_sizes(item)[0]
    return item


def _axes_taken(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item.dtype is dtypes.bool_ else 1
    return item is not None and item is not ...


def _selected(x: Tensor, *, kept: tuple[int | None, ...], **bounds: Shape) -> Tensor:
    """Slices, then the axes in `kept`, where None is a new one. Those that are left out have been cut to size 1."""
    part = strided_slice(x, **bounds) if bounds["axes"] else x
    dims = part.dims
    shape = tuple([1 if axis is None else dims[axis] for axis in kept])
    return part if shape == dims and part is not x else reshape(part, shape=shape)


def _selected_spec(x: Spec, *, kept: tuple[int | None, ...], **bounds: Shape) -> Spec:
    dims = strided_slice.infer(x, **bounds).shape
    return Spec(tuple([1 if axis is None else dims[axis] for axis in kept]), x.dtype)


# In eager mode, both steps are one.
subscript = Op("subscript", rule=_selected_spec, body=_selected, view="always")


@subscript.staged_kernel
def _subscript_numpy(*, kept: tuple[int | None, ...], **bounds: Shape) -> Callable[[np.ndarray], np.ndarray]:
    count = max(*bounds["axes"], *[axis or 0 for axis in kept], 0) + 1
    index = [part if axis in kept else part.start for axis, part in enumerate(slice_index(count, **bounds)[:-1])]
    return operator.itemgetter((*index, ...)) if None not in kept else _with_new_axes((*index, ...), kept)


def _with_new_axes(index: tuple[Any, ...], kept: tuple[int | None, ...]) -> Callable[[np.ndarray], np.ndarray]:
    spread = (*[None if axis is None else slice(None) for axis in kept], ...)
    return lambda x: x[index][spread]


@subscript.gradient
def _subscript_vjp(grad: Tensor, x: Spec, *, kept: tuple[int | None, ...], **bounds: Shape) -> ew.Grads:
    if is_plain_gradient(grad, x):
        return (ViewGradient(x, _subscript_numpy(kept=kept, **bounds), grad._storage),)
    return (unslice(reshape(grad, shape=strided_slice.infer(x, **bounds).shape), shape=x.shape, **bounds),)


class Subscript:
    """An index, read against a shape: a basic part, which takes a view, then tensors that index that view."""

    def __init__(self, x: Tensor, index: Any) -> None:
        items = [_item(item) for item in (index if isinstance(index, tuple) else (index,))]
        spare = x.ndim - sum(map(_axes_taken, items))
        if spare < 0:
            raise OutOfRangeError(f"an index of {x.ndim - spare} axes is too long for a tensor of shape {list(x.dims)}")
        if sum(item is ... for item in items) > 1:
            raise OutOfRangeError("an index may hold only one ...")
        self.slices: list[tuple[Any, ...]] = []  # axis, start, end, step
        self.kept: list[int | None] = []  # for each axis of the view: the axis of x, or None for a new one
        self.positions: list[Any] = []  # those of the slices that were one size, as given
        self.tensors: dict[int, Tensor] = {}  # by axis of the view
        axis = 0
        for item in items:
            if type(item) is slice:
                self._slice(item, axis)
            elif item is None:
                self.kept.append(None)
            elif item is ...:
                self.kept += range(axis, axis + spare)
                axis += spare
            elif isinstance(item, Tensor):
                self._tensor(x, item, axis)
            else:
                self._position(x, item, axis)
            axis += _axes_taken(item)
        self.kept += range(axis, x.ndim)
        if self.tensors:
            # Integers count as index tensors when NumPy decides whether those stand together.
            fancy = [i for i, item in enumerate(items) if isinstance(item, (Tensor, int, Sym))]
            self.together = fancy[-1] - fancy[0] == len(fancy) - 1

    def _slice(self, item: slice, axis: int) -> None:
        step = operator.index(_bound(item.step, 1))
        if item.start is not None or item.stop is not None or step != 1:
            start, end = (0, END) if step > 0 else (END, -END)
            self.slices.append((axis, _bound(item.start, start), _bound(item.stop, end), step))
        self.kept.append(axis)

    def _position(self, x: Tensor, position: Any, axis: int) -> None:
        size = x.dims[axis]
        self.positions.append(position)
        if is_known(position, size) and not -size <= position < size:
            raise OutOfRangeError(f"index {position} is out of range for axis {axis} of shape {list(x.dims)}")
        if type(position) is int:
            self.slices.append((axis, position, position + 1 or END, 1))
        else:
            start = position + is_negative(position) * size
            self.slices.append((axis, start, start + 1, 1))

    def _tensor(self, x: Tensor, item: Tensor, axis: int) -> None:
        if item.dtype is not dtypes.bool_:
            indices: Any = [item]
        elif not item.ndim:
            self.tensors[len(self.kept)] = indexing.true_positions(item)
            self.kept.append(None)
            return
        elif any(map(provably_unequal, item.dims, x.dims[axis:])):
            raise OutOfRangeError(f"a mask {list(item.dims)} does not match shape {list(x.dims)} from axis {axis}")
        else:
            indices = unbind(indexing.nonzero(item), axis=1)
        for offset, positions in enumerate(indices):
            self.tensors[len(self.kept)] = positions
            self.kept.append(axis + offset)

    @property
    def bounds(self) -> dict[str, tuple[Any, ...]]:
        axes, starts, ends, strides = zip(*self.slices) if self.slices else ((), (), (), ())
        return {"axes": axes, "starts": starts, "ends": ends, "strides": strides}

    def view(self, x: Tensor) -> Tensor:
        is_one_step = not self.slices or self.kept == list(range(x.ndim)) or STATE.recorder is not None
        return (_selected if is_one_step else subscript)(x, kept=tuple(self.kept), **self.bounds)

    def computed_index(self, x: Tensor) -> tuple[Tensor, int] | None:
        """The `i` of `x[..., i]` and its axis, if a loop or a branch that is being recorded computes it."""
        recorder: Any = STATE.recorder
        is_one_position = len(self.positions) == len(self.slices) == 1 and len(self.kept) == x.ndim - 1
        if not is_one_position or self.tensors or not hasattr(recorder, "region_serial"):
            return None
        index = recorder.as_index(self.positions[0])
        return None if index is None else (index, self.slices[0][0])

    def arranged(self, view: Tensor) -> tuple[Tensor, int, tuple[int, ...] | None]:
        """The view with the indexed axes side by side, the first of those, and the permutation that this took."""
        if self.together:
            return view, next(iter(self.tensors)), None
        perm = (*self.tensors, *[axis for axis in range(view.ndim) if axis not in self.tensors])
        return transpose(view, perm=perm), 0, perm


def getitem(x: Tensor, index: Any) -> Tensor:
    """As `looked_up` would, but a slice has no hash, and True is not 1."""
    kind = type(index)
    if kind is slice:
        parts: Any = index.start, index.stop, index.step
    elif kind is tuple:
        parts = ()
        for item in index:
            parts += (
                item if type(item) is int else (item.start, item.stop, item.step) if type(item) is slice else (item,),
            )
    else:
        parts = index
    key: Any = kind, parts, STATE.mode, x._spec, x._storage.place
    try:
        call = _recent(key)
    except TypeError:
        call = SEVERAL
    if call is not None and call is not SEVERAL:
        return call.run(x)  # type: ignore[no-any-return]
    return _getitem(x, index) if call is SEVERAL or not is_plain([parts]) else learn(key, (x,), _getitem, x, index)


def _getitem(x: Tensor, index: Any) -> Tensor:
    if isinstance(index, Tensor) and index.dtype is dtypes.bool_ and index.dims == x.dims:
        return indexing.masked_select(x, index)
    selection = Subscript(x, index)
    view = selection.view(x)
    if computed := selection.computed_index(x):  # a lookup leaves all sizes fixed, so that the loop is one plan
        return views.stand_in(indexing.take_at(x, computed[0], axis=computed[1], name="getitem"), view)
    if not selection.tensors:
        return view
    view, axis, _ = selection.arranged(view)
    return indexing.take_at(view, *selection.tensors.values(), axis=axis, name="getitem")


def _fitted(value: Any, x: Tensor, ndim: int) -> Tensor:
    """`value` in the type of `x`, without the leading axes of size 1 that the selection lacks."""
    tensor = ew.to(value, x.dtype) if isinstance(value, Tensor) else constant(value, x.dtype)
    extra = tensor.ndim - ndim
    return reshape(tensor, shape=tensor.dims[extra:]) if extra > 0 and set(tensor.dims[:extra]) == {1} else tensor


def setitem(x: Tensor, index: Any, value: Any) -> None:
    mutation.check_writable("setitem", x)
    if isinstance(index, Tensor) and index.dtype is dtypes.bool_ and index.dims == x.dims and STATE.recorder:
        if not isinstance(value, (Tensor, np.ndarray, list, tuple)):
            # With no size that depends on the data, this fuses with its neighbours.
            mutation.write("setitem", x, ew.where(index, constant(value, x.dtype), x))
            return
    selection = Subscript(x, index)
    view = selection.view(x)
    if selection.tensors:
        arranged, axis, perm = selection.arranged(view)
        indices = list(selection.tensors.values())
        shape = indexing.taken_shape("setitem", arranged._spec, [index._spec for index in indices], axis)
        value = _fitted(value, x, len(shape))
        indexing.check_fits("setitem", value.dims, shape)
        if mutation.is_plain_write(x, value):
            indexing.put_into(array_of(arranged), array_of(value), [array_of(i) for i in indices], axis, "setitem")
            x._storage.owner.version += 1
            return
        value = indexing.put_at(arranged, value, *indices, axis=axis, combine="assign", name="setitem")
        value = value if perm is None else transpose(value, perm=tuple(map(perm.index, range(len(perm)))))
    else:
        value = _fitted(value, x, view.ndim)
        indexing.check_fits("setitem", value.dims, view.dims)
        if mutation.is_plain_write(x, value):
            np.copyto(array_of(view), array_of(value))
            x._storage.owner.version += 1
            return
    if view._storage.base is not None:
        mutation.write("setitem", view, broadcast(value, view.dims))
        return
    # A graph has no memory to write through, so the whole tensor takes a new value.
    if computed := selection.computed_index(x):
        index, axis = computed
        mutation.write("setitem", x, indexing.put_at(x, value, index, axis=axis, combine="assign", name="setitem"))
        return
    sizes = dict(zip(selection.kept, view.dims))
    value = reshape(broadcast(value, view.dims), shape=tuple(sizes.get(axis, 1) for axis in range(x.ndim)))
    mutation.write("setitem", x, indexing.set_slice(x, value, **selection.bounds))


setattr(Tensor, "__getitem__", getitem)  # noqa: B010
setattr(Tensor, "__setitem__", setitem)  # noqa: B010
