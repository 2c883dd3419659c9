"""Convolution and attention on cuDNN."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any

from cuda.pathfinder import load_nvidia_dynamic_lib

load_nvidia_dynamic_lib("cudnn")  # from wherever it is installed, so that the frontend finds it

import cudnn  # noqa: E402

from yuloh.compiler.grid.lowering import AttentionViews  # noqa: E402
from yuloh.compiler.layout import View, channels_last  # noqa: E402
from yuloh.compiler.terms import Call  # noqa: E402
from yuloh.core.op import Op  # noqa: E402
from yuloh.core.plugins import ARITHMETIC  # noqa: E402
from yuloh.core.strides import dense_strides  # noqa: E402
from yuloh.ops.conv import conv, conv_by_input  # noqa: E402

TYPES = {
    "float16": cudnn.data_type.HALF,
    "bfloat16": cudnn.data_type.BFLOAT16,
    "float32": cudnn.data_type.FLOAT,
}
_MOST_WORKSPACE = 1 << 30
_GRAPHS_KEPT = 1024


class Dnn:
    def __init__(self) -> None:
        self.handle = cudnn.create_handle()
        self.version = int(cudnn.backend_version())
        self._stream = 0
        self._graphs: dict[Hashable, Any] = {}

    def conv(self, op: Op, views: list[View], geometry: dict[str, Any], work: Callable[[int], View]) -> Call | None:
        """The two operands and the result are dense, with their channels last."""
        if any(view.offset * view.dtype.itemsize % 16 for view in views):
            return None
        key = (op, views[0].dtype, *[view.shape for view in views], *geometry.values())
        graph = self._kept(key, lambda: self._convolution(op, views, **geometry))
        return graph and self._call(op.name, graph, views[:2], views[2:], work)

    def attention(self, views: AttentionViews, scale: float, causal: bool, work: Callable[[int], View]) -> Call | None:
        layouts = [(view.dtype, view.shape, view.strides) for view in (*views.reads, *views.writes)]
        key = (scale, causal, views.bias is None, bool(views.grads), *layouts)
        graph = self._kept(key, lambda: self._attention(views, scale, causal))
        return graph and self._call("attention", graph, views.reads, views.writes, work)

    def _kept(self, key: Hashable, build: Callable[[], Any]) -> Any:
        key = (key, *ARITHMETIC.values())
        if key not in self._graphs:
            if len(self._graphs) >= _GRAPHS_KEPT:
                self._graphs.clear()
            self._graphs[key] = build()
        return self._graphs[key]

    def _graph(self, kind: Any) -> Any:
        wide = cudnn.data_type.FLOAT
        return cudnn.pygraph(io_data_type=kind, intermediate_data_type=wide, compute_data_type=wide, handle=self.handle)

    def _attention(self, views: AttentionViews, scale: float, causal: bool) -> Any:
        graph, numbers = self._graph(TYPES[views.q.dtype.label]), itertools.count(1)

        def described(view: View, tensor: Any = None) -> Any:
            shape, strides, kind = list(view.shape), list(view.strides), TYPES[view.dtype.label]
            if tensor is None:
                return graph.tensor(dim=shape, stride=strides, data_type=kind).set_uid(next(numbers))
            return tensor.set_output(True).set_dim(shape).set_stride(strides).set_data_type(kind).set_uid(next(numbers))

        given = iter([described(view) for view in views.reads])
        options = dict(zip("qkv", given), attn_scale=scale, use_causal_mask=causal)
        if views.bias is not None:
            options["bias"] = next(given)
        if views.dropout:
            options["dropout"] = tuple(itertools.islice(given, 3 if views.grads else 2))
        if views.grads:
            options["use_deterministic_algorithm"] = ARITHMETIC["repeatable"]
            results = graph.sdpa_backward(**dict(zip(("o", "stats", "dO"), given)), **options)
        else:
            results = graph.sdpa(generate_stats=views.totals is not None, **options)
        for view, tensor in zip(views.writes, results):
            described(view, tensor)
        return self._built(graph, [], [])

    def _convolution(self, op: Op, views: list[View], strides: Any, pads: Any, dilations: Any) -> Any:
        kind, shapes = TYPES[views[0].dtype.label], [view.shape for view in views]
        if len(strides) == 1:  # cuDNN takes two or three axes
            shapes = [(*shape[:2], 1, shape[2]) for shape in shapes]
            strides, pads, dilations = (1, *strides), ((0, 0), *pads), (1, *dilations)
        graph = self._graph(kind)
        steps = [list(dense_strides(shape, channels_last(len(shape)))) for shape in shapes]
        a, b = (graph.tensor(dim=list(shapes[i]), stride=steps[i], data_type=kind).set_uid(i + 1) for i in range(2))
        build = {conv: graph.conv_fprop, conv_by_input: graph.conv_dgrad}.get(op, graph.conv_wgrad)
        before, after = map(list, zip(*pads))
        out = build(a, b, pre_padding=before, post_padding=after, stride=list(strides), dilation=list(dilations))
        out.set_output(True).set_dim(list(shapes[2])).set_stride(steps[2]).set_data_type(kind).set_uid(3)
        notes = cudnn.numerical_note
        refused = [notes.DOWN_CONVERT_INPUTS, notes.REDUCED_PRECISION_REDUCTION]
        if kind == cudnn.data_type.FLOAT and not ARITHMETIC["tf32_conv"]:
            refused.append(notes.TENSOR_CORE)
        return self._built(graph, refused, [cudnn.behavior_note.RUNTIME_COMPILATION])

    @staticmethod
    def _built(graph: Any, numerics: list[Any], behaviours: list[Any]) -> Any:
        """The graph with its likeliest plan that has none of these notes, or None."""
        if ARITHMETIC["repeatable"]:
            numerics = [*numerics, cudnn.numerical_note.NONDETERMINISTIC]
        try:
            graph.validate()
            graph.build_operation_graph()
            graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
            graph.deselect_numeric_notes(numerics)
            graph.deselect_behavior_notes(behaviours)
            graph.deselect_workspace_greater_than(_MOST_WORKSPACE)
            graph.check_support()
            graph.build_plans()
        except cudnn.cudnnGraphNotSupportedError:
            return None
        return graph

    def _call(self, label: str, graph: Any, reads: list[View], writes: list[View], work: Callable[[int], View]) -> Call:
        """The graph's tensors are numbered from 1, in the order of the views."""

        def run(addresses: list[int], stream: int) -> None:
            if stream != self._stream:
                cudnn.set_stream(handle=self.handle, stream=stream)
                self._stream = stream
            graph.execute(dict(enumerate(addresses[:-1], 1)), addresses[-1], handle=self.handle)

        return Call(label, reads, [*writes, work(graph.get_workspace_size())], run)
