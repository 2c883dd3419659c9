"""The tensor. `yuloh.ops` gives it arithmetic operators, and `paddle` its methods.

Its fields are the engine's. `paddle` uses the properties and functions here, and in `tape`, `backward` and `views`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import DTypeError
from yuloh.core.sizes import Shape
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage

if TYPE_CHECKING:
    from yuloh.core.members import Members
    from yuloh.core.tape import Node
    from yuloh.core.views import Origin
else:
    Members = object  # only a stub, of what `paddle` attaches


class Tensor(Members):
    """An array of one data type that records the ops it passes through, for gradients."""

    # The defaults live on the class, so that making a tensor sets two attributes.
    _storage: Storage
    _spec: Spec
    stop_gradient = True
    _node: Node | None = None  # what made it, or what collects its gradient if it is a leaf
    _index = 0  # which result of `_node`
    _origin: Origin | None = None  # set on views
    _version_offset = 0  # in-place ops that moved it to other storage, or only changed its shape
    _grad: Tensor | None = None
    _grad_is_zero = False  # a cleared gradient, which takes no memory until it is read
    _has_sparse_grad = False  # a table that is read with `sparse=True`
    _after_grad: tuple[Callable[[], None], ...] = ()  # called when a backward pass has added to `_grad`

    __array_priority__ = 1000
    __hash__ = object.__hash__

    @property
    def spec(self) -> Spec:
        return self._spec

    @property
    def is_symbolic(self) -> bool:
        """Whether it is a value of a graph, which has no elements yet."""
        return self._storage.symbolic

    @property
    def dtype(self) -> DType:
        return self._spec.dtype

    @property
    def dims(self) -> Shape:
        """The shape as the engine sees it: a tuple, with symbols for unknown sizes."""
        return self._spec.shape

    @property
    def ndim(self) -> int:
        return len(self._spec.shape)

    if TYPE_CHECKING:

        def __init__(self, *args: Any, **kwargs: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
        def __getitem__(self, index: Any) -> Tensor: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Any: ...
        def __int__(self) -> int: ...
        def __index__(self) -> int: ...
        def __float__(self) -> float: ...
        def __neg__(self) -> Tensor: ...
        def __add__(self, other: Any) -> Tensor: ...

        __invert__ = __abs__ = __neg__
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __matmul__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = __add__

        def __eq__(self, other: Any) -> Any: ...
        def __ne__(self, other: Any) -> Any: ...


Storage.handle = Tensor
FIELDS = {"_storage", "_spec", "_node", "_index", "_origin", "_version_offset", "_grad", "_grad_is_zero", "_after_grad"}


class NotDense(Tensor):
    """A tensor that has a spec but no storage, so that whatever takes it for a dense one says what is wrong."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    @property
    def _storage(self) -> Storage:  # type: ignore[override]
        raise DTypeError("this takes a dense tensor, not a sparse one; use paddle.sparse, or convert with to_dense()")


def wrap(storage: Storage, spec: Spec) -> Tensor:
    """A new tensor on `storage`, with no history."""
    tensor: Tensor = object.__new__(storage.handle)
    tensor._storage = storage
    tensor._spec = spec
    return tensor


def storage_of(tensor: Tensor) -> Storage:
    return tensor._storage


def alias(tensor: Tensor) -> Tensor:
    """Another tensor on the same storage, with no history."""
    return wrap(tensor._storage, tensor._spec)


def repoint(tensor: Tensor, storage: Storage, spec: Spec | None = None) -> None:
    """Move `tensor` to other storage, unseen by autograd. Its aliases stay on the old."""
    tensor._storage, tensor._origin = storage, None
    if spec is not None:
        tensor._spec = spec


def own_attributes(tensor: Tensor) -> dict[str, Any]:
    """What has been set on it beside its data and its history, such as its name."""
    return {name: value for name, value in vars(tensor).items() if name not in FIELDS}


def from_array(array: np.ndarray) -> Tensor:
    """A tensor that takes ownership of `array`, with no copy. uint16 is read as the bits of bfloat16."""
    dtype = as_dtype(array.dtype)
    if array.dtype != dtype.numpy:
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        array = native.view(dtype.numpy)
    return wrap(Storage(array), Spec(array.shape, dtype))


def array_of(tensor: Tensor) -> np.ndarray:
    """The tensor's own memory, to read at once: it may be in any order, and may move later."""
    return tensor._storage.array


def to_array(tensor: Tensor) -> np.ndarray:
    """A row-major copy, with integers for the bits of the types that NumPy lacks."""
    return np.array(tensor._storage.array, order="C").view(tensor._spec.dtype.exchanged)
