from pathlib import Path

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_weighted_loss_from_the_first_release_keeps_its_values(tmp_path, saved_again):
    model = paddle.jit.load(str(Path(__file__).parent / "data" / "early_pos_weight"))
    if saved_again:
        paddle.jit.save(model, str(tmp_path / "model"))
        model = paddle.jit.load(str(tmp_path / "model"))
    loss = model(*map(paddle.to_tensor, ([0.5, -1.0], [1.0, 0.0], [3.0, 3.0])))
    np.testing.assert_allclose(loss.numpy(), [3 * np.log1p(np.exp(-0.5)), np.log1p(np.exp(-1))], rtol=1e-6)
