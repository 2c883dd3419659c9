"""PaddlePaddle 3.3's API, on the yuloh engine."""

import yuloh.ops  # noqa: F401
from yuloh.core.tensor import Tensor

__all__ = ["Tensor"]
