import numpy as np
import pytest
from kernel_checks import graph_of
from scipy import special

from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.core.backward import gradients
from yuloh.core.state import using
from yuloh.core.tensor import array_of, from_array
from yuloh.ops.attention import attention
from yuloh.runtime.executable import Executable


@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "mask_shape"), [(5, 7, (7,)), (600, 530, (2, 600, 530)), (300, 700, (1, 1))]
)
def test_values_and_gradients(queries, keys, mask_shape, causal, dropout):
    rng = np.random.default_rng(0)
    shapes = (1, 2, queries, 4), (1, 2, keys, 4), (1, 2, keys, 3), mask_shape
    q, k, v, mask = arrays = [rng.standard_normal(shape) for shape in shapes]

    def run(*tensors):
        return attention(*tensors, from_array(np.int64([1, 2])), scale=0.5, causal=causal, dropout=dropout)

    leaves = [from_array(array) for array in arrays]
    for leaf in leaves:
        leaf.stop_gradient = False
    out = run(*leaves)
    scores = np.where(np.tri(queries, keys) + (not causal), q @ k.swapaxes(2, 3) * 0.5 + mask, -np.inf)
    assert np.allclose(array_of(out), special.softmax(scores, -1) @ v) == (not dropout)
    seed = rng.standard_normal(out.dims)
    for i, grad in enumerate(gradients([(out, from_array(seed))], leaves)):
        way = rng.standard_normal(shapes[i])
        ends = [
            run(*[from_array(x + way * step if j == i else x) for j, x in enumerate(arrays)]) for step in (1e-6, -1e-6)
        ]
        slope = ((array_of(ends[0]) - array_of(ends[1])) * seed).sum() / 2e-6
        assert (array_of(grad) * way).sum() == pytest.approx(slope, rel=1e-5, abs=1e-6)


def test_the_scores_are_never_held():
    def both_passes(*tensors):
        with using(grad_enabled=True):
            for x in tensors:
                x.stop_gradient = False
            out = attention(*tensors, None, None, scale=1.0, causal=False, dropout=0.0)
        return gradients([(out, out)], tensors)

    def arena(length):
        arrays = [np.zeros((1, 1, length, 16), np.float32)] * 3
        executable = Executable(graph_of(both_passes, arrays))
        executable.run([from_array(array) for array in arrays])
        ((plan, _),) = executable._on_host.stages[0].planners[None].plans.values()
        return plan.workspace_bytes - SCRATCH_BYTES

    assert arena(4096) < 4096 * 4096  # a quarter of what the scores would take


def test_shapes_that_do_not_fit_are_named():
    q, k = from_array(np.zeros((1, 2, 3, 4))), from_array(np.zeros((1, 2, 3, 5)))
    with pytest.raises(ValueError, match=r"attention: query \[1, 2, 3, 4\], key \[1, 2, 3, 5\]"):
        attention(q, k, k, None, None, scale=1.0, causal=False, dropout=0.0)


def test_a_few_causal_queries_at_lengths_that_keep_changing():
    rng = np.random.default_rng(1)
    for keys in range(300, 310):
        q, k = rng.standard_normal((1, 2, 5, 32), np.float32), rng.standard_normal((1, 2, keys, 32), np.float32)
        out = attention(*map(from_array, (q, k, k)), None, None, scale=1.0, causal=True, dropout=0.0)
        wanted = special.softmax(np.where(np.tri(5, keys), q @ k.swapaxes(2, 3), -np.inf), -1) @ k
        np.testing.assert_allclose(array_of(out), wanted, atol=1e-4)
