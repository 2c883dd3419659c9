"""Exporting functions and layers, and loading them again."""

from __future__ import annotations

import inspect
import logging
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from paddle.base.arguments import check_options, file_prefix
from paddle.jit.dy2static import function_spec
from paddle.jit.dy2static.program_translator import Settings, StaticFunction
from paddle.jit.translated_layer import TranslatedLayer
from paddle.nn.layer.layers import Layer
from paddle.static.input_spec import InputSpec
from yuloh.capture import calls
from yuloh.capture.recorders import Export
from yuloh.capture.tracing import Trace
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.formats import files, model, protobuf, records
from yuloh.graph import nest
from yuloh.graph.ir import Graph, Var
from yuloh.graph.tensor_array import TensorArray, as_tensor

_log = logging.getLogger("paddle.jit")
_SAVE_OPTIONS = (
    "output_spec with_hook combine_params clip_extra skip_forward input_names_after_prune skip_prune_program"
)


def _as_static(function: Any) -> StaticFunction:
    return function if isinstance(function, StaticFunction) else StaticFunction(function, None, True)


def _arguments(function: StaticFunction, input_spec: Any) -> tuple[function_spec.Arguments, list[Any] | None]:
    """What to trace with; and, if `input_spec` names only some of the inputs that are known, their names."""
    given = [
        x if isinstance(x, InputSpec) else InputSpec.from_tensor(x)
        for x in nest.leaves(input_spec, (InputSpec, Tensor))
    ]
    if input_spec is None or (function.input_spec is None and function._last_arguments is None):
        return function.arguments_for(input_spec), None
    known = function.arguments_for(None)
    specs, names = nest.leaves(known, InputSpec), function_spec.names(function.dygraph_function, known)
    if len(given) < len(specs) and all(x.name in names for x in given):
        by_name = {} if function.input_spec else {x.name: x for x in given}
        return nest.replace(known, InputSpec, map(by_name.get, names, specs)), [x.name for x in given] or None
    if function.input_spec is not None and (
        len(given) != len(specs) or not all(map(function_spec.agree, given, specs))
    ):
        raise ValueError(f"input_spec {given} does not fit {specs}, which to_static was given")
    constants = [nest.leaves(each or (), (bool, int, float, str)) for each in (input_spec, function.input_spec)]
    if any(map(operator.ne, *constants)):
        raise ValueError(f"input_spec has the values {constants[0]}, but to_static was given {constants[1]}")
    return function.arguments_for(input_spec), None


def exported_graph(target: Any, input_spec: Any, configs: dict[str, Any]) -> Graph:
    """The graph of a layer or a function, with its inputs and outputs in the order that files hold them."""
    if input_spec is not None and not isinstance(input_spec, (list, tuple)):
        raise TypeError(f"input_spec must be a list or a tuple, not {type(input_spec).__name__}")
    function = _as_static(target.forward if isinstance(target, Layer) else target)
    arguments, kept = _arguments(function, input_spec)
    called = target if isinstance(target, Layer) and configs.get("with_hook") else function.dygraph_function

    def run(*args: Any, **kwargs: Any) -> list[Tensor]:
        returned = calls.converted(called)(*args, **kwargs)
        if _holds_array(returned):
            raise ValueError("a saved model cannot return a list of unknown length; stack or concat it")
        outputs = nest.leaves(nest.in_key_order(returned), (Tensor, bool, int, float))
        return [as_tensor(x) for x in outputs]

    with using(recorder=None, grad_enabled=True), _enabled():
        graph = Trace(*function_spec.to_trace(function.dygraph_function, arguments, run), Export).result_graph()
    order = nest.leaves(nest.in_key_order(nest.replace(arguments, InputSpec, graph.inputs)), Var)
    graph = Graph(
        order, graph.nodes, _chosen(graph.outputs, function, configs.get("output_spec")), graph.captured
    ).pruned()
    if not graph.outputs:
        raise ValueError("the function returns no tensor, so there is nothing to export")
    kept = configs.get("input_names_after_prune", kept)
    if kept is not None or configs.get("output_spec"):
        read = {*graph.outputs, *[var for node in graph.nodes for var in node.inputs]}
        if kept is not None and (needed := [var.name for var in graph.inputs if var in read and var.name not in kept]):
            raise ValueError(f"the outputs depend on the inputs {needed}; add them, or choose outputs with output_spec")
        graph.inputs = [var for var in graph.inputs if var in read or var.name in (kept or ())]
    _log.debug("%s", graph)
    return graph


@contextmanager
def _enabled() -> Iterator[None]:
    before, Settings.enabled = Settings.enabled, True
    try:
        yield
    finally:
        Settings.enabled = before


def _holds_array(value: Any) -> bool:
    return isinstance(value, TensorArray) or any(map(_holds_array, (nest.children(value) or {}).values()))


def _chosen(outputs: list[Any], function: StaticFunction, wanted: Sequence[Any] | None) -> list[Any]:
    if wanted is None:
        return outputs
    known = [[id(output()) for output in function._last_outputs]]
    known += [list(map(id, nest.leaves(nest.in_key_order(x.outputs), Tensor))) for x in function._programs()]
    places = [
        x if isinstance(x, int) else next((ids.index(id(x)) for ids in known if id(x) in ids), None) for x in wanted
    ]
    if None in places:
        raise ValueError("output_spec must list tensors that the last call of the to_static function returned")
    return [outputs[place] for place in places if place is not None]


def save(layer: Any, path: Any, input_spec: Any = None, **configs: Any) -> None:
    """Export a layer or a function for inference, as `path.json` and `path.pdiparams`.

    Each other method of the layer that is under `to_static` goes to `path.<method>.json`. `output_spec` lists the
    results to keep, by position or from the last call. The layer's own hooks run only with `with_hook=True`.
    With `combine_params=True`, `path.pdiparams` holds the weights of every method.
    """
    check_options("paddle.jit.save", configs, f"{_SAVE_OPTIONS} separate_parameters")
    if configs.get("separate_parameters"):
        raise NotImplementedError("separate_parameters=True is not supported; the weights go in one file")
    if not isinstance(layer, (Layer, StaticFunction)) and not inspect.isroutine(layer):
        raise TypeError(f"paddle.jit.save takes a Layer or a function, not {type(layer).__name__}")
    prefix, layer = file_prefix("paddle.jit.save", path), getattr(layer, "_exported_layer", layer)
    targets, properties = {} if configs.get("skip_forward") else {prefix: layer}, {}
    if isinstance(layer, Layer):
        for name in dir(layer):
            if (
                name != "forward"
                and name.isidentifier()
                and isinstance(inspect.getattr_static(layer, name, 0), StaticFunction)
            ):
                if (method := getattr(layer, name)).is_property:
                    properties[f"{type(layer).__name__}.{name}"] = method.dygraph_function()
                else:
                    targets[f"{prefix}.{name}"] = method
    if input_spec is not None and len(targets) > 1:
        raise ValueError("the layer has several to_static methods, so give each its input_spec in its decorator")
    written: dict[str, Any] = {f"{prefix}.meta": protobuf.write_properties(properties)} if properties else {}
    weights: dict[str, Tensor] = {}
    for name in model.saved_methods(prefix) if prefix in targets else ():
        written |= model.removal(name)
    for name, target in sorted(targets.items(), reverse=True):  # `forward` last
        graph = exported_graph(target, input_spec, configs)
        written |= model.model_files(graph, name, is_method=name != prefix, shared=weights)
    if configs.get("combine_params") and weights:
        written[f"{prefix}.pdiparams"] = partial(records.write_records, tensors=[weights[x] for x in sorted(weights)])
    os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    files.save(written)


def load(path: Any, **configs: Any) -> TranslatedLayer:
    """A saved model as a layer, in evaluation mode. It can be trained, and saved again."""
    check_options("paddle.jit.load", configs, "model_filename params_filename")
    return TranslatedLayer._read(os.fspath(path), configs.get("model_filename"), configs.get("params_filename"))
