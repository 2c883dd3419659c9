"""Runs a function of ops on generated kernels, and holds the result to its NumPy kernels in float64."""

import numpy as np
import pytest

from yuloh.core.kernels import run_reference
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of, from_array
from yuloh.devices.cpu import host
from yuloh.graph.builder import trace
from yuloh.runtime.executable import Executable
from yuloh.runtime.planner import is_split_up_on_host

_BASELINE = host.targets().get("sse2") or host.target()._replace(features="")
every_target = pytest.mark.parametrize(
    "target",
    [
        pytest.param(
            host.targets().get(name),
            id=name,
            marks=pytest.mark.skipif(name not in host.targets(), reason=f"this processor has no {name}"),
        )
        for name in ("host", "avx2", "sse2")
    ]
    # AVX-512's tiles, vectors and masks, which LLVM splits to fit whatever processor this is.
    + [pytest.param(host.targets()["host"]._replace(lanes=16, registers=32), id="wide")]
    # And Arm's, which has as many registers and a quarter of the lanes.
    + [pytest.param(_BASELINE._replace(registers=32, dots=()), id="narrow")],
)

# The baseline has an instruction for few forms of `dot`, so it runs the others' portable expansion.
every_dot = pytest.mark.parametrize(
    "target",
    [pytest.param(target, id=name) for name, target in host.targets().items() if name in ("host", "avx2")]
    + [pytest.param(_BASELINE._replace(dots=dots), id="-".join(dots)) for dots in [("bf16", "u8"), ("i8",), ("i16",)]],
)


def scrambled(rng, *shape, dtype="float32"):
    """Normal values whose axes lie in memory in a random order, and now and then with gaps."""
    order = rng.permutation(len(shape))
    gap = 2 if shape and rng.random() < 0.2 else 1
    stored = [shape[axis] for axis in order]
    values = rng.standard_normal([*stored[:-1], *[size * gap for size in stored[-1:]]]).astype(dtype)
    return (values[..., ::gap] if shape else values).transpose(np.argsort(order))


def graph_of(function, arrays, constants=()):
    weights = [from_array(array) for array in constants]
    return trace(lambda *xs: function(*xs, *weights), [from_array(x)._spec for x in arrays], expand=is_split_up_on_host)


def reference(function, arrays):
    """Node by node in NumPy, so that no generated kernel takes part."""
    graph = graph_of(function, arrays)
    values = dict(zip(graph.inputs, arrays)) | {var: array_of(x) for var, x in graph.captured.items()} | {None: None}
    for node in graph.nodes:
        results = [var.spec for var in node.outputs]
        assert all(isinstance(spec, Spec) and is_known(*spec.shape) for spec in results)
        values.update(zip(node.outputs, run_reference(node.op, [values[x] for x in node.inputs], node.attrs, results)))
    return [values[var] for var in graph.outputs]


def generated(function, arrays, target, constants=(), weights="float32"):
    """The results, and the label of each step: None for one that ran in NumPy."""
    executable = Executable(graph_of(function, arrays, constants), frozen=True, target=target, weights=weights)
    results = [array_of(x) for x in executable.run([from_array(array) for array in arrays])]
    plans = [plan for stage in executable._on_host.stages for plan, _ in stage.planners[None].plans.values()]
    steps = [(plan, step) for plan in plans for part in plan.parts for step in getattr(part, "steps", [None])]
    return results, [None if step is None else plan.labels[step] for plan, step in steps]


def check(function, arrays, target, constants=(), tolerance=2e-5):
    """Returns the labels of the steps, all of which must be generated."""
    got, labels = generated(function, arrays, target, constants)
    wide = [x.astype("float64") if from_array(x).dtype.is_floating_point else x for x in (*arrays, *constants)]
    for ours, want in zip(got, reference(function, wide), strict=True):
        assert ours.shape == want.shape
        scale = np.abs(want[np.isfinite(want)].astype("float64")).max(initial=1e-30)
        np.testing.assert_allclose(ours, want, rtol=0, atol=tolerance * scale, err_msg=str(labels))
    assert None not in labels
    return labels
