"""Optimizers, and in `lr` their learning-rate schedules."""

from paddle.optimizer import adamw as adamw
from paddle.optimizer import lr as lr
from paddle.optimizer.adam import Adam, Adamax, AdamW, Lamb, NAdam, RAdam
from paddle.optimizer.adaptive import Adadelta, Adagrad, RMSProp
from paddle.optimizer.lbfgs import LBFGS
from paddle.optimizer.optimizer import Optimizer
from paddle.optimizer.sgd import ASGD, SGD, Momentum, Rprop

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
]
