"""A function that `to_static` has wrapped."""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
import inspect
import os
import types
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

import paddle
from paddle.framework.random import Generator
from paddle.jit.dy2static import function_spec
from paddle.static.input_spec import InputSpec
from yuloh.capture import calls, reads, source, watching
from yuloh.capture.recorders import Export
from yuloh.capture.rewrite import rewritten
from yuloh.capture.slots import Slot
from yuloh.capture.tracing import Input, Trace
from yuloh.capture.variants import GuardedTrace, Turns, Variants, refresh_views
from yuloh.core import pending, plugins
from yuloh.core.deferral import Deferral
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.graph import nest
from yuloh.graph.replay import for_inference
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops.dropout import when_training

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
# The state that the framework keeps in objects is guarded like the user's. These modules keep none there.
reads.AUTHORS |= {"paddle": reads.FRAMEWORK} | {
    f"paddle.{name}": reads.LIBRARY for name in "autograd base framework jit.dy2static nn.functional tensor".split()
}
reads.TABLES += ["_parameters", "_sub_layers", "_buffers"]
watching.EFFECTS |= {
    paddle.save.__code__: "saves a file",
    paddle.load.__code__: "loads a file",
    paddle.set_flags.__code__: "sets a flag",
    paddle.set_default_dtype.__code__: "sets the default data type",
    Generator.set_state.__code__: "sets the state of the random numbers",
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


class _Traced(GuardedTrace):
    program: ConcreteProgram


class StaticFunction:
    """Without `full_graph` its Python runs on each call, with its ops recorded, and it is only traced for export."""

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
        self._variants: OrderedDict[Hashable, Variants] = OrderedDict()
        self._turns = Turns()
        self._deferral = Deferral()
        self._has_warned = False
        self._shown: tuple[Any, ConcreteProgram] | None = None
        self._last_arguments: function_spec.Arguments | None = None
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
        if self.input_spec is not None and len(self.input_spec) > len(args) + len(kwargs):
            function_spec.require_room(function, self.input_spec)
        if self.full_graph:
            returned = self._run_whole(args, kwargs)
        else:
            self._last_arguments = function_spec.outlined((args, kwargs))
            returned = self._deferral.call(function, *args, **kwargs)
        outputs = nest.leaves(nest.in_key_order(returned), Tensor)
        self._last_outputs = list(map(weakref.ref, outputs))
        if pending.ON_HOST and not pending.THREAD.depth and all(x.stop_gradient for x in outputs):
            pending.flush("the function returns, and no gradient follows")
        return returned

    def _run_whole(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """As one graph, unless that would not do what the Python does."""
        arguments = function_spec.normalized(self.dygraph_function, args, kwargs)
        refresh_views(tensors := nest.leaves(arguments, Tensor))
        trace = self._trace(arguments)
        if trace is not None and not trace.writes_an_alias(trace.with_state(tensors)):
            self._last_arguments = trace.program.arguments
            return trace(tensors)
        self._last_arguments = function_spec.outlined(function_spec.described(arguments, (self.input_spec, None)))
        if not self._training:
            raise RuntimeError(f"{self._attribute} cannot run as a graph, which its eval() needs; call it on a layer")
        if nest.leaves((args, kwargs), np.ndarray):
            args, kwargs = arguments
        with self._turns.running():
            return self.dygraph_function(*args, **kwargs)

    def _trace(self, arguments: function_spec.Arguments) -> _Traced | None:
        """The trace for arguments that hold tensors or `InputSpec`s, in the present modes and state."""
        modes = (STATE.grad_enabled, STATE.autocast, self._training, paddle.get_default_dtype(), plugins.current)
        key = (function_spec.cache_key(arguments, (self.input_spec, None)), modes)
        variants = self._variants.get(key) or self._variants.setdefault(key, Variants())
        with contextlib.suppress(KeyError):  # another thread may have dropped it
            self._variants.move_to_end(key)
            if len(self._variants) > _TRACES_KEPT:
                self._variants.popitem(last=False)
        known, trace = variants.traces, variants.find()
        if trace is None:
            with self._turns.tracing() as is_free:
                if variants.traces is not known:  # another thread has traced meanwhile
                    trace = variants.find()
                if trace is None and is_free:
                    trace = variants.add(functools.partial(self._new_trace, arguments))
            if trace is None and variants.is_backing_off and not self._has_warned:
                self._has_warned = True
                warnings.warn(f"{self._attribute} runs without a graph, as it {variants.reason}", stacklevel=4)
        return cast(_Traced | None, trace)

    def _to_trace(self, arguments: function_spec.Arguments) -> tuple[Callable[..., Any], list[Input]]:
        function = self.dygraph_function
        return function_spec.to_trace(function, arguments, lambda *a, **k: calls.converted(function)(*a, **k))

    def _new_trace(self, arguments: function_spec.Arguments, state: set[Slot]) -> _Traced:
        arguments = function_spec.described(arguments, (self.input_spec, None))
        roots = [self.dygraph_function, *[x for x in nest.leaves(arguments) if not isinstance(x, InputSpec)]]
        with using(grad_enabled=STATE.grad_enabled and self._training):
            trace = _Traced(*self._to_trace(arguments), roots, state)
        if not self._training:
            trace.graph = for_inference(trace.graph, spared=when_training)  # which Paddle runs as it was called
        trace.program = ConcreteProgram(trace, arguments, self.dygraph_function)
        return trace

    def _program(self, arguments: function_spec.Arguments) -> ConcreteProgram:
        """To inspect. A function that cannot run as a graph shows the graph that an export would hold."""
        described = function_spec.described(arguments, (self.input_spec, None))
        key = repr(described), getattr(self.class_instance, "training", None)
        if self._shown is None or self._shown[0] != key:
            if (trace := self._trace(arguments)) is not None:
                return trace.program
            # It is kept, so that `main_program` and `outputs` belong together.
            traced = Trace(*self._to_trace(described), Export)
            self._shown = key, ConcreteProgram(traced, described, self.dygraph_function)
        return self._shown[1]

    def _programs(self) -> list[ConcreteProgram]:
        """The last to be used comes last."""
        return [cast(_Traced, x).program for each in list(self._variants.values()) for x in reversed(each.traces)]

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[ConcreteProgram, Callable[..., Any]]:
        """The trace for these tensors or `InputSpec`s, and what runs it."""
        arguments = function_spec.normalized(self.dygraph_function, args, kwargs)
        with using(recorder=None):
            program = self._program(arguments)
        return program, program.trace

    def get_traced_count(self) -> int:
        return len(self._programs())

    def arguments_for(self, input_spec: Sequence[Any] | None) -> function_spec.Arguments:
        """What to trace with: the function's own specs, or `input_spec`, or else the arguments of its last call."""
        if self.input_spec is not None or input_spec is not None:
            return function_spec.described(
                (tuple(input_spec or () if self.input_spec is None else self.input_spec), {})
            )
        if self._last_arguments is not None:
            return function_spec.normalized(self.dygraph_function, *function_spec.recalled(self._last_arguments))
        try:
            inspect.signature(self.dygraph_function).bind()
        except TypeError:
            raise ValueError(
                f"the inputs of {self._attribute} are unknown; pass input_spec, or call it once under to_static"
            ) from None
        return (), {}

    def concrete_program_specify_input_spec(self, input_spec: Sequence[Any] | None = None) -> ConcreteProgram:
        if input_spec is None and (programs := self._programs()):
            return programs[-1]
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
