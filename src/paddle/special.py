"""The functions that PyTorch keeps in a module of this name."""

from paddle.tensor import expm1, logsumexp, softmax

__all__ = ["expm1", "logsumexp", "softmax"]
