"""Experimental optimizers."""

from paddle.incubate.optimizer import functional, lbfgs
from paddle.incubate.optimizer.averaging import LookAhead, ModelAverage
from paddle.optimizer import LBFGS

__all__ = ["LBFGS", "LookAhead", "ModelAverage", "functional", "lbfgs"]
