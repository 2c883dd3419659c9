"""The ops of saved programs that `paddle` computes with a function of several engine ops."""

from __future__ import annotations

from typing import Any

import paddle
import paddle.jit.stored_layers
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import reads

_RULES: dict[str, Any] = {
    "addmm": lambda input, x, y, beta, alpha: paddle.addmm(input, x, y, beta, alpha),
    "allclose": lambda x, y, rtol, atol, equal_nan: paddle.allclose(x, y, rtol, atol, equal_nan),
    "as_complex": lambda x: paddle.as_complex(x),
    "as_real": lambda x: paddle.as_real(x),
    "bernoulli": lambda x: paddle.bernoulli(x),
    "bilinear": lambda x, y, weight, bias: paddle.nn.functional.bilinear(x, y, weight, bias),
    "bitwise_left_shift": lambda x, y, is_arithmetic: paddle.bitwise_left_shift(x, y, is_arithmetic),
    "bitwise_right_shift": lambda x, y, is_arithmetic: paddle.bitwise_right_shift(x, y, is_arithmetic),
    "broadcast_tensors": lambda input: paddle.broadcast_tensors(input),
    "cross": lambda x, y, axis: paddle.cross(x, y, axis),
    "cummax": lambda x, axis, dtype: paddle.cummax(x, axis, dtype),
    "cummin": lambda x, axis, dtype: paddle.cummin(x, axis, dtype),
    "diag": lambda x, offset, padding_value: paddle.diag(x, offset, padding_value),
    "diag_embed": lambda input, offset, dim1, dim2: paddle.diag_embed(input, offset, dim1, dim2),
    "diagonal": lambda x, offset, axis1, axis2: paddle.diagonal(x, offset, axis1, axis2),
    "dist": lambda x, y, p: paddle.linalg.vector_norm(x - y, p, None, False),
    "dot": lambda x, y: paddle.dot(x, y),
    "einsum": lambda x, equation: paddle.einsum(equation, *x),
    "equal_all": lambda x, y: paddle.equal_all(x, y),
    "eye": lambda num_rows, num_columns, dtype: _eye(num_rows, num_columns, dtype),
    "frobenius_norm": lambda x, axis, keep_dim, reduce_all: paddle.linalg.vector_norm(
        x, 2, None if reduce_all else axis, keep_dim
    ),
    "frame": lambda x, frame_length, hop_length, axis: paddle.signal.frame(x, frame_length, hop_length, axis),
    "isclose": lambda x, y, rtol, atol, equal_nan: paddle.isclose(x, y, rtol, atol, equal_nan),
    "kron": lambda x, y: paddle.kron(x, y),
    "kthvalue": lambda x, k, axis, keepdim: paddle.kthvalue(x, k, axis, keepdim),
    "linspace": lambda start, stop, number, dtype: paddle.linspace(start, stop, number, dtype),
    "multiplex": lambda inputs, index: paddle.multiplex(inputs, index),
    "mv": lambda x, vec: paddle.mv(x, vec),
    "overlap_add": lambda x, hop_length, axis: paddle.signal.overlap_add(x, hop_length, axis),
    "p_norm": lambda x, porder, axis, keepdim, asvector: paddle.linalg.vector_norm(
        x, porder, None if asvector else axis, keepdim
    ),
    "repeat_interleave": lambda x, repeats, axis: paddle.repeat_interleave(x, repeats, axis),
    "repeat_interleave_with_tensor_index": lambda x, repeats, axis: paddle.repeat_interleave(x, repeats, axis),
    "stanh": lambda x, scale_a, scale_b: paddle.stanh(x, scale_a, scale_b),
    "std": lambda x, axis, keepdim, correction: paddle.std(x, axis or None, keepdim=keepdim, correction=correction),
    "stft": lambda x, window, n_fft, hop_length, normalized, onesided: paddle.signal.stft(
        x, n_fft, hop_length, window=window, center=False, normalized=normalized, onesided=onesided
    ),
    "swiglu": lambda x, y: _swiglu(*(paddle.chunk(x, 2, -1) if y is None else (x, y))),
    "trace": lambda x, offset, axis1, axis2: paddle.trace(x, offset, axis1, axis2),
    "var": lambda x, axis, keepdim, correction: paddle.var(x, axis or None, keepdim=keepdim, correction=correction),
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
