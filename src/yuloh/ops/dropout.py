"""Dropout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes, random, variates
from yuloh.core.kinds import SOURCE
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Shape, numel
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import from_sizes, full
from yuloh.ops.elementwise import Grads


@primitive(kind=SOURCE)
def keep_mask(key: Spec, *, shape: Shape, p: float) -> Spec:
    """Booleans, each false with probability `p`."""
    return Spec(shape, dtypes.bool_)


def least_kept(p: float) -> int:
    """Of the random int32 numbers, for `p` below 1."""
    return int(p * (1 << 32)) - (1 << 31)


@keep_mask.kernel
def _keep_mask_numpy(key: np.ndarray, *, shape: Shape, p: float) -> np.ndarray:
    """A small mask is Paddle's. In a large one each element hashes its position, as it does in generated kernels."""
    if p >= 1:
        return np.zeros(shape, bool)
    seed, drawn = key.tolist()
    if drawn >= random.IN_ORDER and numel(shape) <= variates.LARGEST_MASK:
        return variates.at_least(key, numel(shape), p).reshape(shape)
    high, low = divmod(random.draw(random.draw(seed, 0), drawn), 1 << 32)
    counters = np.arange(numel(shape), dtype=np.uint32)
    counters += np.uint32(low)
    return (random.scramble(counters, high).view(np.int32) >= least_kept(p)).reshape(shape)


def masked(x: Tensor, keep: Tensor, p: float, mode: str) -> Tensor:
    """`x` where `keep` holds, scaled as `mode` asks of training."""
    if mode == "upscale_in_train" and p < 1:
        x = ew.to(ew.widened(x) * (1 / (1 - p)), x.dtype)
    return ew.where(keep, x, 0)


@composite()
def dropout(
    x: Tensor, seed_tensor: Tensor | None, *, p: float, is_test: bool, mode: str, seed: int, fix_seed: bool
) -> tuple[Tensor, Tensor]:
    """Returns the result and the mask. `seed_tensor` is a random key; without one, `seed` fixes the mask."""
    ew.require_kinds("dropout", x.dtype, "f")
    if is_test:
        out = ew.assign(x) if mode == "upscale_in_train" else x * (1 - p)
        return out, full(shape=x.dims, value=1, dtype=dtypes.uint8)
    key = from_sizes(sizes=(seed, 0), shape=(2,)) if fix_seed or seed_tensor is None else seed_tensor
    keep = keep_mask(key, shape=x.dims, p=p)
    return masked(x, keep, p, mode), ew.cast(keep, dtype=dtypes.uint8)


@dropout.gradient
def _dropout_vjp(
    grads: tuple[Tensor, ...],
    x: Spec,
    seed_tensor: Spec | None,
    *,
    out: tuple[Tensor, ...],
    p: float,
    is_test: bool,
    mode: str,
    **seeding: Any,
) -> Grads:
    if is_test:
        return grads[0] if mode == "upscale_in_train" else grads[0] * (1 - p), None
    return masked(grads[0], ew.cast(out[1], dtype=dtypes.bool_), p, mode), None


@composite()
def when_training(trained: Tensor, tested: Tensor) -> Tensor:
    """`trained`. A graph that is made ready for inference takes `tested` in its place."""
    return ew.assign(trained)


@when_training.gradient
def _when_training_vjp(grad: Tensor, trained: Spec, tested: Spec) -> Grads:
    return grad, None


def unless_tested(trained: Tensor, tested: Callable[[], Tensor]) -> Tensor:
    """The result of a random layer in training. A graph also notes what the layer gives otherwise."""
    return when_training(trained, tested()) if trained.is_symbolic else trained
