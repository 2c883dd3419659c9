"""What a `Tensor` holds, and its conversions. `attach` adds these and all its other members to the engine's class."""

from __future__ import annotations

import copy
import hashlib
import importlib
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle.base.arguments import DTypeLike, ShapeLike, in_program, named, variadic
from paddle.base.places import Place, device_at, pinned, place_of
from paddle.tensor import attribute, creation, joining, manipulation, math, stat
from paddle.tensor.history import GradNode, History, HookHandle  # noqa: F401
from paddle.tensor.internals import Internals
from paddle.tensor.memory import Memory
from paddle.tensor.to_string import tensor_to_string
from paddle.utils import unique_name
from yuloh.core import dtypes, mutation, plugins
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.lookup import looked_up
from yuloh.core.sizes import provably_unequal
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, array_of, from_array, own_attributes, repoint, storage_of, to_array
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
        return self if tensor is None else vars(tensor).setdefault("name", unique_name.generate("generated_tensor"))


class _FromModule:
    """A method that is a function of a module which loads on first use."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __get__(self, tensor: Tensor | None, owner: type) -> Any:
        return getattr(importlib.import_module(self.module), self.name).__get__(tensor, owner)


def _restore(kind: type, array: np.ndarray, state: dict[str, Any]) -> Tensor:
    tensor: Tensor = object.__new__(kind)
    vars(tensor).update(vars(from_array(np.require(array, requirements="W"))) | state)
    return tensor


def _scalar(x: Tensor, wanted: str) -> Any:
    if provably_unequal(x.spec.size, 1):
        raise ArgumentError(f"only a tensor of one element converts to {wanted}, not one of shape {list(x.dims)}")
    if x.is_symbolic and x.dtype.is_integer:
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
        repoint(self, storage_of(made), made.spec)
        for name in ("name", "persistable", "stop_gradient"):
            if kwargs.get(name) is not None:
                setattr(self, name, kwargs[name])

    @property
    def size(self) -> Any:
        """The number of elements: in a Program, as in Paddle, a tensor."""
        count = stat.numel(self) if self.is_symbolic and in_program() else attribute.shown(self.spec.size)
        if isinstance(count, int):
            count = _Count(count)
            count.shape = attribute.shape_of(self)
        return count

    @property
    def device(self) -> Any:
        from paddle.device import device  # which loads on first use

        return device(place_of(self))

    @property
    def type(self) -> Any:
        from paddle.base.core import VarDesc

        return VarDesc.VarType.DENSE_TENSOR

    @property
    def block(self) -> Any:
        """The main Program's outermost block, which initializers are handed."""
        return importlib.import_module("paddle.static").default_main_program().global_block()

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
        return self.spec.size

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
        if copy is False:
            if self.is_symbolic or storage_of(self).device is not None:
                raise ValueError(
                    "only a tensor in host memory can be shared with NumPy; use numpy.asarray, which copies"
                )
            return storage_of(self).export().view(self.dtype.exchanged)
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
        return self.spec.size != 0 and bool(_scalar(self, "a bool; use any or all"))

    def __int__(self) -> int:
        return int(_scalar(self, "an int").real)

    def __float__(self) -> float:
        return float(_scalar(self, "a float").real)

    def __complex__(self) -> complex:
        return complex(_scalar(self, "a complex number"))

    def __index__(self) -> int:
        if self.dtype.is_inexact or self.spec.size != 1:
            raise DTypeError(f"only a tensor of one integer can serve as an index, not {self.spec}")
        return int(self)

    def __format__(self, spec: str) -> str:
        is_number = not self.is_symbolic and not self.ndim
        if spec and not is_number:
            raise TypeError(f"the format {spec!r} needs one number, not a tensor {self.spec}")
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
        return _restore, (type(self), array, own_attributes(self))

    def __copy__(self) -> Tensor:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        with using(grad_enabled=False, autocast=None, recorder=STATE.recorder if self.is_symbolic else None):
            made = ew.assign(self)
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(vars(made) | copy.deepcopy(own_attributes(self), memo))
        if "name" in vars(self):
            twin.name = f"{self.name}_deepcopy_{next(_serials)}"
        return twin

    def _md5sum(self) -> str:
        return hashlib.md5(to_array(self).tobytes(), usedforsecurity=False).hexdigest()


class Conversion(Tensor):
    """Other types and places."""

    @looked_up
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
    """Make `functions`, and the members of each group, members of `Tensor` and so of every graph value."""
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
