"""Programs give the results of Paddle 1.8, also after they are saved for inference."""

from pathlib import Path

import numpy as np
import pytest
from stored import fluid_programs as stored

import paddle
from paddle import fluid

WANTED = dict(np.load(Path(stored.__file__).with_suffix(".npz")))


@pytest.fixture(autouse=True)
def _static():
    paddle.enable_static()
    with fluid.scope_guard(fluid.Scope()):
        yield


def check(build, found):
    wanted = [array for key, array in WANTED.items() if key.startswith(f"{build.__name__}.")]
    for got, want in zip(found, wanted, strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("build", stored.PROGRAMS)
def test_a_program_gives_paddles_results(build):
    program, feed, fetches = stored.prepared(build)
    if build is stored.clipped_step:  # a fetched parameter is read from the scope
        stored.results(program, feed, [])
        check(build, [np.array(fluid.global_scope().find_var("w").get_tensor())])
    else:
        check(build, stored.results(program, feed, fetches))


@pytest.mark.parametrize("build", [*stored.SEQUENCES, stored.cells, stored.if_else, stored.faster_rcnn])
def test_a_saved_program_gives_them_too(build, tmp_path):
    program, feed, fetches = stored.prepared(build)
    fluid.io.save_inference_model(tmp_path, list(feed), fetches, fluid.Executor(), program)
    loaded, names, outputs = fluid.io.load_inference_model(tmp_path, fluid.Executor())
    assert names == list(feed)
    check(build, stored.results(loaded, feed, outputs))


@pytest.mark.parametrize("build", stored.EXPORTED)
def test_a_model_that_paddle_1_saved_gives_its_results(build, tmp_path):
    for name in ("__model__", "__params__"):
        WANTED[f"{build.__name__}/{name}"].tofile(tmp_path / name)
    feed = stored.prepared(build)[1]
    loaded, names, outputs = fluid.io.load_inference_model(tmp_path, fluid.Executor(), params_filename="__params__")
    assert names == list(feed)
    check(build, stored.results(loaded, feed, outputs))


def test_the_predictor_takes_sequences_by_their_offsets(tmp_path):
    program, feed, fetches = stored.prepared(stored.pooled)
    paddle.static.save_inference_model(
        tmp_path / "net", [program.global_block().var("words")], fetches, None, program=program
    )
    predictor = paddle.inference.create_predictor(
        paddle.inference.Config(tmp_path / "net.json", tmp_path / "net.pdiparams")
    )
    assert predictor.get_input_names() == ["words"]
    handle = predictor.get_input_handle("words")
    handle.copy_from_cpu(np.array(feed["words"]))
    with pytest.raises(ValueError, match="set_lod"):
        predictor.run()
    handle.set_lod(feed["words"].lod())
    predictor.run()
    check(stored.pooled, [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()])


def test_ssd_learns():
    def build():
        feed, (loss, *_) = stored.ssd()
        fluid.optimizer.Adam(0.05).minimize(loss.sum())
        return feed, [loss]

    program, feed, fetches = stored.prepared(build)
    executor = fluid.ParallelExecutor(False, main_program=program)
    losses = [executor.run(fetches, feed)[0].sum() for _ in range(10)]
    assert losses[-1] < 0.7 * losses[0]


def test_a_proposal_network_learns_from_random_samples():
    def build():
        feed, (scores, offsets, labels, wanted, weights, *_) = stored.rcnn_targets(use_random=True)
        loss = fluid.layers.sigmoid_cross_entropy_with_logits(scores, labels.astype("float32")).mean()
        loss += ((offsets - wanted) * weights).square().mean()
        fluid.optimizer.Adam(0.05).minimize(loss)
        return feed, [loss, labels]

    paddle.seed(0)
    prepared = stored.prepared(build)
    losses, labels = zip(*[stored.results(*prepared) for _ in range(20)])
    assert np.mean(losses[-5:]) < np.mean(losses[:2]) * 0.9
    assert all(len(each) <= 16 and 0 < each.sum() <= 8 for each in labels)
