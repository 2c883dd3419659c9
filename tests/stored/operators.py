"""Small programs, one for each op that few models use. Paddle 3.3.1 wrote `operators.npz` with `python operators.py`.

It holds each program's file, and Paddle's results where its CPU can run the op.
"""

import tempfile
from pathlib import Path

import numpy as np

import paddle
from paddle import linalg
from paddle.incubate.nn import functional as fused
from paddle.nn import functional as F

X = np.float32([[0.9, -0.4, 0.3, 0.3], [0.2, 1.7, -0.8, 0.2], [-1.1, 0.6, 2.1, 0.6], [0.5, 0.1, -0.3, 1.4]])


def labels(x):
    return x.argmin(1)


def image(x):
    return paddle.kron(x, x[:2, :2])[None, None]


def op(name, *arguments):
    return getattr(paddle._C_ops, name)(*arguments)


def product_of_levels(x, col_dims):
    left, scale = op("fake_quantize_abs_max", x.reshape([2, 2, 4]) if col_dims == 2 else x, 8, 1)
    right, scales = op("fake_channel_wise_quantize_abs_max", x[:, :3], 4, 1, 1, False)
    return op("fake_channel_wise_dequantize_max_abs", left @ right, [scales, scale], [4, 8], 1, col_dims)


PROGRAMS = {
    "baddbmm": lambda x: paddle.baddbmm(x[None], x[None], x.T[None], 0.5, 2.0),
    "cholesky_solve": lambda x: linalg.cholesky_solve(x, x.tril()),
    "eigvals": lambda x: linalg.eigvals(x).abs().sort(),
    "eigvalsh": lambda x: linalg.eigvalsh(x, "U"),
    "embedding": lambda x: F.embedding(labels(x), x, 1, scale_grad_by_freq=True),
    "fill_diagonal": lambda x: op("fill_diagonal", x, 7.0, 1, False),
    "fill_diagonal_tensor": lambda x: op("fill_diagonal_tensor", x, x[0, :3], 1, 0, 1),
    "gammaln": lambda x: paddle.gammaln(x.abs()),
    "histogram": lambda x: (paddle.histogram(x, 5), paddle.histogram(x, 3, -1.0, 1.0, x.abs(), True)),
    "hsigmoid_loss": lambda x: F.hsigmoid_loss(x, labels(x), 4, x[:3]),
    "kldiv_loss": lambda x: [F.kl_div(x, x.abs(), how) for how in ("none", "mean", "sum", "batchmean")],
    "logspace": lambda x: paddle.logspace(0, 3, 4, 2.0) * x,
    "lstsq": lambda x: linalg.lstsq(x[:, :2], x[:, 2:], driver="gelsd"),
    "lu": lambda x: (*linalg.lu(x, get_infos=True), *linalg.lu_unpack(*linalg.lu(x))),
    "lu_solve": lambda x: linalg.lu_solve(x[:, :2], *linalg.lu(x)),
    "matrix_power": lambda x: linalg.matrix_power(x, -2),
    "matrix_rank": lambda x: (linalg.matrix_rank(x), linalg.matrix_rank(x, x[0, 0]), linalg.matrix_rank(x, rtol=0.5)),
    "median": lambda x: (x.median(), x.median(1), *x.median(0, True, "min"), x.log().nanmedian(1)),
    "mode": lambda x: paddle.mode(x[:3], 1),
    "multi_dot": lambda x: linalg.multi_dot([x, x.T, x[:, :2]]),
    "nansum": lambda x: paddle.nansum(x.log(), 1),
    "nll_loss": lambda x: (F.nll_loss(x, labels(x), x[0].abs(), 1), F.nll_loss(x, labels(x), reduction="none")),
    "print": lambda x: paddle.static.Print(x, message="passing") * 2,
    "range_v2": lambda x: paddle.range(1, 7, 2, "float32") * x,
    "reduce_as": lambda x: paddle.reduce_as(x, x[0]),
    "renorm": lambda x: paddle.renorm(x, 2.0, 0, 1.5),
    "rrelu": lambda x: F.rrelu(x, 0.1, 0.3, False),
    "shard_index": lambda x: paddle.shard_index(labels(x)[:, None], 4, 2, 1),
    "slogdet": lambda x: (linalg.slogdet(x), *paddle.compat.slogdet(x)),
    "solve": lambda x: linalg.solve(x, x[0]),
    "triangular_solve": lambda x: linalg.triangular_solve(x, x.T, False, True),
    "triu_indices": lambda x: (paddle.triu_indices(3, 4, 1), paddle.tril_indices(4, 3, -1), x * 2),
    "trunc_divide": lambda x: paddle.divide(x * 5, x.T, rounding_mode="trunc"),
    "unique_consecutive": lambda x: paddle.unique_consecutive(x[0], True, True),
    "levels": lambda x: op("fake_quantize_range_abs_max", x, x[0, :1], None, 10000, 8, True, 1)[0],
    "levels_by_average": lambda x: op("fake_quantize_moving_average_abs_max", x, x[0, :1], None, None, 0.9, 4, True, 0)[
        0
    ],
    "values": lambda x: op("fake_dequantize_max_abs", *op("fake_quantize_abs_max", x, 4, 1), 7.0),
    "product_of_levels": lambda x: (product_of_levels(x, 1), product_of_levels(x, 2)),
}
# These draw numbers, or run only on a GPU in Paddle. The tests say what they must give.
UNRECORDED = {
    "gumbel_softmax": lambda x: F.gumbel_softmax(x * 1000, hard=True),
    "interp_antialias": lambda x: [
        F.interpolate(image(x), *sizes, mode="bilinear", antialias=True) for sizes in (([3, 5], None), (None, 0.5))
    ],
}
# Paddle's CPU exports these and cannot run them. Each must give what the function itself does.
FUSED = {
    "fused_gemm_epilogue": lambda x: fused.fused_linear_activation(
        x, x.tile([32, 1]), x[0].tile([32]), False, True, "relu"
    ),
    "fused_dropout_add": lambda x: fused.fused_dropout_add(x, x.T, 0.25, False, "downscale_in_infer"),
    "fused_layer_norm": lambda x: fused.fused_layer_norm(x, x[0], x[1], 0.1, 0.5, 1, x[2], x.T)[:2],
    "fused_rms_norm": lambda x: fused.fused_rms_norm(x, x[0], x[1], 0.1, 1, x[2], x.T)[:2],
    "fused_softmax_mask": lambda x: paddle.incubate.softmax_mask_fuse(x[None, None], x.T[None, None]),
    "as_strided": lambda x: op("as_strided", x, [2, 3], [5, 1], 4),
}


def export(function, prefix):
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        x = paddle.static.data("x", X.shape)
        out = function(x)
    outputs = list(out) if isinstance(out, (list, tuple)) else [out]
    paddle.static.save_inference_model(prefix, [x], outputs, paddle.static.Executor(), program=program)
    return program, outputs


if __name__ == "__main__":
    paddle.enable_static()
    stored = {}
    for name, function in (PROGRAMS | UNRECORDED | FUSED).items():
        with tempfile.TemporaryDirectory() as folder:
            program, outputs = export(function, f"{folder}/model")
            stored[name] = np.fromfile(f"{folder}/model.json", "uint8")
        results = paddle.static.Executor().run(program, {"x": X}, outputs) if name in PROGRAMS else []
        stored |= {f"{name}.{position}": result for position, result in enumerate(results)}
    np.savez_compressed(Path(__file__).with_suffix(".npz"), **stored)
