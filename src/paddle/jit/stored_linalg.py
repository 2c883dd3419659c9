"""The ops of saved programs that `paddle.linalg` computes."""

from __future__ import annotations

from typing import Any

import paddle
from yuloh.formats.dialect import reads

_RULES: dict[str, Any] = {
    "cholesky_solve": lambda x, y, upper: paddle.linalg.cholesky_solve(x, y, upper),
    "eigvals": lambda x: paddle.linalg.eigvals(x),
    "eigvalsh": lambda x, uplo: paddle.linalg.eigvalsh(x, uplo),
    "lstsq": lambda x, y, rcond, driver: paddle.linalg.lstsq(x, y, rcond, driver),
    "lu": lambda x, pivot: paddle.linalg.lu(x, pivot, get_infos=True),
    "lu_solve": lambda b, lu, pivots, trans: paddle.linalg.lu_solve(b, lu, pivots, trans),
    "lu_unpack": lambda x, y, unpack_ludata, unpack_pivots: paddle.linalg.lu_unpack(x, y, unpack_ludata, unpack_pivots),
    "matrix_power": lambda x, n: paddle.linalg.matrix_power(x, n),
    "matrix_rank": lambda x, tol, use_default_tol, hermitian: paddle.linalg.matrix_rank(
        x, None if use_default_tol else tol, hermitian
    ),
    "matrix_rank_atol_rtol": lambda x, atol, rtol, hermitian: paddle.linalg.matrix_rank(x, None, hermitian, atol, rtol),
    "matrix_rank_tol": lambda x, atol_tensor, use_default_tol, hermitian: paddle.linalg.matrix_rank(
        x, None if use_default_tol else atol_tensor, hermitian
    ),
    "multi_dot": lambda x: paddle.linalg.multi_dot(x),
    "slogdet": lambda x: paddle.linalg.slogdet(x),
    "slogdet_v2": lambda x: tuple(paddle.compat.slogdet(x)),
    "solve": lambda x, y: paddle.linalg.solve(x, y),
    "triangular_solve": lambda x, y, upper, transpose, unitriangular: paddle.linalg.triangular_solve(
        x, y, upper, transpose, unitriangular
    ),
}
for _name, _rule in _RULES.items():
    reads(_name)(_rule)
