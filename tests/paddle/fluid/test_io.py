import numpy as np
import pytest

import paddle
from paddle import fluid, static


@pytest.mark.parametrize(
    ("names", "written"),
    [
        ({}, ["__model__.json", "__model__.pdiparams"]),
        ({"params_filename": "params"}, ["__model__.json", "params"]),
        ({"model_filename": "model"}, ["model", "model.pdiparams"]),
        ({"model_filename": "a.pdmodel", "params_filename": "b.bin"}, ["a.pdmodel", "b.bin"]),
    ],
)
def test_a_model_goes_in_the_files_that_are_named(tmp_path, names, written):
    with paddle.pir_utils.IrGuard(), static.scope_guard(static.Scope()):
        out, executor = (
            static.nn.fc(static.data("x", [1, 2]), 1, 1, paddle.nn.initializer.Constant(3)),
            static.Executor(),
        )
        executor.run(static.default_startup_program())
        fluid.io.save_inference_model(tmp_path, ["x"], out, executor, **names)
        assert sorted(path.name for path in tmp_path.iterdir()) == written
        program, _, fetches = fluid.io.load_inference_model(tmp_path, executor, **names)
        assert executor.run(program, {"x": np.ones((1, 2), "float32")}, fetches)[0].item() == 6
        with pytest.raises(FileNotFoundError, match="holds no program other"):
            fluid.io.load_inference_model(tmp_path, executor, "other")
