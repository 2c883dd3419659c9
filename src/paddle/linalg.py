"""Linear algebra."""

from paddle.tensor import corrcoef, cov, cross, diagonal, matmul, matrix_transpose, vecdot
from paddle.tensor.linalg import *  # noqa: F403
from paddle.tensor.linalg import __all__ as _solvers
from paddle.tensor.linalg import inverse as inv
from paddle.tensor.norms import *  # noqa: F403
from paddle.tensor.norms import __all__ as _norms  # type: ignore[attr-defined]

__all__ = ["corrcoef", "cov", "cross", "diagonal", "inv", "matmul", "matrix_transpose", "vecdot"]
__all__ += _solvers + _norms
