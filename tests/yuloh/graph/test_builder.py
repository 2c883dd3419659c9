import numpy as np
import pytest

from yuloh.core import dtypes, mutation
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import from_array, to_array
from yuloh.graph import nest
from yuloh.graph.builder import trace
from yuloh.graph.replay import decompose, replay
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, softmax
from yuloh.ops.creation import full, shape64


def vector(size=None):
    return Spec((unknown() if size is None else size,), dtypes.float32)


def names(graph):
    return [node.op.name for node in graph.nodes]


def test_a_trace_drops_what_no_output_needs():
    assert names(trace(lambda x: (ew.exp(x), ew.sin(x))[1], [vector()])) == ["sin"]


def test_a_graph_reads_captured_tensors_when_it_runs():
    weight = from_array(np.float32([1, 2]))
    graph = trace(lambda x: x * weight, [vector(2)])
    mutation.store(weight, from_array(np.float32([3, 4])))
    assert to_array(replay(graph, [from_array(np.float32([1, 1]))])[0]).tolist() == [3, 4]


def test_a_write_is_seen_by_later_ops_and_kept_after_the_run():
    total = from_array(np.float32([1]))

    def accumulate(x):
        mutation.store(total, total + x)
        return total * 10

    graph = trace(accumulate, [vector(1)])
    assert [to_array(replay(graph, [from_array(np.float32([2]))])[0]).item() for _ in range(2)] == [30, 50]


def test_arithmetic_on_shapes_folds_to_sizes():
    spec = vector()

    def zeros_twice_as_long(x):
        size = ew.maximum(shape64(x) * 2, 0)
        return full(shape=mutation.read_sizes(size), value=0, dtype=x.dtype)

    graph = trace(zeros_twice_as_long, [spec])
    assert names(graph) == ["full"]
    assert graph.outputs[0].spec.shape == (spec.shape[0] * 2,)


def test_sizes_held_in_data_are_read_at_each_run():
    graph = trace(
        lambda x, size: movement.expand(x, shape=mutation.read_sizes(size)), [vector(1), Spec((1,), dtypes.int64)]
    )
    for size in (2, 5):
        assert replay(graph, [from_array(np.float32([7])), from_array(np.int64([size]))])[0].dims == (size,)


def test_decomposing_keeps_the_result():
    graph = decompose(trace(lambda x: softmax.softmax(x, axis=0), [vector()]))
    assert "softmax" not in names(graph)
    np.testing.assert_allclose(to_array(replay(graph, [from_array(np.log(np.float32([1, 3])))])[0]), [0.25, 0.75], 1e-6)


def test_a_wrong_input_is_named():
    graph = trace(ew.exp, [vector(2)])
    graph.inputs[0].name = "image"
    with pytest.raises(ValueError, match=r"'image' must be float32 of shape \[2\], but is float32 of shape \[3\]"):
        replay(graph, [from_array(np.zeros(3, np.float32))])


def test_nests_keep_their_containers():
    value = {"b": [1, (2, "x")], "a": 3}
    assert nest.replace(value, int, [7, 8, 9]) == {"b": [7, (8, "x")], "a": 9}
    assert nest.leaves(nest.in_key_order(value), int) == [3, 1, 2]
