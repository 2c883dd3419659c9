"""The first home of `paddle.optimizer.LBFGS`."""

from paddle.optimizer.lbfgs import LBFGS

__all__ = ["LBFGS"]
