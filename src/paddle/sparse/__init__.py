"""Tensors that store only some of their elements, by coordinates (COO) or by compressed rows (CSR)."""

from paddle._lazy import lazy_attributes, public_functions
from paddle.sparse.binary import *  # noqa: F403
from paddle.sparse.creation import *  # noqa: F403
from paddle.sparse.products import *  # noqa: F403
from paddle.sparse.shapes import *  # noqa: F403
from paddle.sparse.unary import *  # noqa: F403

__all__ = public_functions(__name__)
__getattr__ = lazy_attributes(__name__)
