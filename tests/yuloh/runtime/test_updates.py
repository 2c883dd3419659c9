import numpy as np
import pytest

import paddle
from yuloh.runtime import timeline


@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam", "AdamW"])
def test_joined_updates_give_the_bits_of_separate_ones(name, monkeypatch):
    def train(kind):
        rng = np.random.default_rng(0)
        params = [paddle.create_parameter(shape, "float32") for shape in [[3], [200, 101], [], [7, 5]] + [[2]] * 70]
        for param in params:
            param.set_value(rng.standard_normal(param.shape, np.float32))
        optimizer = kind(0.1, parameters=params, weight_decay=0.01)
        for step in range(5):
            for param in params[step == 3 :]:
                param.grad = paddle.to_tensor(rng.standard_normal(param.shape, np.float32))
            monkeypatch.setattr(timeline, "LISTENERS", [[]])
            optimizer.step()
            optimizer.clear_grad(set_to_zero=False)
        return [param.numpy().tobytes() for param in params], len(timeline.LISTENERS[0])

    kind = getattr(paddle.optimizer, name)
    (joined, kernels), (separate, fewer) = train(kind), train(type("Subclass", (kind,), {}))
    assert joined == separate
    assert kernels >= 64 > fewer
