"""The members of `Tensor` that are no public function. `attach` adds them, and the functions, to the engine's class."""

from __future__ import annotations

import copy
import functools
import hashlib
import importlib
import itertools
import operator
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddle.base.arguments import DTypeLike, ShapeLike, as_operand, in_program, named, sizes_of, variadic
from paddle.base.places import Place, device_at, pinned, place_of
from paddle.tensor import attribute, creation, joining, manipulation, math, stat
from paddle.tensor.internals import Internals
from paddle.tensor.to_string import tensor_to_string
from yuloh.core import backward, dtypes, mutation, plugins, tape, views
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import normalize_axis
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, array_of, from_array, to_array, wrap
from yuloh.graph.ir import Value
from yuloh.ops import elementwise as ew
from yuloh.ops import movement

_serials = itertools.count()


class _Count(int):
    """`x.size`: the number of elements, which can also be called like PyTorch's `size(dim)`."""

    shape: attribute.Size

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _GeneratedName:
    """Names a tensor when first asked. A name that is assigned hides this."""

    def __get__(self, tensor: Tensor | None, owner: type) -> Any:
        return self if tensor is None else vars(tensor).setdefault("name", f"generated_tensor_{next(_serials)}")


class _FromModule:
    """A method that is a function of a module which loads on first use."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __get__(self, tensor: Tensor | None, owner: type) -> Any:
        return getattr(importlib.import_module(self.module), self.name).__get__(tensor, owner)


class HookHandle:
    def __init__(self, hooks: list[Any], hook: Any) -> None:
        self._hooks, self._hook = hooks, hook

    def remove(self) -> bool:
        """Stop calling the hook. Returns whether it was still being called."""
        present = self._hook in self._hooks
        if present:
            self._hooks.remove(self._hook)
        return present


@dataclass(frozen=True)
class GradNode:
    """A step of the record of gradients."""

    _node: tape.Node

    def name(self) -> str:
        return "GradNodeAccumulation" if self._node.is_leaf else f"{self._node.name.title().replace('_', '')}GradNode"

    @property
    def next_functions(self) -> list[GradNode]:
        return list(map(GradNode, self._node.next_functions))


def _keep(reference: weakref.ref[Tensor], grad: Tensor) -> None:
    if (x := reference()) is not None:
        x._grad = ew.assign(grad) if x._grad is None else x._grad + grad
        x._grad_is_zero = False


def _restore(kind: type, array: np.ndarray, state: dict[str, Any]) -> Tensor:
    tensor: Tensor = object.__new__(kind)
    vars(tensor).update(vars(from_array(np.require(array, requirements="W"))) | state)
    return tensor


def _own_attributes(x: Tensor) -> dict[str, Any]:
    engine = (
        "_storage",
        "_spec",
        "_node",
        "_index",
        "_origin",
        "_grad",
        "_grad_is_zero",
        "_version_offset",
        "_after_grad",
    )
    return {name: value for name, value in vars(x).items() if name not in engine}


def _scalar(x: Tensor, wanted: str) -> Any:
    if provably_unequal(x._spec.size, 1):
        raise ArgumentError(f"only a tensor of one element converts to {wanted}, not one of shape {list(x.dims)}")
    if x._storage.symbolic and x.dtype.is_integer:
        return operator.index(mutation.read_sizes(x)[0])
    return array_of(x).item()


class Data(Tensor):
    """What a tensor is and holds."""

    name = _GeneratedName()
    persistable = False
    layout = "NCHW"
    process_mesh = placements = property(lambda self: None, doc="None, as no tensor is distributed.")
    num_shard = 1
    shape = property(attribute.shape_of)
    place = property(place_of)
    __repr__ = __str__ = tensor_to_string

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """A copy of an array or tensor; float32 from nested lists; or, from sizes, a tensor to be overwritten."""
        data = kwargs.get("value", kwargs.get("data", args[0] if args else None))
        place = kwargs.get("place", kwargs.get("device", next((x for x in args if isinstance(x, Place)), None)))
        if hasattr(data, "__array__"):
            made = creation.to_tensor(data, kwargs.get("dtype"), place)
        elif "dims" in kwargs:
            made = creation.empty(kwargs["dims"], kwargs.get("dtype"), device=place)
        else:
            made = creation.construct(dtypes.float32, *(args if data is None or args else [data])).to(place)
        self._storage, self._spec = made._storage, made._spec
        for name in ("name", "persistable", "stop_gradient"):
            if kwargs.get(name) is not None:
                setattr(self, name, kwargs[name])

    @property
    def size(self) -> Any:
        """The number of elements: in a Program, as in Paddle, a tensor."""
        count = stat.numel(self) if self._storage.symbolic and in_program() else attribute.shown(self._spec.size)
        if isinstance(count, int):
            count = _Count(count)
            count.shape = attribute.shape_of(self)
        return count

    @property
    def device(self) -> Any:
        from paddle.device import device  # which is built on this package

        return device(place_of(self))

    @property
    def type(self) -> Any:
        from paddle.base.core import VarDesc

        return VarDesc.VarType.DENSE_TENSOR

    @property
    def block(self) -> Any:
        """The main Program's outermost block, which initializers are handed."""
        from paddle.static import default_main_program  # which is built on this package

        return default_main_program().global_block()

    @property
    def is_cuda(self) -> bool:
        return place_of(self).is_gpu_place()

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def T(self) -> Tensor:
        return movement.transpose(self, perm=tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        return manipulation.matrix_transpose(self)

    def dim(self) -> int:
        return self.ndim

    ndimension = dim

    def element_size(self) -> int:
        return self.dtype.itemsize

    def _use_gpudnn(self, use_gpudnn: bool = True) -> Tensor:
        """Paddle's hint on which GPU library to use."""
        return self

    def _numel(self) -> int:
        return self._spec.size

    def get_device(self) -> int:
        return -1 if place_of(self).is_cpu_place() else place_of(self).get_device_id()

    def is_dense(self) -> bool:
        return True

    def is_dist(self) -> bool:
        return False

    is_sparse = is_sparse_coo = is_sparse_csr = is_selected_rows = is_dist

    def sparse_dim(self) -> int:
        return 0

    dense_dim = dim

    def to_dense(self) -> Tensor:
        """The tensor itself, which is dense already."""
        return self

    def is_same_shape(self, other: Tensor) -> bool:
        return self.dims == other.dims

    def numpy(self, force: bool = True) -> np.ndarray:
        """A copy. bfloat16 and float8 come as the integers that hold their bits."""
        return to_array(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return to_array(self) if dtype is None else array_of(self).astype(dtype, order="C")

    def item(self, *args: int) -> Any:
        """The only element, or that at a row-major position or at coordinates, as a Python number."""
        if not args:
            return _scalar(self, "a number")
        try:
            return array_of(self).item(*args)
        except IndexError as error:
            raise ValueError(f"item: {error}") from None

    def __bool__(self) -> bool:
        return self._spec.size != 0 and bool(_scalar(self, "a bool; use any or all"))

    def __int__(self) -> int:
        return int(_scalar(self, "an int").real)

    def __float__(self) -> float:
        return float(_scalar(self, "a float").real)

    def __complex__(self) -> complex:
        return complex(_scalar(self, "a complex number"))

    def __index__(self) -> int:
        if self.dtype.is_inexact or self._spec.size != 1:
            raise DTypeError(f"only a tensor of one integer can serve as an index, not {self._spec}")
        return int(self)

    def __format__(self, spec: str) -> str:
        is_number = not self._storage.symbolic and not self.ndim
        if spec and not is_number:
            raise TypeError(f"the format {spec!r} needs one number, not a tensor {self._spec}")
        return format(self.item() if is_number else str(self), spec)

    def __len__(self) -> int:
        if not self.ndim:
            raise DTypeError("a 0-d tensor has no length; use item")
        return self.dims[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(ew.equal(self, value).any())

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        array = np.array(array_of(self), order="C")
        return _restore, (type(self), array, _own_attributes(self))

    def __copy__(self) -> Tensor:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        with using(grad_enabled=False, autocast=None, recorder=STATE.recorder if self._storage.symbolic else None):
            made = ew.assign(self)
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(vars(made) | copy.deepcopy(_own_attributes(self), memo))
        if "name" in vars(self):
            twin.name = f"{self.name}_deepcopy_{next(_serials)}"
        return twin

    def _md5sum(self) -> str:
        return hashlib.md5(to_array(self).tobytes(), usedforsecurity=False).hexdigest()


class Conversion(Tensor):
    """Other types and places."""

    def astype(self, dtype: DTypeLike) -> Tensor:
        """The tensor in another type: itself if it already has that one."""
        return ew.to(self, as_dtype(dtype))

    def type_as(self, other: Tensor) -> Tensor:
        return ew.to(self, other.dtype)

    def to(self, *args: Any, **kwargs: Any) -> Tensor:
        """Convert to a device, a dtype, or those of another tensor, given in any order or by keyword."""
        unknown = kwargs.keys() - {"device", "dtype", "other", "blocking", "non_blocking", "copy"}
        if unknown or not 0 < len(args) + len(kwargs) <= 4 or sum(not isinstance(x, bool) for x in args) > 2:
            raise TypeError(f"to: takes a device, a dtype or a tensor, not {args} and {kwargs}")
        place, dtype = kwargs.get("device"), kwargs.get("dtype")
        for value in (*args, kwargs.get("other")):
            if isinstance(value, Tensor):
                place, dtype = place_of(value), value.dtype
            elif isinstance(value, Place) or (isinstance(value, str) and value not in (*dtypes.BY_LABEL, "uint16")):
                place = value
            elif value is not None and not isinstance(value, bool):
                dtype = value
        out = self if place is None else plugins.moved(self, device_at(place))
        out = out if dtype is None else ew.to(out, as_dtype(dtype))
        return ew.assign(out) if kwargs.get("copy") and out is self else out

    _to = to

    def _copy_to(self, place: Any, blocking: bool = True) -> Tensor:
        return self.to(place, copy=True)

    def cpu(self) -> Tensor:
        return plugins.moved(self, None)

    def cuda(self, device_id: int | None = None, blocking: bool = True) -> Tensor:
        return self.to("gpu" if device_id is None else f"gpu:{device_id}")

    def pin_memory(self, blocking: bool = True) -> Tensor:
        """The tensor in host memory, which is page-locked if there is an NVIDIA GPU."""
        return pinned(self)

    def new_full(
        self,
        size: ShapeLike,
        fill_value: Any,
        *,
        dtype: DTypeLike = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        """`paddle.full`, by default in this tensor's type and place."""
        options = {"device": device or place_of(self), "requires_grad": requires_grad, "pin_memory": pin_memory}
        return creation.full(size, fill_value, dtype or self.dtype, **options)

    @variadic(1)
    def repeat(self, repeats: ShapeLike) -> Tensor:
        """`paddle.tile`."""
        return manipulation.tile(self, repeats)

    def split_with_sizes(self, split_sizes: list[int], dim: int = 0) -> list[Tensor]:
        return joining.split(self, split_sizes, dim)

    def __div__(self, other: Any) -> Tensor:
        return self / other

    def __rdiv__(self, other: Any) -> Tensor:
        return other / self

    def __pos__(self) -> Tensor:
        return math.positive(self)

    def __lshift__(self, other: Any, is_arithmetic: bool = True) -> Tensor:
        return math.bitwise_left_shift(self, other, is_arithmetic)

    def __rshift__(self, other: Any, is_arithmetic: bool = True) -> Tensor:
        return math.bitwise_right_shift(self, other, is_arithmetic)

    def __rlshift__(self, other: Any, is_arithmetic: bool = True) -> Tensor:
        return math.bitwise_left_shift(other, self, is_arithmetic)

    def __rrshift__(self, other: Any, is_arithmetic: bool = True) -> Tensor:
        return math.bitwise_right_shift(other, self, is_arithmetic)


def _new_filled(name: str, value: int) -> Any:
    def method(
        self: Tensor,
        size: ShapeLike,
        *,
        dtype: DTypeLike = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return self.new_full(
            size, value, dtype=dtype, device=device, requires_grad=requires_grad, pin_memory=pin_memory
        )

    return variadic(1)(named(method, name, f"`new_full` with {value}."))


def _converter(name: str, dtype: DType) -> Any:
    def method(self: Tensor) -> Tensor:
        return ew.to(self, dtype)

    return named(method, name, f"The tensor as {dtype.label}.")


def _sparse_only(label: str) -> Any:
    def method(self: Tensor) -> Any:
        raise DTypeError(f"{label}: only a sparse tensor has this; convert with to_sparse_coo or to_sparse_csr")

    return named(method, label, "A method of sparse tensors.")


class Memory(Tensor):
    """Strides, aliases, and writes that autograd does not see."""

    @property
    def strides(self) -> list[int]:
        """The distance, in elements, between neighbours along each axis."""
        self._storage.pin()
        if self._storage.is_row_major:
            return list(itertools.accumulate(reversed(self.dims), operator.mul, initial=1))[-2::-1] * bool(self.dims)
        return list(self._storage.strides)

    def get_strides(self) -> list[int]:
        return self.strides

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[normalize_axis("stride", dim, self.ndim)]

    @property
    def offset(self) -> int:
        """The bytes between the start of the memory and the first element."""
        return self.data_ptr() - self._storage.owner.address

    def data_ptr(self) -> int:
        self._storage.pin()
        return self._storage.address

    def is_contiguous(self) -> bool:
        return self._storage.base is None or self._storage.is_row_major

    def contiguous(self) -> Tensor:
        """The tensor itself if its elements are in row-major order, and otherwise a copy in which they are."""
        return self if self.is_contiguous() else ew.assign(self)

    @property
    def inplace_version(self) -> int:
        return mutation.version_of(self)

    def _inplace_version(self) -> int:
        return self.inplace_version

    def _is_shared_buffer_with(self, other: Tensor) -> bool:
        return self._storage.owner is other._storage.owner

    def _share_buffer_to(self, other: Tensor) -> None:
        other._storage, other._spec, other._origin = self._storage, self._spec, None

    _share_underline_tensor_to = _unsafe_share_buffer_to = _share_buffer_to

    @property
    def data(self) -> Tensor:
        """`detach`. Assigning to it makes this tensor share the memory of another."""
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        value._share_buffer_to(self)

    def set_value(self, value: Any) -> None:
        """Overwrite the elements with those of an array or tensor of the same shape and type."""
        if not isinstance(value, (Tensor, np.ndarray)):
            raise DTypeError(f"set_value: takes a Tensor or a NumPy array, not {type(value).__name__}")
        value = value if isinstance(value, Tensor) else from_array(value)
        if value._spec != self._spec:
            raise ArgumentError(f"set_value: {self.name} is {self._spec}, so it cannot take a value {value._spec}")
        mutation.store(self, value)

    def copy_(self, other: Any, blocking: bool = True, non_blocking: bool = False) -> Tensor:
        """Overwrite the elements with those of `other`, converted and broadcast. An empty tensor takes its shape."""
        with using(grad_enabled=False):
            if self.dims == (0,) and isinstance(other, Tensor):
                return mutation.rebind(self, ew.assign(other))
            mutation.store(self, movement.broadcast(as_operand(other, self.dtype), self.dims))
        return self

    def set_(
        self, source: Any = None, shape: Any = None, stride: Any = None, offset: int = 0, name: str | None = None
    ) -> Tensor:
        """Become a view of `source`, as `as_strided` takes one, or with no `source` become empty."""
        mutation.check_writable("set_", self)
        source = creation.empty([0], self.dtype) if source is None else source
        if not isinstance(source, Tensor) or source.dtype is not self.dtype:
            raise DTypeError(f"set_: source must be a {self.dtype.label} tensor")
        if shape is not None or offset:
            shape = source.dims if shape is None else shape
            source = manipulation.as_strided(source, shape, stride or creation.empty(shape, "bool").strides, offset)
        return mutation.rebind(self, wrap(source._storage, source._spec))

    def resize_(self, shape: ShapeLike, fill_zero: bool = False, name: str | None = None) -> Tensor:
        """Take a new shape, keeping the first elements in row-major order. Any new ones are zeros."""
        mutation.check_writable("resize_", self)
        sizes = sizes_of(shape)
        flat, count = movement.flat(self.detach()), attribute.Size(sizes).numel()
        flat = (
            flat[:count]
            if count <= flat.dims[0]
            else movement.pad(flat, paddings=((0, count - flat.dims[0]),), pad_value=0)
        )
        return mutation.rebind(self, movement.reshape(flat, shape=sizes).detach())

    def value(self) -> Tensor:
        return self

    def get_tensor(self) -> Any:
        """The data, behind the interface of Paddle's `DenseTensor`."""
        from paddle.base.core import DenseTensor  # which is built on this package

        return DenseTensor(self)

    def apply(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`func(self)`, for a tensor that needs no gradient."""
        if not self.stop_gradient:
            raise RuntimeError("apply: the tensor must have stop_gradient=True")
        return func(self)

    def apply_(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """Write `func(self)` to a tensor that needs no gradient."""
        return mutation.write("apply_", self, self.apply(func))

    def __dlpack__(self, **options: Any) -> Any:
        if not self.stop_gradient:
            raise BufferError("a tensor that needs a gradient cannot be exported; export tensor.detach()")
        return _exported(self).__dlpack__(**{name: value for name, value in options.items() if value is not None})

    def __dlpack_device__(self) -> tuple[int, int]:
        return _exported(self).__dlpack_device__()


def _exported(x: Tensor) -> Any:
    """An array on the tensor's memory; or on a copy, for a device whose memory no array library knows."""
    array, device = x._storage.pin(), x._storage.device
    return array if device is None else device.shared(x) if hasattr(device, "shared") else array_of(x).copy()


class History(Tensor):
    """Gradients."""

    @property
    def grad(self) -> Tensor | None:
        return backward.grad_of(self)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and value.dims != self.dims:
            raise ValueError(f"a gradient of shape {list(value.dims)} does not fit a tensor {self._spec}")
        backward.set_grad(self, value if value is None else wrap(value._storage, value._spec).requires_grad_())

    def _grad_ivar(self) -> Tensor | None:
        return backward.grad_of(self)

    _set_grad_ivar = backward.set_grad

    def gradient(self) -> np.ndarray | None:
        grad = backward.grad_of(self)
        return None if grad is None else to_array(grad)

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.stop_gradient = not value

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        self.stop_gradient = not requires_grad
        return self

    @property
    def grad_fn(self) -> Any:
        """The step of the record that made this tensor, or None for a leaf."""
        if self._origin is not None:
            views.refresh(self)
        return None if self._node is None or self._node.is_leaf else GradNode(self._node)

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    def backward(
        self, grad_tensor: Tensor | None = None, retain_graph: bool = False, *, dump_backward_graph_path: None = None
    ) -> None:
        """Add the gradient of this tensor's sum, or of its product with `grad_tensor`, to `grad` of every leaf.

        >>> x = paddle.to_tensor(3.0, stop_gradient=False)
        >>> (x * x).backward()
        >>> x.grad.item()
        6.0
        """
        from paddle.autograd import backward  # which is built on this package

        backward(self, grad_tensor, retain_graph, dump_backward_graph_path=dump_backward_graph_path)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        backward.clear_grad(self, set_to_zero)

    clear_grad = _zero_grads = clear_gradient

    def retain_grads(self) -> None:
        """Keep this tensor's gradient in `grad`, though it is no leaf."""
        if not self.stop_gradient:
            backward.retain_grad(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` on each gradient of this tensor. What it returns, unless None, is used instead."""
        if self.stop_gradient:
            raise RuntimeError("register_hook: the tensor has stop_gradient=True, so it gets no gradient")
        hooks = backward.hooks_of(self)
        node = self._node
        if node is not None and not node.is_leaf and self._index in (node.keepers or {}):
            # As in Paddle, a gradient that was retained first is retained as it was before this hook.
            hooks.append(functools.partial(_keep, (node.keepers or {}).pop(self._index)))
        hooks.append(hook)
        return HookHandle(hooks, hook)

    def detach(self) -> Tensor:
        """The same memory, with no history."""
        if STATE.recorder is not None:
            return ew.detach(self)
        return wrap(self._storage, self._spec)

    def detach_(self) -> Tensor:
        """Drop the history."""
        self._node, self._index, self._origin, self.stop_gradient = None, 0, None, True
        return self


def _numpy_on_value(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """The functions of NumPy that only ask for a shape and a type work on a graph's value too."""
    if function in (np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.shape, np.ndim) and args[0] is self:
        args = (np.broadcast_to(np.zeros((), self.dtype.exchanged), self.dims), *args[1:])
    return function._implementation(*args, **kwargs)


_SHORT_NAMES = {
    "half": dtypes.float16,
    "float": dtypes.float32,
    "double": dtypes.float64,
    "byte": dtypes.uint8,
    "char": dtypes.int8,
    "short": dtypes.int16,
    "int": dtypes.int32,
    "long": dtypes.int64,
    "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}


def attach(functions: dict[str, Any]) -> None:
    """Make `functions`, and the members of the classes above, members of `Tensor` and so of every graph value."""
    members = dict(functions)
    members |= {name: _converter(name, dtype) for name, dtype in (dtypes.BY_LABEL | _SHORT_NAMES).items()}
    members |= {f"new_{name}": _new_filled(f"new_{name}", int(name == "ones")) for name in ("zeros", "ones", "empty")}
    members |= {name: _FromModule("paddle.signal", name) for name in ("stft", "istft")}
    members |= {name: _FromModule("paddle.sparse.tensor", name) for name in ("to_sparse_coo", "to_sparse_csr")}
    members |= {name: _sparse_only(name) for name in "cols crows indices is_coalesced nnz values".split()}
    members["coalesce"] = _FromModule("paddle.sparse", "coalesce")
    members["create_parameter"] = _FromModule("paddle.nn.parameters", "create_parameter")
    for group in (Data, Conversion, Memory, History, Internals):
        members |= {
            name: member
            for name, member in vars(group).items()
            if name not in ("__doc__", "__module__", "__annotations__")
        }
    for name, member in members.items():
        setattr(Tensor, name, member)
    Value.__array_function__ = _numpy_on_value  # type: ignore[attr-defined]
    Tensor.__module__ = "paddle"
