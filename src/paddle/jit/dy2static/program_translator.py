"""A function that `to_static` has wrapped."""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
import inspect
import os
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import paddle
from paddle.jit.dy2static import function_spec
from paddle.static.input_spec import InputSpec
from yuloh.capture import calls, source
from yuloh.capture.rewrite import rewritten
from yuloh.capture.tracing import Trace
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.graph import nest
from yuloh.graph.replay import for_inference
from yuloh.graph.tensor_array import TensorArray

_TRACES_KEPT = 64


class Settings:
    enabled = True
    may_fall_back = os.environ.get("ENABLE_FALL_BACK", "").lower() not in ("0", "false", "off")


def _joining(plain: Callable[..., Any], method: Callable[..., Any]) -> Callable[..., Any]:
    def join(x: Any, axis: Any = 0, *more: Any, **options: Any) -> Any:
        if isinstance(x, TensorArray):
            return method(x, int(options.get("dim", axis)))
        return plain(x, options.pop("dim", axis), *more, **options)

    return join


# Layers are rewritten so that the user's layers and hooks, which they call, are too.
calls.MODULES |= {"paddle": False, "paddle.nn.layer": True}
calls.REPLACEMENTS |= {
    paddle.stack: _joining(paddle.stack, TensorArray.stack),
    paddle.concat: _joining(paddle.concat, TensorArray.concat),
}


class ConcreteProgram:
    """One trace, with the arguments that it was made for."""

    def __init__(self, trace: Trace, arguments: function_spec.Arguments, function: Callable[..., Any]) -> None:
        self.trace = trace
        self.arguments = arguments
        self.function = function

    @property
    def inputs(self) -> tuple[Any, ...]:
        owner = (self.function.__self__,) if inspect.ismethod(self.function) else ()
        return (*owner, *nest.replace(self.arguments, InputSpec, self.trace.inputs)[0])

    @property
    def outputs(self) -> Any:
        returned = self.trace.returned
        return returned if isinstance(returned, (tuple, list)) else [returned]

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for tensor in self.trace.graph.captured.values() if tensor.persistable]

    @cached_property
    def main_program(self) -> Any:
        from paddle.static.io import program_of  # static mode loads on first use

        return program_of(self.trace.graph.pruned())


class StaticFunction:
    """Without `full_graph` it runs eagerly, and is only traced for export."""

    _training = True
    is_stored = False  # a saved program, which has no eager form

    def __init__(
        self, function: Callable[..., Any], input_spec: Sequence[Any] | None, full_graph: bool, **marks: Any
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function = function
        self.input_spec = input_spec
        self.full_graph = full_graph
        self.is_property = marks.get("is_property", False)
        self._attribute = getattr(function, "__name__", "")
        self._programs: OrderedDict[Hashable, ConcreteProgram] = OrderedDict()
        self._last_arguments: function_spec.Arguments | None = None
        self._layers: list[Any] = []  # those whose modes the last trace depended on
        self._last_outputs: list[weakref.ref[Tensor]] = []

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    def __get__(self, instance: Any, owner: type | None = None) -> StaticFunction:
        """Each instance gets a function of its own, with its own traces."""
        if instance is None or self.class_instance is not None:
            return self
        key = f"_to_static {self.__qualname__}"  # type: ignore[attr-defined]
        if key not in vars(instance) or vars(instance)[key].class_instance is not instance:
            vars(instance)[key] = self._around(types.MethodType(self.dygraph_function, instance))
        return vars(instance)[key]

    def _around(self, function: Callable[..., Any]) -> StaticFunction:
        twin = StaticFunction(function, self.input_spec, self.full_graph, is_property=self.is_property)
        twin._attribute, twin.is_stored = self._attribute, self.is_stored
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """The copy of a layer has traces of its own. As in Paddle, that of a plain function is the function."""
        function = copy.deepcopy(self.dygraph_function, memo)
        return function if self.class_instance is None else self._around(function)

    def train(self, mode: bool = True) -> None:
        """For a function outside any layer. In evaluation mode its graph drops nothing out, and has no gradient."""
        if hasattr(self.class_instance, "sublayers"):
            raise RuntimeError(f"{self._attribute} belongs to a layer, so call train or eval on the layer")
        self._training = mode

    def eval(self) -> None:
        self.train(False)

    @property
    def class_instance(self) -> Any:
        return getattr(self.dygraph_function, "__self__", None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function = self.dygraph_function
        if not (Settings.enabled or self.is_stored):
            return function(*args, **kwargs)
        if STATE.recorder is not None:
            return calls.converted(function)(*args, **kwargs)
        if self.full_graph:
            arguments = function_spec.normalized(function, args, kwargs)
            program = self._program(arguments)
            self._last_arguments = program.arguments
            returned = program.trace(nest.leaves(arguments, Tensor))
        else:
            self._last_arguments = (args, kwargs)
            returned = function(*args, **kwargs)
        self._last_outputs = [weakref.ref(x) for x in nest.leaves(nest.in_key_order(returned), Tensor)]
        return returned

    def _program(self, arguments: function_spec.Arguments) -> ConcreteProgram:
        """The trace for arguments that hold tensors or `InputSpec`s, in the present modes."""
        function, declared = self.dygraph_function, (self.input_spec, None)
        shapes = function_spec.cache_key(arguments, declared)
        program = self._programs.get(key := self._key(shapes))
        if program is None or not program.trace.is_current:
            owners = [x for x in (self.class_instance, *nest.leaves(arguments)) if hasattr(type(x), "sublayers")]
            self._layers = [layer for owner in owners for layer in owner.sublayers(include_self=True)]
            arguments = function_spec.described(arguments, declared)
            with using(grad_enabled=STATE.grad_enabled and self._training):
                trace = function_spec.traced(function, arguments, lambda *a, **k: calls.converted(function)(*a, **k))
            if not self._training:
                trace.graph = for_inference(trace.graph)
            program = self._programs[key := self._key(shapes)] = ConcreteProgram(trace, arguments, function)
            if len(self._programs) > _TRACES_KEPT:
                self._programs.popitem(last=False)
        with contextlib.suppress(KeyError):  # another thread may have dropped it
            self._programs.move_to_end(key)
        return program

    def _key(self, shapes: Hashable) -> Hashable:
        return (shapes, STATE.grad_enabled, STATE.autocast, self._training, *[x.training for x in self._layers])

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[ConcreteProgram, Callable[..., Any]]:
        """The trace for these tensors or `InputSpec`s, and what runs it."""
        arguments = function_spec.normalized(self.dygraph_function, args, kwargs)
        with using(recorder=None):
            program = self._program(arguments)
        return program, program.trace

    def get_traced_count(self) -> int:
        return len(self._programs)

    def arguments_for(self, input_spec: Sequence[Any] | None) -> function_spec.Arguments:
        """What to trace with: the function's own specs, or `input_spec`, or else the arguments of its last call."""
        if self.input_spec is not None or input_spec is not None:
            return function_spec.described(
                (tuple(input_spec or () if self.input_spec is None else self.input_spec), {})
            )
        if self._last_arguments is not None:
            return function_spec.described(function_spec.normalized(self.dygraph_function, *self._last_arguments))
        try:
            inspect.signature(self.dygraph_function).bind()
        except TypeError:
            raise ValueError(
                f"the inputs of {self._attribute} are unknown; pass input_spec, or call it once under to_static"
            ) from None
        return (), {}

    def concrete_program_specify_input_spec(self, input_spec: Sequence[Any] | None = None) -> ConcreteProgram:
        if input_spec is None and self._programs:
            return next(reversed(self._programs.values()))
        with using(recorder=None):
            return self._program(self.arguments_for(input_spec))

    concrete_program = property(concrete_program_specify_input_spec)

    @property
    def main_program(self) -> Any:
        return self.concrete_program.main_program

    @property
    def inputs(self) -> list[Tensor]:
        return nest.leaves(self.concrete_program.inputs, Tensor)

    @property
    def outputs(self) -> list[Tensor]:
        return nest.leaves(self.concrete_program.outputs, Tensor)

    @property
    def code(self) -> str:
        """The function as it is rewritten for tracing."""
        code = getattr(self.dygraph_function, "__func__", self.dygraph_function).__code__
        node = source.definition(code)
        if node is None:
            raise OSError(f"the source of {self._attribute} cannot be found")
        return ast.unparse(ast.fix_missing_locations(rewritten(node, source.owning_class(code))))

    def rollback(self) -> Callable[..., Any]:
        """Put the plain function back on its layer, and return it."""
        instance = self.class_instance
        if instance is not None:
            vars(instance)[self._attribute] = self.dygraph_function
            for layer in instance.children() if hasattr(instance, "children") else ():
                if isinstance(layer.forward, StaticFunction):
                    layer.forward.rollback()
        return self.dygraph_function
