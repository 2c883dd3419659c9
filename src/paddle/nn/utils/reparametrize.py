"""Replacing a layer's weight by one that is computed from other parameters before each call."""

from __future__ import annotations

from typing import Any

from paddle.nn.initializer import Assign, Normal
from paddle.nn.layer.common import Linear
from paddle.nn.layer.conv import _ConvTranspose
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import spectrally_normalized
from paddle.nn.parameters import norm_except
from yuloh.core import mutation
from yuloh.core.errors import ArgumentError
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops.elementwise import assign, to, widened
from yuloh.ops.movement import reshape


class _Hook:
    name: str

    def __init__(self, layer: Layer, name: str) -> None:
        if any(isinstance(hook, type(self)) and hook.name == name for hook in layer._forward_pre_hooks.values()):
            raise RuntimeError(f"the parameter {name!r} is already normalized in this way")
        self.name = name

    def compute_weight(self, layer: Layer) -> Tensor:
        raise NotImplementedError

    def __call__(self, layer: Layer, inputs: Any) -> None:
        vars(layer)[self.name] = self.compute_weight(layer)


def _add_copy(layer: Layer, name: str, value: Tensor) -> None:
    layer.add_parameter(name, layer.create_parameter(value.dims, Assign(value), value.dtype))


class WeightNorm(_Hook):
    dim: int | None

    def compute_weight(self, layer: Layer) -> Tensor:
        direction = getattr(layer, f"{self.name}_v")
        wide = widened(direction)
        norms = norm_except(wide, self.dim)
        length = reshape(widened(getattr(layer, f"{self.name}_g")), shape=norms.dims)
        return to(wide * (length / (norms + 1e-12)), direction.dtype)


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Train the weight as a direction `<name>_v` and lengths `<name>_g`, one for each position along `dim`."""
    hook, weight = WeightNorm(layer, name), layer._parameters[name]
    if dim is not None and not -weight.ndim <= dim < weight.ndim:
        raise ArgumentError(f"weight_norm: dim {dim} is not an axis of {list(weight.dims)}")
    hook.dim = None if dim == -1 else dim  # as in Paddle
    norms = norm_except(weight, hook.dim)
    del layer._parameters[name]
    _add_copy(layer, f"{name}_v", weight)
    _add_copy(layer, f"{name}_g", reshape(norms, shape=() if hook.dim is None else (norms.spec.size,)))
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`, keeping the weight's value."""
    for key, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, WeightNorm) and hook.name == name:
            weight = hook.compute_weight(layer)
            del (
                vars(layer)[name],
                layer._parameters[f"{name}_g"],
                layer._parameters[f"{name}_v"],
                layer._forward_pre_hooks[key],
            )
            _add_copy(layer, name, weight)
            return layer
    raise ValueError(f"remove_weight_norm: {name!r} of {type(layer).__name__} has no weight_norm")


class SpectralNorm(_Hook):
    dim: int
    steps: int
    eps: float

    def compute_weight(self, layer: Layer) -> Tensor:
        weight, *vectors = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        u, v = map(assign, vectors)
        normalized, *moved = spectrally_normalized(weight, u, v, self.dim, self.steps * layer.training, self.eps)
        for vector, value in zip(vectors, moved):
            mutation.store(vector, value)
        return normalized


def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Divide the weight by its largest singular value, whose estimate improves with each call in training mode."""
    if n_power_iterations < 1:
        raise ValueError(f"spectral_norm: n_power_iterations ({n_power_iterations}) must be positive")
    hook = SpectralNorm(layer, name)
    hook.dim = int(isinstance(layer, (Linear, _ConvTranspose))) if dim is None else dim
    hook.steps, hook.eps = n_power_iterations, eps
    weight = layer._parameters.pop(name)
    layer.add_parameter(f"{name}_orig", weight)
    rows = weight.dims[hook.dim]
    with using(grad_enabled=False):
        for part, size in (("u", rows), ("v", weight.spec.size // rows)):
            start = layer.create_parameter([size], Normal(), weight.dtype)
            layer.register_buffer(f"{name}_{part}", start / norm_except(start, None))
        vars(layer)[name] = assign(weight)
    layer.register_forward_pre_hook(hook)
    return layer
