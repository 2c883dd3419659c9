"""The optimizers, under their older names and arguments."""

from __future__ import annotations

from typing import Any

from paddle import optimizer
from paddle.base.arguments import aliases
from paddle.optimizer import Optimizer as Optimizer
from paddle.static import ExponentialMovingAverage as ExponentialMovingAverage


def _older(kind: Any) -> Any:
    class Older(kind):
        @aliases(parameter_list="parameters", regularization="weight_decay")
        def __init__(self, learning_rate: Any = 0.001, *args: Any, **kwargs: Any) -> None:
            super().__init__(float(learning_rate) if isinstance(learning_rate, int) else learning_rate, *args, **kwargs)

        minimize = aliases(parameter_list="parameters")(kind.minimize)
        current_step_lr = kind.get_lr
        set_dict = kind.set_state_dict

    Older.__name__ = Older.__qualname__ = f"{kind.__name__}Optimizer"
    Older.__doc__ = kind.__doc__
    return Older


SGD = SGDOptimizer = _older(optimizer.SGD)
Momentum = MomentumOptimizer = _older(optimizer.Momentum)
Adam = AdamOptimizer = _older(optimizer.Adam)
Adamax = AdamaxOptimizer = _older(optimizer.Adamax)
Adagrad = AdagradOptimizer = _older(optimizer.Adagrad)
Adadelta = AdadeltaOptimizer = _older(optimizer.Adadelta)
RMSProp = RMSPropOptimizer = _older(optimizer.RMSProp)
Lamb = LambOptimizer = _older(optimizer.Lamb)
