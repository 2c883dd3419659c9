"""Linear algebra."""

from paddle.tensor import cross, diagonal, matmul, matrix_transpose, vecdot
from paddle.tensor.linalg import *  # noqa: F403
from paddle.tensor.linalg import __all__ as _shared
from paddle.tensor.linalg import inverse as inv

__all__ = ["cross", "diagonal", "inv", "matmul", "matrix_transpose", "vecdot"]
__all__ += _shared
