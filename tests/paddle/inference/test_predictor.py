import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle import inference

WEIGHT = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("模型 1.0")
    layer = paddle.nn.Linear(3, 2, bias_attr=False)
    layer.weight.set_value(WEIGHT)
    paddle.jit.save(layer, made / "inference", [paddle.static.InputSpec([1, 3], name="x")])
    return made


def predict(predictor, x):
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def from_memory(folder):
    config = inference.Config()
    program, weights = ((folder / f"inference.{suffix}").read_bytes() for suffix in ("json", "pdiparams"))
    config.set_model_buffer(program, len(program), weights, len(weights))
    return config


@pytest.mark.parametrize(
    "configure",
    [
        lambda folder: inference.Config(folder / "inference.json", folder / "inference.pdiparams"),
        lambda folder: inference.Config(str(folder), "inference"),
        lambda folder: inference.Config(inference.Config(folder)),
        from_memory,
    ],
    ids=["files", "prefix", "folder", "memory"],
)
def test_every_way_of_naming_a_model(folder, configure):
    assert predict(inference.create_predictor(configure(folder)), np.float32([[1, 0, 1]])).tolist() == [[6, 8]]


def test_an_input_may_depart_from_its_declared_shape(folder):
    assert (
        predict(inference.create_predictor(inference.Config(folder)), np.eye(3, dtype="float32")).tolist()
        == WEIGHT.tolist()
    )


def test_handles_copy_and_describe_their_data(folder):
    predictor, x = inference.create_predictor(inference.Config(folder)), np.float32([[1, 0, 0]])
    source, result = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")
    source.copy_from_cpu(x)
    x[:] = 0
    predictor.run()
    result.copy_to_cpu()[:] = 0
    predictor.try_shrink_memory()
    assert (result.copy_to_cpu().tolist(), result.shape(), result.type()) == (
        [[1, 2]],
        [1, 2],
        inference.DataType.FLOAT32,
    )


def test_threads_that_share_handles_get_their_own_answers(folder):
    predictor, meeting = inference.create_predictor(inference.Config(folder)), threading.Barrier(3, timeout=60)
    source, result = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")

    def serve(row):
        source.copy_from_cpu(np.eye(3, dtype="float32")[[row]])
        meeting.wait()
        predictor.run()
        meeting.wait()
        return result.copy_to_cpu()[0].tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(serve, range(3))) == WEIGHT.tolist()


def test_the_predictors_of_a_pool_have_handles_of_their_own(folder):
    pool = inference.PredictorPool(inference.Config(folder), 2)
    predict(pool.retrieve(0), np.float32([[1, 0, 0]]))
    assert pool.retrieve(1).run([paddle.to_tensor([[0.0, 1, 0]])])[0].tolist() == [[3, 4]]
    assert pool.retrieve(0).get_output_handle("fetch_name_0").copy_to_cpu().tolist() == [[1, 2]]


def test_hints_are_remembered_and_a_gpu_falls_back(folder):
    config, seen = inference.Config(folder), []
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    config.delete_pass("any_pass")
    with pytest.warns(UserWarning, match="runs on the CPU"):
        config.enable_use_gpu(100, 0)
    assert (config.mkldnn_enabled(), config.ir_optim(), config.use_gpu()) == (False, False, False)
    predictor = inference.create_predictor(config)
    predictor.register_output_hook(lambda op, name, tensor: seen.append(tensor.tolist()))
    predict(predictor, np.float32([[0, 0, 1]]))
    assert seen == [[[5, 6]]]


def test_bad_calls_name_the_input(folder):
    predictor = inference.create_predictor(inference.Config(folder))
    with pytest.raises(ValueError, match="'x' has no data"):
        predictor.run()
    with pytest.raises(ValueError, match=r"no input 'image'; its inputs are \['x'\]"):
        predictor.get_input_handle("image")
    with pytest.raises(ValueError, match="'x' must be float32"):
        predict(predictor, np.zeros((1, 3)))
    with pytest.raises(ValueError, match="columns"):
        predict(predictor, np.zeros((1, 4), "float32"))


@pytest.mark.parametrize("keep_io_types, dtype", [(True, "float32"), (False, "float16")])
def test_a_model_converts_to_half_precision(folder, keep_io_types, dtype, tmp_path):
    old, new = ([where / f"inference.{suffix}" for suffix in ("json", "pdiparams")] for where in (folder, tmp_path))
    inference.convert_to_mixed_precision(
        *old, *new, inference.PrecisionType.Half, inference.PlaceType.GPU, keep_io_types
    )
    assert [x.dtype for x in paddle.load(tmp_path / "inference").values()] == [paddle.float16]
    got = predict(inference.create_predictor(inference.Config(*new)), np.array([[1, 0, 1]], dtype))
    np.testing.assert_array_equal(got, np.array([[6, 8]], dtype), strict=True)


def test_onednn_changes_no_result_of_upsampling(tmp_path):
    paddle.jit.save(
        paddle.nn.Upsample(scale_factor=2), tmp_path / "up", [paddle.static.InputSpec([None, 1, None, None])]
    )
    config = inference.Config(str(tmp_path), "up")
    config.enable_mkldnn()
    (out,) = inference.create_predictor(config).run([paddle.to_tensor([[[[1.0, 2.0]]]])])
    assert out.tolist() == [[[[1, 1, 2, 2]] * 2]]
