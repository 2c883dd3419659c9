"""The whole-array forms against the host's kernels: on CuPy if there is a GPU, and otherwise on NumPy."""

import importlib

import numpy as np
import pytest

from yuloh.core import plugins
from yuloh.core.registry import OPS
from yuloh.devices.cuda import selection
from yuloh.ops import load_all

load_all()
rng = np.random.default_rng(0)


def boxes(*shape):
    low = rng.uniform(0, 40, (*shape, 2))
    return np.concatenate([low, low + rng.uniform(-1, 25, (*shape, 2))], -1).astype("float32")


def scores(*shape):
    return rng.integers(0, 50, shape).astype("float32") / 50  # with ties


DETECTING = {"score_threshold": 0.3, "nms_threshold": 0.4, "nms_eta": 1.0, "background_label": 1}
PROPOSING = {"nms_thresh": 0.5, "min_size": 2.0, "eta": 1.0}
MAPS = scores(2, 3, 5, 6), rng.normal(0, 0.3, (2, 12, 5, 6)).astype("float32")
ANCHORS = boxes(5, 6, 3), np.ones((5, 6, 3, 4), "float32")
CHAIN = np.arange(40, dtype="float32")[:, None] * [1, 0, 1, 0] + [0, 0, 4, 4]  # each hides only its neighbour
CASES = [
    ("repeated_positions", [np.array([2, 0, 3, 1, 0], "int32")], {}),
    ("repeated_positions", [np.zeros(3, "int64")], {}),
    ("bincount", [rng.integers(0, 9, 50), None], {"minlength": 12}),
    ("bincount", [rng.integers(0, 9, 50).astype("int32"), scores(50)], {"minlength": 0}),
    ("distinct_rows", [rng.integers(0, 3, (60, 3))], {"consecutive": False}),
    ("distinct_rows", [np.array([[0.0], [2], [-0.0], [2], [-1]], "float32")], {"consecutive": False}),
    ("distinct_rows", [rng.integers(0, 2, (60, 2))], {"consecutive": True}),
    ("nms", [boxes(300)], {"threshold": 0.3}),
    ("nms", [CHAIN.astype("float32")], {"threshold": 0.5}),
    *[
        ("multiclass_nms3", [boxes(2, 80), scores(2, 4, 80), None], DETECTING | options)
        for options in (
            {"nms_top_k": 30, "keep_top_k": 20, "normalized": True},
            {"nms_top_k": -1, "keep_top_k": -1, "normalized": False},
            {"nms_top_k": 30, "keep_top_k": 20, "normalized": True, "score_threshold": 2.0},
        )
    ],
    *[
        ("generate_proposals", [*MAPS, np.array([[50, 45], [1, 1]], "float32"), *ANCHORS], PROPOSING | options)
        for options in (
            {"pre_nms_top_n": 60, "post_nms_top_n": 9, "pixel_offset": True},
            {"pre_nms_top_n": 0, "post_nms_top_n": 0, "pixel_offset": False},
        )
    ],
    ("fpn_levels", [boxes(30), np.array([12, 0, 18])], {"levels": 3, "scale": 8.0, "offset": 1, "pixel_offset": True}),
]


@pytest.mark.parametrize(("name", "arrays", "attrs"), CASES, ids=[case[0] for case in CASES])
def test_it_agrees_with_the_host(name, arrays, attrs, monkeypatch):
    monkeypatch.setattr(selection, "_MOST_PAIRS", 5000)  # so that the boxes take several runs
    xp = np if plugins.cuda_problem() else importlib.import_module("cupy")
    with np.errstate(all="ignore"):
        found = selection.FUNCTIONS[name](xp, *[x if x is None else xp.asarray(x) for x in arrays], **attrs)
        wanted = OPS[name].numpy(*arrays, **attrs)
    for a, b in zip(*[x if isinstance(x, tuple) else [x] for x in (found, wanted)], strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a if xp is np else a.get(), b, rtol=1e-5, atol=1e-5)
