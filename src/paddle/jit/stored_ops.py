"""The ops of saved programs that `paddle` computes with a function of several engine ops."""

from __future__ import annotations

from typing import Any

import paddle
import paddle.jit.stored_boxes
import paddle.jit.stored_fused
import paddle.jit.stored_layers
import paddle.jit.stored_linalg
import paddle.jit.stored_sequences
import paddle.jit.stored_steps
from paddle.tensor.indexed import diagonal_mask
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.dialect import reads
from yuloh.formats.legacy_ops import Attrs, Slots

_RULES: dict[str, Any] = {
    "addmm": lambda input, x, y, beta, alpha: paddle.addmm(input, x, y, beta, alpha),
    "allclose": lambda x, y, rtol, atol, equal_nan: paddle.allclose(x, y, rtol, atol, equal_nan),
    "as_complex": lambda x: paddle.as_complex(x),
    "as_real": lambda x: paddle.as_real(x),
    "as_strided": lambda input, dims, stride, offset: paddle.as_strided(input, dims, stride, offset),
    "baddbmm": lambda input, x, y, beta, alpha: paddle.baddbmm(input, x, y, beta, alpha),
    "bernoulli": lambda x: paddle.bernoulli(x),
    "bilinear": lambda x, y, weight, bias: paddle.nn.functional.bilinear(x, y, weight, bias),
    "binomial": lambda count, prob: paddle.binomial(count, prob),
    "bitwise_left_shift": lambda x, y, is_arithmetic: paddle.bitwise_left_shift(x, y, is_arithmetic),
    "bitwise_right_shift": lambda x, y, is_arithmetic: paddle.bitwise_right_shift(x, y, is_arithmetic),
    "broadcast_tensors": lambda input: paddle.broadcast_tensors(input),
    "cross": lambda x, y, axis: paddle.cross(x, y, axis),
    "cummax": lambda x, axis, dtype: paddle.cummax(x, axis, dtype),
    "cummin": lambda x, axis, dtype: paddle.cummin(x, axis, dtype),
    "decode_jpeg": lambda x, mode: paddle.vision.ops.decode_jpeg(x, mode),
    "diag": lambda x, offset, padding_value: paddle.diag(x, offset, padding_value),
    "diag_embed": lambda input, offset, dim1, dim2: paddle.diag_embed(input, offset, dim1, dim2),
    "diagonal": lambda x, offset, axis1, axis2: paddle.diagonal(x, offset, axis1, axis2),
    "dirichlet": lambda alpha: paddle.distribution.Dirichlet(alpha).sample(),
    "dist": lambda x, y, p: paddle.linalg.vector_norm(x - y, p, None, False),
    "dot": lambda x, y: paddle.dot(x, y),
    "einsum": lambda x, equation: paddle.einsum(equation, *x),
    "equal_all": lambda x, y: paddle.equal_all(x, y),
    "exponential_": lambda x, lam: paddle.empty_like(x).exponential_(lam),
    "eye": lambda num_rows, num_columns, dtype: _eye(num_rows, num_columns, dtype),
    "fill_diagonal": lambda x, value, offset, wrap: _filled_diagonal(x, value, offset, wrap),
    "fill_diagonal_tensor": lambda x, y, offset, dim1, dim2: x.fill_diagonal_tensor(y, offset, dim1, dim2),
    "frame": lambda x, frame_length, hop_length, axis: paddle.signal.frame(x, frame_length, hop_length, axis),
    "frobenius_norm": lambda x, axis, keep_dim, reduce_all: paddle.linalg.vector_norm(
        x, 2, None if reduce_all else axis, keep_dim
    ),
    "gammaln": lambda x: paddle.gammaln(x),
    "gaussian_inplace": lambda x, mean, std, seed: paddle.tensor.random.gaussian(x.dims, mean, std, seed, x.dtype),
    "graph_sample_neighbors": lambda row, colptr, x, eids, sample_size, return_eids: paddle.geometric.sample_neighbors(
        row, colptr, x, sample_size, eids, return_eids
    ),
    "histogram": lambda input, weight, bins, min, max, density: paddle.histogram(
        input, bins, min, max, weight, density
    ),
    "isclose": lambda x, y, rtol, atol, equal_nan: paddle.isclose(x, y, rtol, atol, equal_nan),
    "kron": lambda x, y: paddle.kron(x, y),
    "kthvalue": lambda x, k, axis, keepdim: paddle.kthvalue(x, k, axis, keepdim),
    "l1_norm": lambda x: x.abs().sum(),
    "linspace": lambda start, stop, number, dtype: paddle.linspace(start, stop, number, dtype),
    "logspace": lambda start, stop, num, base, dtype: paddle.logspace(start, stop, num, base, dtype),
    "mode": lambda x, axis, keepdim: paddle.mode(x, axis, keepdim),
    "multiplex": lambda inputs, index: paddle.multiplex(inputs, index),
    "mv": lambda x, vec: paddle.mv(x, vec),
    "nansum": lambda x, axis, dtype, keepdim: paddle.nansum(x, axis or None, dtype, keepdim),
    "overlap_add": lambda x, hop_length, axis: paddle.signal.overlap_add(x, hop_length, axis),
    "p_norm": lambda x, porder, axis, keepdim, asvector: paddle.linalg.vector_norm(
        x, porder, None if asvector else axis, keepdim
    ),
    "range_v2": lambda start, end, step, dtype: paddle.range(start, end, step, dtype),
    "reduce_as": lambda x, target: paddle.reduce_as(x, target),
    "renorm": lambda x, p, axis, max_norm: paddle.renorm(x, p, axis, max_norm),
    "repeat_interleave": lambda x, repeats, axis: paddle.repeat_interleave(x, repeats, axis),
    "repeat_interleave_with_tensor_index": lambda x, repeats, axis: paddle.repeat_interleave(x, repeats, axis),
    "restrict_nonzero": lambda condition: paddle.nonzero(condition),
    "shard_index": lambda input, index_num, nshards, shard_id, ignore_value: paddle.shard_index(
        input, index_num, nshards, shard_id, ignore_value
    ),
    "stanh": lambda x, scale_a, scale_b: paddle.stanh(x, scale_a, scale_b),
    "std": lambda x, axis, keepdim, correction: paddle.std(x, axis or None, keepdim=keepdim, correction=correction),
    "stft": lambda x, window, n_fft, hop_length, normalized, onesided: paddle.signal.stft(
        x, n_fft, hop_length, window=window, center=False, normalized=normalized, onesided=onesided
    ),
    "swiglu": lambda x, y: _swiglu(*(paddle.chunk(x, 2, -1) if y is None else (x, y))),
    "trace": lambda x, offset, axis1, axis2: paddle.trace(x, offset, axis1, axis2),
    "tril_indices": lambda rows, cols, offset, dtype: paddle.tril_indices(rows, cols, offset, dtype),
    "triu_indices": lambda row, col, offset, dtype: paddle.triu_indices(row, col, offset, dtype),
    "trunc_divide": lambda x, y: paddle.divide(x, y, rounding_mode="trunc"),
    "unique_consecutive": lambda x, axis, dtype: paddle.unique_consecutive(
        x, True, True, axis[0] if axis else None, dtype
    ),
    "var": lambda x, axis, keepdim, correction: paddle.var(x, axis or None, keepdim=keepdim, correction=correction),
    "variance": lambda x, axis, keepdim: paddle.var(x, axis or None, unbiased=False, keepdim=keepdim),
    "view_shape": lambda input, dims: input.reshape(dims),
    "weighted_sample_neighbors": lambda row, colptr, edge_weight, input_nodes, eids, sample_size, return_eids: (
        paddle.geometric.weighted_sample_neighbors(
            row, colptr, edge_weight, input_nodes, sample_size, eids, return_eids
        )
    ),
}
for _name, _rule in _RULES.items():
    reads(_name)(_rule)


def _eye(num_rows: Any, num_columns: Any, dtype: Any) -> Tensor:
    rows, columns = (int(count) if isinstance(count, float) else count for count in (num_rows, num_columns))
    return paddle.eye(rows, rows if isinstance(columns, int) and columns < 0 else columns, dtype)


def _swiglu(gate: Tensor, x: Tensor) -> Tensor:
    return paddle.nn.functional.silu(gate) * x


@reads("unique")
def _unique(x: Tensor, axis: tuple[int, ...], dtype: Any) -> Any:
    return paddle.unique(x, True, True, True, axis[0] if axis else None, dtype)


def _filled_diagonal(x: Tensor, value: float, offset: int, wrap: bool) -> Tensor:
    return x.masked_fill(diagonal_mask(x, offset, wrap), value)


@reads("median", "nanmedian")
def _median(op: str, x: Tensor, axis: tuple[int, ...], keepdim: bool, mode: str) -> Any:
    return getattr(paddle, op)(x, axis[0] if len(axis) == 1 else axis or None, keepdim, mode)


@reads("max_with_index", "min_with_index")
def _extreme_with_index(op: str, x: Tensor, dim: int, keepdim: bool, flatten: bool) -> Any:
    return tuple(getattr(paddle.compat, op[:3])(x.flatten() if flatten else x, 0 if flatten else dim, keepdim))


@reads("top_p_sampling")
def _top_p_sampling(x: Tensor, ps: Tensor, threshold: Any, topp_seed: Any, seed: int, k: int, mode: str) -> Any:
    mode = "truncated" if mode == "truncate" else mode
    return paddle.tensor.top_p_sampling(x, ps, threshold, topp_seed, seed, k, mode, return_top=True)


@reads("print")
def _print(x: Tensor, first_n: int, message: str, summarize: int, print_phase: str) -> Tensor:
    return paddle.static.Print(x, first_n, message, summarize, print_tensor_name=False, print_phase=print_phase)


@reads("uniform_inplace")
def _refilled(x: Tensor, min: float, max: float, seed: int, diag_num: int, diag_step: int, diag_val: float) -> Tensor:
    return _with_diagonal(paddle.uniform(x.dims, x.dtype, min, max, seed), diag_num, diag_step, diag_val)


@legacy_ops.rule("uniform_random")
def _uniform_random(inputs: Slots, attrs: Attrs) -> Slots | None:
    attrs.update({"dtype": paddle.float32, "seed": 0} | attrs)
    if not attrs.get("diag_num"):
        return None
    (drawn,) = legacy_ops.call("uniform_random", inputs, attrs | {"diag_num": 0})["Out"]
    return {"Out": [_with_diagonal(drawn, attrs["diag_num"], attrs.get("diag_step", 0), attrs.get("diag_val", 1.0))]}


def _with_diagonal(x: Tensor, count: int, step: int, value: float) -> Tensor:
    """`x` with `value` at the first `count` places of the diagonal that it has in rows of `step` elements."""
    if not count:
        return x
    places = paddle.arange(count) * (step + 1)
    return paddle.index_fill(x.flatten(), places, 0, value).reshape(x.dims)


@reads("class_center_sample")
def _class_center_sample(label: Tensor, num_classes: int, num_samples: int, nranks: int) -> Any:
    if nranks != 1:
        raise NotImplementedError(f"its classes are split over {nranks} ranks")
    return paddle.nn.functional.class_center_sample(label, num_classes, num_samples, False)
