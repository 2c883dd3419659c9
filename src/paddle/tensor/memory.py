"""The members of `Tensor` that deal with its memory."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.base.arguments import ShapeLike, as_operand, sizes_of
from paddle.tensor import attribute, creation, manipulation
from yuloh.core import mutation
from yuloh.core.dlpack import capsule_of
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.spec import normalize_axis
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, alias, array_of, from_array, repoint, storage_of
from yuloh.ops import elementwise as ew
from yuloh.ops import movement


class Memory(Tensor):
    """Strides, aliases, and writes that autograd does not see."""

    @property
    def strides(self) -> list[int]:
        """The distance, in elements, between neighbours along each axis."""
        storage_of(self).pin()
        if storage_of(self).is_row_major:
            return list(itertools.accumulate(reversed(self.dims), operator.mul, initial=1))[-2::-1] * bool(self.dims)
        return list(storage_of(self).strides)

    def get_strides(self) -> list[int]:
        return self.strides

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[normalize_axis("stride", dim, self.ndim)]

    @property
    def offset(self) -> int:
        """The bytes between the start of the memory and the first element."""
        return self.data_ptr() - storage_of(self).owner.address

    def data_ptr(self) -> int:
        storage_of(self).pin()
        if storage_of(self).device is None:
            storage_of(self).export()
        return storage_of(self).address

    def is_contiguous(self) -> bool:
        return storage_of(self).base is None or storage_of(self).is_row_major

    def contiguous(self) -> Tensor:
        """The tensor itself if its elements are in row-major order, and otherwise a copy in which they are."""
        return self if self.is_contiguous() else ew.assign(self)

    @property
    def inplace_version(self) -> int:
        return mutation.version_of(self)

    def _inplace_version(self) -> int:
        return self.inplace_version

    def _is_shared_buffer_with(self, other: Tensor) -> bool:
        return storage_of(self).owner is storage_of(other).owner

    def _share_buffer_to(self, other: Tensor) -> None:
        repoint(other, storage_of(self), self.spec)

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
        if {value.dims, self.dims} == {(), (1,)}:  # reductions gave a vector before Paddle 2.5
            value = value.reshape(self.dims)
        if value.spec != self.spec:
            raise ArgumentError(f"set_value: {self.name} is {self.spec}, so it cannot take a value {value.spec}")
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
        if shape is not None or stride or offset:
            shape = source.dims if shape is None else shape
            source = manipulation.as_strided(source, shape, stride or creation.empty(shape, "bool").strides, offset)
        return mutation.rebind(self, alias(source))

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
        from paddle.base.core import DenseTensor  # which loads on first use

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
        given = {name: value for name, value in options.items() if value is not None}
        return capsule_of(_exported(self), self.dtype, **given)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _exported(self).__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """What lets CuPy and Numba use the memory of a tensor on an NVIDIA GPU."""
        if not hasattr(storage_of(self).device, "shared"):
            raise AttributeError("only a tensor on an NVIDIA GPU has __cuda_array_interface__")
        if not self.stop_gradient:
            raise RuntimeError("a tensor that needs a gradient cannot be exported; export tensor.detach()")
        if not self.dtype.is_native:
            raise TypeError(f"CUDA's array interface has no {self.dtype.label}; cast the tensor, or use DLPack")
        return _exported(self).__cuda_array_interface__ | {"stream": 1}  # the default one


def _exported(x: Tensor) -> Any:
    """An array on the tensor's memory; or on a copy, for a device whose memory no array library knows."""
    storage_of(x).pin()
    device = storage_of(x).device
    if not hasattr(device, "shared"):
        return storage_of(x).export() if device is None else array_of(x).copy()
    storage_of(x).export()
    return device.shared(x)
