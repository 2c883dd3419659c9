"""Reproducible weights and inputs that owe nothing to Paddle's random stream."""

import zlib
from collections.abc import Callable

import numpy as np

import paddle


def normal(name: str, *shape: int) -> np.ndarray:
    """Standard normal float32 values that depend only on `name` and `shape`."""
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, dtype=np.float32)


def seed_weights(model: paddle.nn.Layer, gain: float = 1.0) -> None:
    """Fill every parameter from its state-dict key, so the keys must match Paddle's, as checkpoints require."""
    for name, parameter in model.named_parameters():
        noise = normal(name, *parameter.shape)
        if noise.ndim > 1:
            fan_in = noise.shape[0] if noise.ndim == 2 else noise[0].size
            parameter.set_value(noise * np.float32(gain / fan_in**0.5))
        else:
            center = 1 if name.endswith(("weight", "scale", "_variance")) else 0
            parameter.set_value(center + noise * np.float32(0.05))


def fit_batch_norms(model: paddle.nn.Layer, run: Callable[[], object]) -> None:
    """Set each batch norm's statistics from one `run` in eval mode. Otherwise deep outputs hardly depend on inputs."""

    def fit(layer: paddle.nn.Layer, inputs: tuple[paddle.Tensor]) -> None:
        features = inputs[0].numpy()
        layer._mean.set_value(features.mean((0, 2, 3)))
        layer._variance.set_value(features.var((0, 2, 3)) + np.float32(0.01))

    hooks = [layer.register_forward_pre_hook(fit) for layer in model.sublayers() if hasattr(layer, "_variance")]
    model.eval()
    with paddle.no_grad():
        run()
    for hook in hooks:
        hook.remove()


def gradient_norms(model: paddle.nn.Layer) -> list[float]:
    """The norms of about 16 weight gradients, spread from the first layer to the last."""
    grads = [weight.grad for weight in model.parameters() if weight.ndim > 1 and weight.grad is not None]
    return [float(np.linalg.norm(grad.numpy())) for grad in grads[:: max(1, len(grads) // 16)]]
