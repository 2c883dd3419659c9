"""Neural network functions of sparse tensors."""

from paddle.sparse.nn.functional import activation, conv
from paddle.sparse.nn.functional.activation import *  # noqa: F403
from paddle.sparse.nn.functional.conv import *  # noqa: F403

__all__ = [*vars(activation)["__all__"], *vars(conv)["__all__"]]
