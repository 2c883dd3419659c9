"""Saving and loading Programs and their state."""

from __future__ import annotations

import io
import os
import pickle
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import paddle.jit.stored_ops  # noqa: F401
from paddle.base.arguments import check_options, file_prefix
from paddle.base.framework import EagerParamBase
from paddle.nn.parameters import blank
from paddle.pir.core import Program, default_main_program
from paddle.pir.operation import value_of
from paddle.pir.scope import Scope
from yuloh.core.sizes import symbols_in
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.formats import checkpoints, files, model, records
from yuloh.formats.pir_writer import write_program
from yuloh.formats.program import LENGTHS
from yuloh.graph.ir import Graph

_EXPORT_OPTIONS = "program clip_extra legacy_format skip_prune_program"


def _listed(name: str, values: Any) -> list[Tensor]:
    listed = list(values) if isinstance(values, (list, tuple)) else [values]
    if not all(isinstance(x, Tensor) for x in listed):
        raise ValueError(f"{name} must be values of a Program, not {values!r}")
    return listed


def _inference_graph(program: Program | None, feed_vars: Any, fetch_vars: Any, bound: bool) -> Graph:
    """What leads from the feeds to the fetches, without training. With `bound` its weights are those of the scope."""
    program = (program or default_main_program()).clone(for_test=True)
    feeds, fetches = _listed("feed_vars", feed_vars), _listed("fetch_vars", fetch_vars)
    whole = program.to_graph(fetches) if bound else program._builder.graph
    inputs, outputs = ([program.variable(x) for x in values] for values in (feeds, fetches))
    for var, value in zip(inputs, feeds):
        var.name = value.name
    names = [var.name for var in inputs]
    others = [var for var in program._builder.graph.inputs if var not in inputs]
    inputs += [var for var in others if (var.name or "").partition(LENGTHS)[0] in names]
    nodes = [node for node in whole.nodes if not node.outputs or not set(inputs).issuperset(node.outputs)]
    graph = Graph(inputs, nodes, outputs, whole.captured).pruned()
    read: set[Any] = {*outputs, *[x for node in graph.nodes for x in (*node.inputs, *node.symbols_read())]}
    read -= {*inputs, *symbols_in(tuple(var.spec for var in inputs))}
    if missing := [var.name for var in whole.inputs if not read.isdisjoint((var, *symbols_in(var.spec)))]:
        raise ValueError(f"the fetches depend on the inputs {missing}, which are not among feed_vars")
    return graph


def _with_ends(graph: Graph, scope: Scope | None) -> Program:
    program = Program.from_graph(graph, scope)
    feeds = [value_of(var) for var in graph.inputs if LENGTHS not in (var.name or "")]
    for feed in feeds:
        if levels := [var for var in graph.inputs if (var.name or "").startswith(feed.name + LENGTHS)]:
            program._builder.lods[feed.dims[0].symbol] = tuple(map(value_of, levels))
    vars(program).update(_feeds=feeds, _fetches=list(map(value_of, graph.outputs)))
    return program


def program_of(graph: Graph) -> Program:
    """A graph as a Program to inspect. Its weights go in no scope."""
    return _with_ends(graph, Scope())


def program_bytes(program: Program) -> bytes:
    """The forward part of a Program, with every value that nothing reads as an output."""
    graph = program.clone(for_test=True)._builder.graph
    read = {var for node in graph.nodes for var in node.inputs}
    ends = [node.outputs[0] for node in graph.nodes if node.outputs and read.isdisjoint(node.outputs)]
    outputs = list(map(program.variable, vars(program).get("_fetches", ()))) or ends
    return write_program(Graph(graph.inputs, graph.nodes, outputs, graph.captured))[0]


def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> Program:
    """The part of `program` that leads from the feeds to the fetches, for inference."""
    check_options("normalize_program", kwargs, "skip_prune_program")
    if not isinstance(program, Program):
        raise TypeError(f"normalize_program takes a Program, not {type(program).__name__}")
    return _with_ends(_inference_graph(program, feed_vars, fetch_vars, bound=False), Scope())


def serialize_program(feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` would write to the `.json` file."""
    check_options("serialize_program", kwargs, _EXPORT_OPTIONS)
    return write_program(_inference_graph(kwargs.get("program"), feed_vars, fetch_vars, bound=False))[0]


def serialize_persistables(feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` would write to the `.pdiparams` file."""
    check_options("serialize_persistables", kwargs, _EXPORT_OPTIONS)
    stream = io.BytesIO()
    records.write_records(
        stream, write_program(_inference_graph(kwargs.get("program"), feed_vars, fetch_vars, True))[1]
    )
    return stream.getvalue()


def save_inference_model(path_prefix: Any, feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any) -> None:
    """Export what leads from the feeds to the fetches, as `path_prefix.json` and `path_prefix.pdiparams`."""
    check_options("save_inference_model", kwargs, _EXPORT_OPTIONS)
    prefix = file_prefix("save_inference_model", path_prefix)
    files.save(model.model_files(_inference_graph(kwargs.get("program"), feed_vars, fetch_vars, bound=True), prefix))


def _loaded(stored: model.Model, scope: Scope | None) -> Program:
    for name, declared in stored.program.weights.items():
        if declared.is_parameter:
            trainable = declared.trainable and declared.dtype.is_inexact
            stored.weights[name] = EagerParamBase.from_tensor(stored.weights[name], name=name, trainable=trainable)
    graph = stored.trace()
    for var, name in zip(graph.outputs, stored.program.outputs, strict=True):
        var.name = var.name or name
    program = _with_ends(graph, scope)
    vars(program)["_stored"] = stored.program
    return program


def deserialize_program(data: bytes) -> Program:
    """A Program from the contents of a `.json` or `.pdmodel` file. `deserialize_persistables` gives it its weights."""
    stored = model.read_program(files.in_memory(data, "the serialized program"))
    weights = {name: blank([max(size, 0) for size in x.shape], x.dtype) for name, x in stored.weights.items()}
    for name, tensor in weights.items():
        tensor.name, tensor.persistable = name, True
    with using(recorder=None):
        return _loaded(model.Model(stored, weights), Scope())


def deserialize_persistables(program: Program, data: bytes, executor: Any) -> Program:
    """Put the contents of a `.pdiparams` file in the scope, as the weights of `program`."""
    if not isinstance(program, Program):
        raise TypeError(f"deserialize_persistables takes a Program, not {type(program).__name__}")
    stored = vars(program).get("_stored")
    if names := sorted(program._builder.state if stored is None else stored.weights):
        program.set_state_dict(_combined(files.in_memory(data, "the serialized weights"), names))
    return program


def load_inference_model(path_prefix: Any, executor: Any, **kwargs: Any) -> list[Any]:
    """A saved model's Program, the names of its inputs, and its outputs. The weights go in the global scope.

    `model_filename` and `params_filename` name files in the folder `path_prefix`, or, if that is None, are their bytes.
    """
    check_options("load_inference_model", kwargs, "model_filename params_filename")
    program, weights = kwargs.get("model_filename"), kwargs.get("params_filename")
    sources: Any
    if path_prefix is not None:
        sources = model.locate(path_prefix, program, weights)
    elif isinstance(program, bytes):
        sources = files.in_memory(program, "model_filename"), weights and files.in_memory(weights, "params_filename")
    else:
        raise ValueError("with no path_prefix, model_filename and params_filename must be the bytes of the two files")
    with using(recorder=None):
        loaded = _loaded(model.read_model(*sources), None)
    return [loaded, [x.name for x in vars(loaded)["_feeds"]], list(vars(loaded)["_fetches"])]


def save_to_file(path: Any, content: bytes) -> None:
    if not isinstance(content, bytes):
        raise ValueError(f"save_to_file takes bytes, not {type(content).__name__}")
    files.save({path: content})


def load_from_file(path: Any) -> bytes:
    return Path(path).read_bytes()


def save(program: Program, model_path: Any, protocol: int = 4, **configs: Any) -> None:
    """Write the parameters to `model_path.pdparams`, and the rest of the state to `model_path.pdopt`."""
    check_options("paddle.static.save", configs, "pickle_protocol")
    protocol = configs.get("pickle_protocol", protocol)
    if protocol not in (2, 3, 4):
        raise ValueError(f"protocol must be 2, 3 or 4, not {protocol!r}")
    prefix, written = file_prefix("paddle.static.save", model_path), {}
    for suffix, mode in (("pdopt", "opt"), ("pdparams", "param")):
        state = {name: checkpoints.stored_array(x._held()) for name, x in program.state_dict(mode).items()}
        written[f"{prefix}.{suffix}"] = partial(pickle.dump, state, protocol=protocol)
    files.save(written)


def _combined(source: files.Source, names: Sequence[str]) -> dict[str, Tensor]:
    with files.reading(source, "tensor records") as reader:
        tensors = records.read_records(reader)
        if len(tensors) != len(names):
            raise ValueError(f"it holds {len(tensors)} tensors, but {len(names)} are wanted")
        return dict(zip(sorted(names), tensors))


def _separate(folder: Any, names: Sequence[str]) -> dict[str, Tensor]:
    return {name: x for each in names for name, x in _combined(Path(folder, each), [each]).items()}


def load_program_state(model_path: Any, var_list: Sequence[Tensor] | None = None) -> dict[str, np.ndarray]:
    """The arrays that `save` wrote; or those of `var_list` in what `save_vars` wrote."""
    path, names = os.fspath(model_path), [x.name for x in var_list or ()]
    stem, suffix = os.path.splitext(path)
    prefix = stem if suffix in (".pdparams", ".pdopt", ".pdmodel", ".json") else path
    if not os.path.exists(f"{prefix}.pdparams"):
        if os.path.isdir(path):
            listed = [name for name in os.listdir(path) if name != "__model__" and not files.is_hidden(name)]
            found = _separate(path, names or sorted(listed))
        elif os.path.isfile(path) and not names:
            raise ValueError(f"{path} holds tensors without names, so var_list must say which they are")
        else:
            found = _combined(path if os.path.isfile(path) else f"{prefix}.pdparams", names)
        return {name: checkpoints.stored_array(tensor) for name, tensor in found.items()}
    state: dict[str, np.ndarray] = {}
    for name in filter(os.path.exists, (f"{prefix}.pdparams", f"{prefix}.pdopt")):
        with files.reading(name, "a Paddle checkpoint") as reader:
            loaded = checkpoints.read_checkpoint(reader, lambda array, name: array, keep_names=True)
            renamed = loaded.pop(checkpoints.NAMES, {})
            state |= {renamed.get(key, key): value for key, value in loaded.items()}
    return state


def set_program_state(program: Program, state_dict: dict[str, np.ndarray]) -> None:
    """Put the arrays whose names the program has in the scope, and warn of the others."""
    if unused := sorted(state_dict.keys() - program._builder.state.keys() - {checkpoints.NAMES}):
        warnings.warn(f"the program has no state named {unused}, so those values are not set", stacklevel=2)
    program.set_state_dict(state_dict)


def load(program: Program, model_path: Any, executor: Any = None, var_list: Sequence[Tensor] | None = None) -> None:
    """Put what `save` wrote in the scope. Each parameter of the program, or each of `var_list`, must be there."""
    whole = list(program._builder.state.values())
    state = load_program_state(model_path, var_list or whole)
    if missing := [x.name for x in var_list or program.all_parameters() if x.name not in state]:
        raise files.FormatError(f"{os.fspath(model_path)} holds no value for {missing}")
    program.set_state_dict({x.name: state[x.name] for x in var_list or whole if x.name in state})


def is_persistable(var: Tensor) -> bool:
    return bool(var.persistable)


def is_parameter(var: Tensor) -> bool:
    return isinstance(var, EagerParamBase)


def _chosen(program: Program, given: Sequence[Tensor] | None, predicate: Callable[[Tensor], bool] | None) -> list[str]:
    state = program._builder.state.values()
    return sorted(x.name for x in (filter(predicate or is_persistable, state) if given is None else given))


def save_vars(
    executor: Any,
    dirname: Any,
    main_program: Program | None = None,
    vars: Sequence[Tensor] | None = None,
    predicate: Callable[[Tensor], bool] | None = None,
    filename: str | None = None,
) -> None:
    """Write state as tensor records: a file for each in `dirname`, or all in `filename` there."""
    program = main_program or default_main_program()
    state = program.state_dict()
    tensors = {name: state[name]._held() for name in _chosen(program, vars, predicate)}
    groups = {filename: list(tensors.values())} if filename else {name: [x] for name, x in tensors.items()}
    files.save({Path(dirname, name): partial(records.write_records, tensors=group) for name, group in groups.items()})


def load_vars(
    executor: Any,
    dirname: Any,
    main_program: Program | None = None,
    vars: Sequence[Tensor] | None = None,
    predicate: Callable[[Tensor], bool] | None = None,
    filename: str | None = None,
) -> None:
    """Put what `save_vars` wrote in the scope."""
    program = main_program or default_main_program()
    names = _chosen(program, vars, predicate)
    program.set_state_dict(_combined(Path(dirname, filename), names) if filename else _separate(dirname, names))
