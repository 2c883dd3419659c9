"""Adding an op by its legacy name, as PaddleDetection does when it is exported."""

from __future__ import annotations

import functools
from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from paddle.nn.param_attr import ParamAttr
from paddle.nn.parameters import new_parameter
from paddle.utils import unique_name
from yuloh.core import mutation
from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import Tensor, storage_of
from yuloh.formats import legacy_ops
from yuloh.ops.creation import full


def _slots(given: dict[str, Any] | None) -> dict[str, list[Tensor]]:
    return {
        slot: list(x) if isinstance(x, (list, tuple)) else [x] for slot, x in (given or {}).items() if x is not None
    }


class LayerHelper:
    """`kwargs` are the arguments of the calling function, by name."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type = layer_type
        self.kwargs = kwargs

    def input_dtype(self, input_param_name: str = "input") -> Any:
        return _slots({"": self.kwargs[input_param_name]})[""][0].dtype

    def create_variable_for_type_inference(self, dtype: Any, stop_gradient: bool = False) -> Tensor:
        """An empty tensor, for `append_op` to turn into an output."""
        return full(shape=(0,), value=0, dtype=as_dtype(dtype or "float32"))

    def create_variable(self, dtype: Any = None, **attrs: Any) -> Tensor:
        return self.create_variable_for_type_inference(dtype)

    def create_parameter(
        self, attr: Any, shape: Any, dtype: Any = None, is_bias: bool = False, default_initializer: Any = None
    ) -> Tensor:
        return new_parameter(self.name, shape, attr, dtype, is_bias, default_initializer)

    @functools.cached_property
    def name(self) -> str:
        return self.kwargs.get("name") or unique_name.generate(self.layer_type)

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def append_op(self, type: str, inputs: Any = None, outputs: Any = None, attrs: Any = None) -> None:
        """Call the op, and make each tensor among `outputs` be the result of its slot."""
        targets = _slots(outputs)
        for slot, results in legacy_ops.call(type, _slots(inputs), attrs or {}).items():
            for target, result in zip(targets.get(slot, ()), results):
                put_result(target, result)


def put_result(target: Tensor, result: Tensor) -> None:
    """State is written to. Any other tensor becomes the result, and keeps its name."""
    if target.persistable and not target.is_symbolic and target.spec.size == result.spec.size:
        mutation.store(target, result.reshape(target.dims).astype(target.dtype))
        return
    name = getattr(storage_of(target), "name", None)
    mutation.rebind(target, result)
    if name is not None:
        target.name = name
