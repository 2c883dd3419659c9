"""A saved model as a layer."""

from __future__ import annotations

import glob
import os
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from paddle.base.framework import EagerParamBase
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.nn.layer.layers import Layer
from paddle.static.input_spec import InputSpec
from paddle.utils import unique_name
from yuloh.core import plugins
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, array_of, repoint
from yuloh.formats import model
from yuloh.formats.program import StoredProgram


def _own_name(method: str, weight: str) -> str:
    """For a weight that differs from the one that another method knows by the same name."""
    return f"{method}/{weight}"


def _same(first: Tensor, second: Tensor) -> bool:
    return first.spec == second.spec and array_of(first).tobytes() == array_of(second).tobytes()


def _method(name: str) -> Callable[..., Any]:
    def run(self: TranslatedLayer, *inputs: Tensor) -> Any:
        program = self._programs[name]
        if len(inputs) != len(program.inputs):
            raise ValueError(f"{name} takes the inputs {[x.name for x in program.inputs]}, but is given {len(inputs)}")
        for x, declared in zip(inputs, program.inputs):
            if not isinstance(x, Tensor) or x.dtype is not declared.dtype:
                raise ValueError(
                    f"input {declared.name!r} must be a {declared.dtype.label} tensor of shape {list(declared.shape)}, "
                    f"but is {x.spec if isinstance(x, Tensor) else type(x).__name__}"
                )
        members = {key: self._members.get(_own_name(name, key)) or self._members[key] for key in program.weights}
        outputs = program.run(inputs, {key: getattr(self, member) for key, member in members.items()}, self.training)
        return outputs[0] if len(outputs) == 1 else outputs

    run.__name__ = run.__qualname__ = name
    return run


class TranslatedLayer(Layer):
    """What `paddle.jit.load` returns. `programs` are by method name, and `persistable_vars` by their names in those."""

    def __init__(self, programs: dict[str, StoredProgram], persistable_vars: dict[str, Tensor]) -> None:
        super().__init__()
        self._programs = programs
        self._members: dict[str, str] = {}
        for name, tensor in persistable_vars.items():
            is_parameter = isinstance(tensor, EagerParamBase)
            self._members[name] = f"param_{len(self._parameters)}" if is_parameter else f"buffer_{len(self._buffers)}"
            (self.add_parameter if is_parameter else self.register_buffer)(self._members[name], tensor)
        for name, program in programs.items():
            vars(self)[name] = StaticFunction(types.MethodType(_method(name), self), _specs(program), True)
            vars(self)[name].is_stored = True
        self.eval()

    @classmethod
    def _read(cls, path: str, program_name: str | None, weights_name: str | None) -> TranslatedLayer:
        found = {}
        for suffix in (".pdmodel", ".json"):
            for other in glob.glob(f"{glob.escape(path)}.*{suffix}"):
                name = other[len(path) + 1 : -len(suffix)]
                is_method = name.isidentifier() and not hasattr(Layer, name)
                if is_method and (suffix != ".json" or model.is_program_json(Path(other))):
                    found[name] = (Path(other), Path(other).with_suffix(".pdiparams"))
        if (
            not found
            or program_name
            or weights_name
            or any(os.path.exists(path + suffix) for suffix in ("", ".json", ".pdmodel"))
        ):
            found = {"forward": model.locate(path, program_name, weights_name)} | found
        programs, tensors = {}, dict[str, Tensor]()
        for name, (program, weights) in found.items():
            stored, details = model.read_model(program, weights), model.read_details(weights)
            with using(recorder=None):
                stored.trace()  # so that a model which cannot run is refused now
            programs[name] = stored.program
            for key, tensor in stored.weights.items():
                if key not in tensors or not _same(tensors[key], tensor):
                    repoint(tensor, plugins.storage_on(plugins.current, tensor))
                    held_as = _own_name(name, key) if key in tensors else key
                    tensors[held_as] = _member(tensor, stored.program.weights[key], details.get(key, {}))
        return cls(programs, tensors)

    def program(self, method_name: str = "forward") -> Any:
        """The method as a `Program`."""
        if method_name not in self._programs:
            raise ValueError(f"the model has no method {method_name!r}; it has {list(self._programs)}")
        return vars(self)[method_name].main_program

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return _specs(self._programs[method_name])

    def _output_spec(self, method_name: str = "forward") -> list[InputSpec]:
        outputs = vars(self)[method_name].concrete_program_specify_input_spec(self._input_spec(method_name)).outputs
        return [InputSpec.from_tensor(x, f"output_{index}") for index, x in enumerate(outputs)]


def _specs(program: StoredProgram) -> list[InputSpec]:
    return [InputSpec(x.shape, x.dtype, x.name) for x in program.inputs]


def _member(tensor: Tensor, declared: Any, details: dict[str, Any]) -> Tensor:
    if not (declared.is_parameter or "trainable" in details):
        return tensor
    trainable = details.get("trainable", declared.trainable) and not details.get("stop_gradient")
    name = unique_name.generate(declared.name)
    return EagerParamBase.from_tensor(tensor, name=name, trainable=bool(trainable) and tensor.dtype.is_inexact)
