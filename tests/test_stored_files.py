"""Files that Paddle and earlier releases wrote open whole, and give the results that Paddle gave."""

import collections
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from stored import recipes
from stored.recipes import values

import paddle
from paddle import fluid, static

STORED = Path(recipes.__file__).parent
FORMAT_1 = STORED / "format-1"
RESULTS = dict(np.load(STORED / "results.npz"))
from_every_writer = pytest.mark.parametrize("writer", ["paddle-2.6.2", "paddle-3.0.0", "paddle-3.3.1", "format-1"])


def as_layer(prefix):
    layer = paddle.jit.load(prefix)
    return lambda x: [out.numpy() for out in recipes.listed(layer(paddle.to_tensor(x)))]


def as_program(prefix, load=lambda prefix: static.load_inference_model(prefix, None)):
    scope = static.Scope()
    with paddle.pir_utils.IrGuard(), static.scope_guard(scope):
        program, feeds, fetches = load(prefix)
    assert feeds == ["x"]
    return lambda x: static.Executor().run(program, {"x": x}, fetches, scope=scope)


def as_predictor(prefix):
    program = next(path for path in (f"{prefix}.json", f"{prefix}.pdmodel") if Path(path).exists())
    predictor = paddle.inference.create_predictor(paddle.inference.Config(program, f"{prefix}.pdiparams"))
    assert predictor.get_input_names() == ["x"]
    return lambda x: [out.numpy() for out in predictor.run([paddle.to_tensor(x)])]


LOADERS = [as_layer, as_program, as_predictor]


def assert_gives_paddles_results(model, name, tolerance=1e-4):
    for run, x in enumerate(recipes.MODELS[name][2]):
        wanted = [array for key, array in RESULTS.items() if key.startswith(f"{name}.{run}.")]
        for found, want in zip(model(x), wanted, strict=True):
            assert (found.shape, found.dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(found, want, rtol=tolerance, atol=tolerance / 5)


@from_every_writer
@pytest.mark.parametrize("name", recipes.MODELS)
@pytest.mark.parametrize("load", LOADERS)
def test_a_model_runs(writer, name, load):
    assert_gives_paddles_results(load(STORED / writer / name), name)


@from_every_writer
@pytest.mark.parametrize("name", recipes.OPTIMIZERS)
def test_training_resumes(writer, name):
    model, optimizer = recipes.trainee(name)
    model.set_state_dict(paddle.load(STORED / writer / f"{name}.pdparams"))
    with paddle.utils.unique_name.guard():
        optimizer.set_state_dict(paddle.load(STORED / writer / f"{name}.pdopt"))
    recipes.train(model, optimizer, range(3, 6))
    np.testing.assert_allclose(model.weight, RESULTS[name], atol=1e-5)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/types*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_type_keeps_its_values(path):
    state = paddle.load(path)
    assert list(state) == [*recipes.DTYPES, "scalar", "empty"]
    for dtype in recipes.DTYPES:
        assert state[dtype].dtype == getattr(paddle, dtype)
        assert state[dtype].astype("complex64").tolist() == [[0, 1, 1 if dtype == "bool" else 3]]
    assert (state["scalar"].tolist(), state["empty"].shape) == (2.5, [0, 3])


@from_every_writer
def test_a_nest_and_a_raw_record_load(writer):
    nested = paddle.load(STORED / writer / "nested.pdparams")
    assert (nested["epoch"], nested["名"][0].tolist(), nested["名"][1:]) == (3, [1, 1], [None, "text"])
    assert type(nested["state"]) is collections.OrderedDict and nested["state"]["w"].tolist() == [0]
    np.testing.assert_array_equal(paddle.load(STORED / writer / "record"), values("record", [2, 3]))


class Calls:
    def __reduce__(self):
        return eval, ("1 + 1",)


SPOILED = {
    "truncated": lambda data: data[:-7],
    "halved": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "a picture": lambda data: b"\x89PNG\r\n\x1a\n" + bytes(64),
    "a pointer": lambda data: b"version https://git-lfs.github.com/spec/v1\nsize 12\n",
    "a call": lambda data: pickle.dumps({"w": Calls()}),
    "other weights": lambda data: (STORED / "paddle-3.3.1" / "deep.pdiparams").read_bytes(),
}


@pytest.mark.parametrize("spoil", SPOILED)
@pytest.mark.parametrize(
    "victim",
    [
        *("paddle-3.3.1/text.json", "paddle-3.3.1/text.pdiparams", "paddle-3.3.1/adamw.pdopt"),
        *("paddle-2.6.2/text.pdmodel", "paddle-2.6.2/text.pdiparams.info", "format-1/types.safetensors"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, victim, spoil):
    source = STORED / victim
    for path in source.parent.glob("text.*"):
        shutil.copy(path, tmp_path)
    (tmp_path / source.name).write_bytes(SPOILED[spoil](source.read_bytes()))
    is_model = source.name.startswith("text")
    for load in [paddle.load] if not is_model else [as_layer] if victim.endswith("info") else LOADERS:
        with pytest.raises(ValueError, match=source.name):
            load(tmp_path / ("text" if is_model else source.name))


def test_format_1_settings():
    settings = paddle.load(FORMAT_1 / "settings.pdparams")
    paddle.set_rng_state(settings["random"])
    assert (settings["dtype"], paddle.get_rng_state()[0].current_seed()) == (paddle.float16, 7)


def test_format_1_methods_loss_and_half_precision():
    methods, x = paddle.jit.load(FORMAT_1 / "methods"), values("x", [2, 3])
    np.testing.assert_allclose(methods(paddle.to_tensor(x)), x @ values("weight", [3, 2]), atol=1e-6)
    np.testing.assert_array_equal(methods.shift(paddle.zeros([2])), values("bias", [2]))
    assert len(methods.parameters()) == 2
    loss = paddle.jit.load(FORMAT_1 / "loss")(*map(paddle.to_tensor, ([0.5, -1.0], [1.0, 0.0], [3.0, 3.0])))
    np.testing.assert_allclose(loss, np.log1p(np.exp([-0.5, -1])) * [3, 1], rtol=1e-6)
    assert_gives_paddles_results(as_predictor(FORMAT_1 / "half"), "convolutions", 2e-2)


def test_format_1_of_the_high_level_model():
    layer, optimizer = recipes.trainee("adamw")
    model = paddle.Model(layer)
    model.prepare(optimizer, paddle.nn.MSELoss())
    with paddle.utils.unique_name.guard():
        model.load(FORMAT_1 / "fitted")
    recipes.train(layer, optimizer, range(3, 6))
    np.testing.assert_allclose(layer.weight, RESULTS["adamw"], atol=1e-5)


@pytest.mark.parametrize("name", ["sharded", "sharded-again"])
def test_format_1_of_two_ranks_loads_on_one(name):
    state = {"rows": paddle.zeros([4, 3]), "inner": {"copy": paddle.zeros([4, 3])}}
    paddle.distributed.load_state_dict(state, FORMAT_1 / name)
    np.testing.assert_array_equal([state["rows"], state["inner"]["copy"]], [values("sharded", [4, 3])] * 2)


def whole_program(path):
    program = paddle.load(path)
    program.set_state_dict(paddle.load(FORMAT_1 / "program-state.pdparams"))
    return program, ["x"], program.global_block().ops[-1].results()


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("inference", lambda path: static.load_inference_model(path, None)),
        ("fluid", lambda path: fluid.io.load_inference_model(path, None)),
        ("fluid-named", lambda path: fluid.io.load_inference_model(path, None, "model", "params")),
        ("whole.pdmodel", whole_program),
    ],
)
def test_format_1_programs(name, load):
    x = values("x", [2, 3])
    np.testing.assert_allclose(as_program(FORMAT_1 / name, load)(x)[0], x @ values("w", [3, 2]), atol=1e-6)


@pytest.mark.parametrize(
    "load",
    [
        lambda program: static.load(program, FORMAT_1 / "program"),
        lambda program: fluid.io.load_params(None, FORMAT_1 / "variables", program),
        lambda program: fluid.io.load_params(None, FORMAT_1 / "variables", program, "all"),
    ],
)
def test_format_1_state_of_a_program(load):
    with paddle.pir_utils.IrGuard(), static.scope_guard(static.Scope()):
        static.create_parameter([3, 2], "float32", "w")
        load(static.default_main_program())
        np.testing.assert_array_equal(static.default_main_program().state_dict()["w"], values("w", [3, 2]))


def test_an_optimizer_with_other_names_does_not_start_afresh_in_silence():
    with paddle.utils.unique_name.guard("again_"):
        model = paddle.nn.Linear(3, 2)
        optimizer = recipes.OPTIMIZERS["momentum"](model.parameters())
    model.set_state_dict(paddle.load(FORMAT_1 / "momentum.pdparams"))
    with pytest.raises(Exception, match="velocity"):
        optimizer.set_state_dict(paddle.load(FORMAT_1 / "momentum.pdopt"))
        recipes.train(model, optimizer, [3])
