"""Parameters, and the questions that programs ask about the mode."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from paddle._lazy import lazy_attributes
from paddle.base.arguments import sizes_of
from paddle.base.places import Place, as_place, placed
from paddle.base.stages import program_recorder
from paddle.utils import unique_name
from yuloh.core.dtypes import as_dtype
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, from_array, repoint, storage_of
from yuloh.ops.creation import check_shape

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.base.flags": "get_flags set_flags",
        "paddle.device": "is_compiled_with_cinn is_compiled_with_cuda is_compiled_with_rocm is_compiled_with_xpu",
        "paddle.base": "core",
        "paddle.base.tracer": "_dygraph_tracer",
        "paddle.pir": "Block",
        "paddle.pir.core": "switch_main_program switch_startup_program",
        "paddle.static.mode": "_dygraph_guard",
        "paddle.static": """
            Program Variable cpu_places cuda_places default_main_program default_startup_program device_guard
            name_scope program_guard xpu_places
        """,
    },
)

convert_np_dtype_to_dtype_ = convert_to_proto_type = as_dtype
_get_paddle_place = as_place


class EagerParamBase(Tensor):
    """A tensor that a layer trains. It starts as zeros. The keywords are those of `ParamAttr`."""

    _init_func: Callable[[Tensor], Any] | None = None  # set under `LazyGuard`

    def __init__(self, shape: Any, dtype: Any, **kwargs: Any) -> None:
        if shape is None or dtype is None:
            raise ValueError(f"a parameter needs a shape and a dtype, not {shape} and {dtype}")
        zeros = np.zeros(check_shape("parameter", sizes_of(shape)), as_dtype(dtype).numpy)
        with using(recorder=None):
            made = placed(from_array(zeros), kwargs.get("place") or kwargs.get("device"))
        repoint(self, storage_of(made), made.spec)
        self.name = kwargs.get("name") or unique_name.generate("_eager_param_base")
        self.persistable = True
        self.trainable = kwargs.get("trainable", True)
        self.optimize_attr = kwargs.get("optimize_attr", {"learning_rate": 1.0})
        self.regularizer = kwargs.get("regularizer")
        self.do_model_average = kwargs.get("do_model_average")
        self.need_clip = kwargs.get("need_clip", True)
        self.is_distributed = kwargs.get("is_distributed", False)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **kwargs: Any) -> EagerParamBase:
        """A parameter on the memory of `tensor`."""
        parameter = cls([0], tensor.dtype, **kwargs)
        tensor._share_buffer_to(parameter)
        return parameter

    def initialize(self) -> None:
        """Run the initializer that `LazyGuard` put off, if there is one."""
        if self._init_func is not None:
            self._init_func(self)
            self._init_func = None

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if not isinstance(value, (bool, np.bool_)):
            raise ValueError(f"trainable must be a bool, not {value!r}")
        self.stop_gradient = not value

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    __str__ = __repr__


Parameter = ParamBase = EagerParamBase


def in_dynamic_mode() -> bool:
    """Whether ops run as they are called, rather than being recorded into a graph."""
    return STATE.recorder is None


in_dygraph_mode = in_dynamic_mode


def in_pir_mode() -> bool:
    return STATE.recorder is not None


def in_dynamic_or_pir_mode() -> bool:
    """Always true: there is no older kind of Program."""
    return True


use_pir_api = in_dynamic_or_pir_mode


def _current_expected_place() -> Place:
    return as_place(None)


_current_expected_place_ = _current_expected_place


def dygraph_only(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that must not be recorded into a graph."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not in_dynamic_mode():
            raise AssertionError(f"{function.__name__} works only in eager mode; call paddle.disable_static() first")
        return function(*args, **kwargs)

    return wrapper


def non_static_only(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that works in eager mode and under `to_static`, but not while a Program is built."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if program_recorder() is not None:
            raise AssertionError(f"{function.__name__} does not work in a Program; call paddle.disable_static() first")
        return function(*args, **kwargs)

    return wrapper


def _create_tensor(
    type: Any = None, name: str | None = None, shape: Any = None, dtype: Any = None, **attrs: Any
) -> Tensor:
    """Zeros, for an op under its legacy name to write a result to."""
    tensor = from_array(np.zeros([max(size, 0) for size in shape or ()], as_dtype(dtype or "float32").numpy))
    tensor.name, tensor.persistable = name or unique_name.generate("generated_tensor"), bool(attrs.get("persistable"))
    return tensor


def _get_var(name: str, program: Any = None) -> Tensor:
    return (program or __getattr__("default_main_program")()).global_block().var(name)


def disable_signal_handler() -> None:
    """Paddle installs handlers for fatal signals, which this removes. yuloh installs none."""


@contextmanager
def _no_check_dy2st_diff() -> Iterator[None]:
    """Turns off Paddle's check on writes to views in a graph. yuloh refuses only those that would go wrong."""
    yield


_stride_in_no_check_dy2st_diff = _no_check_dy2st_diff


def grad_var_name(var_name: str) -> str:
    return f"{var_name}@GRAD"
