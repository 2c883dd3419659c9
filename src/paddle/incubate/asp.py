"""Pruning to n:m sparsity, in which `n` of every `m` neighbouring inputs have no weight. It works in eager mode."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import one_of
from paddle.nn.layer.layers import Layer
from yuloh.core import mutation
from yuloh.core.tensor import Tensor

__all__ = [
    "add_supported_layer",
    "calculate_density",
    "decorate",
    "prune_model",
    "reset_excluded_layers",
    "set_excluded_layers",
]

# By the start of a parameter's generated name: the user's function that prunes it, if any.
_SUPPORTED: dict[str, Callable[..., Any] | None] = dict.fromkeys(["fc", "linear", "conv2d"])
_EXCLUDED: set[str] = set()
_MASKS: dict[int, Tensor] = {}  # by the id of a living parameter


def calculate_density(x: Any) -> float:
    """The share of the elements that are not zero.

    >>> paddle.incubate.asp.calculate_density([0.0, 1.0, 2.0, 0.0])
    0.5
    """
    return float(np.mean(np.asarray(x) != 0))


def add_supported_layer(layer: Any, pruning_func: Callable[..., Any] | None = None) -> None:
    """Prune this kind of layer too. `pruning_func(weight, m, n, mask_algo, name)` returns the weight and its mask."""
    name = layer if isinstance(layer, str) else (layer if isinstance(layer, type) else type(layer)).__name__
    _SUPPORTED[name.replace("_", "").lower()] = pruning_func


def set_excluded_layers(param_names: Sequence[str], main_program: Any = None) -> None:
    """Spare the parameters, or the layers, with these generated names."""
    _EXCLUDED.update(param_names)


def reset_excluded_layers(main_program: Any = None) -> None:
    """Forget what `set_excluded_layers` was told."""
    _EXCLUDED.clear()


def _mask_1d(blocks: np.ndarray, kept: int) -> np.ndarray:
    return (-blocks).argsort(2, kind="stable").argsort(2) < kept


def _mask_2d_greedy(blocks: np.ndarray, kept: int) -> np.ndarray:
    mask, each = np.zeros(blocks.shape, bool), np.arange(len(blocks))
    for places in (-blocks).reshape(len(blocks), -1).argsort(1, kind="stable").T:
        row, column = np.divmod(places, blocks.shape[2])
        mask[each, row, column] = (mask[each, row].sum(1) < kept) & (mask[each, :, column].sum(1) < kept)
    return mask


def _mask_2d_best(blocks: np.ndarray, kept: int) -> np.ndarray:
    size = blocks.shape[2]
    if size > 4:
        raise ValueError("prune_model: mask_2d_best tries every pattern, so m must be at most 4; use mask_2d_greedy")
    rows = [row for row in itertools.product([False, True], repeat=size) if sum(row) == kept]
    patterns = np.array(list(itertools.product(rows, repeat=size)))
    patterns = patterns[(patterns.sum(1) <= kept).all(1)]
    return patterns[np.tensordot(blocks, patterns, ([1, 2], [1, 2])).argmax(1)]


_ALGORITHMS = {"mask_1d": _mask_1d, "mask_2d_greedy": _mask_2d_greedy, "mask_2d_best": _mask_2d_best}


def _mask(weight: np.ndarray, n: int, m: int, algorithm: str) -> np.ndarray:
    perm = (1, 0) if weight.ndim == 2 else (*range(weight.ndim - 1, 1, -1), 0, 1)
    turned = np.abs(weight).transpose(perm)
    matrix = turned.reshape(-1, turned.shape[-1])
    if matrix.shape[1] < m:
        return np.ones(weight.shape, bool)
    padded = np.pad(matrix, [(0, -size % m) for size in matrix.shape])
    blocks = padded.reshape(len(padded) // m, m, -1, m).swapaxes(1, 2)
    mask = _ALGORITHMS[algorithm](blocks.reshape(-1, m, m), m - n).reshape(blocks.shape).swapaxes(1, 2)
    mask = mask.reshape(padded.shape)[: len(matrix), : matrix.shape[1]]
    return mask.reshape(turned.shape).transpose(np.argsort(perm))


@paddle.no_grad()
def prune_model(
    model: Layer, n: int = 2, m: int = 4, mask_algo: str = "mask_1d", with_mask: bool = True
) -> dict[str, Tensor]:
    """Zero the smallest weights, and return the masks. With `with_mask`, a `decorate`d optimizer keeps them zero."""
    one_of("prune_model", "mask_algo", mask_algo, list(_ALGORITHMS))
    if not isinstance(model, Layer):
        raise TypeError(f"prune_model: takes a Layer, not a {type(model).__name__}")
    masks = {}
    for param in model.parameters():
        owner, _, role = param.name.partition(".")
        kind = owner.rpartition("_")[0].replace("_", "")
        if kind in _SUPPORTED and role.startswith("w") and param.ndim > 1 and not _EXCLUDED & {owner, param.name}:
            weight, custom = param.astype("float64").numpy(), _SUPPORTED[kind]
            if custom is None:
                weight = weight * (mask := _mask(weight, n, m, mask_algo))
            else:
                weight, mask = custom(weight, m, n, mask_algo, param.name)
            mutation.store(param, paddle.to_tensor(weight, param.dtype, param.place))
            masks[param.name] = paddle.to_tensor(mask, param.dtype, param.place)
            if with_mask:
                _MASKS[id(param)] = masks[param.name]
                weakref.finalize(param, _MASKS.pop, id(param), None)
    return masks


class OptimizerWithSparsityGuarantee:
    """An optimizer that zeroes the pruned weights again after each step."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optimizer, name)

    @paddle.no_grad()
    def _prune_again(self) -> None:
        for param in self._optimizer._parameters():
            for weight in (param, self._optimizer._master_weights.get(param.name)):
                if weight is not None and id(param) in _MASKS:
                    mutation.store(weight, weight * _MASKS[id(param)].astype(weight.dtype))

    def step(self) -> None:
        self._optimizer.step()
        self._prune_again()

    def minimize(self, loss: Tensor, *args: Any, **kwargs: Any) -> Any:
        if loss.is_symbolic:
            raise NotImplementedError("asp: pruning works in eager mode, and not in a Program")
        returned = self._optimizer.minimize(loss, *args, **kwargs)
        self._prune_again()
        return returned


def decorate(optimizer: Any) -> OptimizerWithSparsityGuarantee:
    """`optimizer`, made to keep what `prune_model` zeroes at zero."""
    return OptimizerWithSparsityGuarantee(optimizer)
