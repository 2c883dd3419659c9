"""Learning-rate schedules. Call `step` on one after each epoch or batch."""

from __future__ import annotations

import bisect
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


class LRScheduler:
    """A learning rate as a function of `last_epoch`. A subclass defines `get_lr`.

    >>> schedule = paddle.optimizer.lr.StepDecay(1.0, step_size=2, gamma=0.5)
    >>> schedule.step(); schedule.step()
    >>> schedule()
    0.5
    """

    def __init__(self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False) -> None:
        self._typed((int, float), learning_rate=learning_rate)
        self._require(learning_rate >= 0, f"learning_rate ({learning_rate}) must not be negative")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch: Any = last_epoch
        self.verbose = verbose
        self.step()

    def _require(self, holds: bool, message: str) -> None:
        if not holds:
            raise ArgumentError(f"{type(self).__name__}: {message}")

    def _typed(self, kinds: tuple[type, ...], **values: Any) -> None:
        for name, value in values.items():
            if not isinstance(value, kinds):
                wanted = " or ".join(kind.__name__ for kind in kinds)
                raise DTypeError(f"{type(self).__name__}: {name} must be of type {wanted}, not {value!r}")

    def _counts(self, **values: Any) -> None:
        self._typed((int, np.integer), **values)
        self._require(min(values.values()) > 0, f"{values} must be positive")

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        """The rate at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.last_lr = self.get_lr()
        self._report()

    def _report(self) -> None:
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {self.last_lr}.")

    def state_keys(self) -> None:
        """Set `keys` to the attributes that `state_dict` saves."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: vars(self)[key] for key in self.keys if key in vars(self)}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(f"{type(self).__name__}: the state dict lacks {missing}")
        if unused := [key for key in state_dict if key not in self.keys]:
            warnings.warn(
                f"{type(self).__name__}: the state dict also holds {unused}, which are not used", stacklevel=2
            )
        vars(self).update({key: state_dict[key] for key in self.keys})

    set_dict = set_state_dict


def _between(start: float, end: float, share: float) -> float:
    return (end - start) * share + start


def _cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


class NoamDecay(LRScheduler):
    """Rises linearly for `warmup_steps`, then falls as the inverse square root of the step."""

    def __init__(
        self, d_model: int, warmup_steps: int, learning_rate: float = 1.0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(d_model > 0, f"d_model ({d_model}) must be positive")
        if warmup_steps == 0:
            raise ZeroDivisionError("NoamDecay: warmup_steps must not be 0")
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        step = self.last_epoch
        return self.base_lr * self.d_model**-0.5 * min((step or 1) ** -0.5, self.warmup_steps**-1.5 * step)


class PiecewiseDecay(LRScheduler):
    """`values[i]` once `i` of the `boundaries` are reached."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(0 < len(boundaries) < len(values), "needs a boundary, and one more value than boundaries")
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        return next(
            (value for value, end in zip(self.values, self.boundaries) if self.last_epoch < end), self.values[-1]
        )


class _Gamma(LRScheduler):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        self._require(gamma >= 0, f"gamma ({gamma}) must not be negative")
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)


class NaturalExpDecay(_Gamma):
    """`learning_rate * exp(-gamma * epoch)`."""

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_Gamma):
    """`learning_rate / (1 + gamma * epoch)`."""

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(_Gamma):
    """`learning_rate * gamma ** epoch`."""

    def get_lr(self) -> float:
        return self.base_lr * float(self.gamma) ** self.last_epoch


class MultiStepDecay(_Gamma):
    """Multiplied by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._typed((list, tuple), milestones=milestones)
        self._require(
            list(milestones) == sorted(set(milestones)) and gamma < 1, "milestones must rise, and gamma be below 1"
        )
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class StepDecay(_Gamma):
    """Multiplied by `gamma` every `step_size` epochs."""

    def __init__(
        self, learning_rate: float, step_size: int, gamma: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._counts(step_size=step_size)
        self._require(gamma < 1, f"gamma ({gamma}) must be below 1")
        self.step_size = step_size
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` over `decay_steps`; with `cycle`, over ever longer multiples of them."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._counts(decay_steps=decay_steps)
        self._require(power > 0, f"power ({power}) must be positive")
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        span = self.decay_steps * (max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1)
        return _between(self.end_lr, self.base_lr, (1 - min(self.last_epoch, span) / span) ** self.power)


class LinearWarmup(LRScheduler):
    """Goes from `start_lr` to `end_lr` in `warmup_steps`, then follows `learning_rate`: a number or a schedule."""

    def __init__(
        self,
        learning_rate: Any,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._typed((int, float, LRScheduler), learning_rate=learning_rate)
        self._counts(warmup_steps=warmup_steps)
        self._require(end_lr > start_lr, f"end_lr ({end_lr}) must exceed start_lr ({start_lr})")
        self.learning_rate, self.warmup_steps, self.start_lr, self.end_lr = (
            learning_rate,
            warmup_steps,
            start_lr,
            end_lr,
        )
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return _between(self.start_lr, self.end_lr, self.last_epoch / self.warmup_steps)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        nested = isinstance(self.learning_rate, LRScheduler)
        return super().state_dict() | ({"LinearWarmup_LR": self.learning_rate.state_dict()} if nested else {})

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().set_state_dict({key: value for key, value in state_dict.items() if key != "LinearWarmup_LR"})
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict["LinearWarmup_LR"])

    set_dict = set_state_dict


class LambdaDecay(LRScheduler):
    """`learning_rate * lr_lambda(epoch)`."""

    def __init__(
        self, learning_rate: float, lr_lambda: Callable[[int], float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not callable(lr_lambda):
            raise TypeError(f"{type(self).__name__}: lr_lambda must be a function, not {lr_lambda!r}")
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LambdaDecay):
    """Multiplied by `lr_lambda(epoch)` at each epoch."""

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)


class ReduceOnPlateau(LRScheduler):
    """Multiplied by `factor` once the metric given to `step` has not improved for more than `patience` epochs."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        self._typed((int, float), learning_rate=learning_rate)
        self._require(self.mode in ("min", "max"), f"mode must be 'min' or 'max', not {mode!r}")
        self._require(
            self.threshold_mode in ("rel", "abs"), f"threshold_mode must be 'rel' or 'abs', not {threshold_mode!r}"
        )
        self._require(factor < 1, f"factor ({factor}) must be below 1")
        self.factor, self.patience, self.threshold, self.cooldown = factor, patience, threshold, cooldown
        self.min_lr, self.epsilon, self.verbose = min_lr, epsilon, verbose
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        self._typed((int, float, np.number, np.ndarray, Tensor), metrics=metrics)
        self._require(np.size(values := np.asarray(metrics, float)) == 1, "the metric must be one number")
        self.last_epoch, metric = self.last_epoch + 1 if epoch is None else epoch, values.item()
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        margin = self.threshold * (self.best or 0 if self.threshold_mode == "rel" else 1)
        if self.best is None or (metric < self.best - margin if self.mode == "min" else metric > self.best + margin):
            self.best, self.num_bad_epochs = metric, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lowered = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lowered > self.epsilon:
                self.last_lr = lowered
                self._report()


class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine down to `eta_min` over `T_max` epochs, and back up over as many."""

    def __init__(
        self, learning_rate: float, T_max: int, eta_min: float = 0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._counts(T_max=T_max)
        self._typed((int, float), eta_min=eta_min)
        self.T_max, self.eta_min = T_max, float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine down to `eta_min` and restarts: after `T_0` epochs, then each time `T_mult` times as late."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._counts(T_0=T_0, T_mult=T_mult)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def step(self, epoch: Any = None) -> None:
        self._require(epoch is None or epoch >= 0, f"epoch ({epoch}) must not be negative")
        super().step(epoch)
        self.last_epoch = math.floor(self.last_epoch)

    def get_lr(self) -> float:
        self.T_cur, self.T_i = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)


class LinearLR(LRScheduler):
    """Goes from `start_factor` to `end_factor` times the rate over `total_steps`."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._counts(total_steps=total_steps)
        self._require(
            0 < start_factor <= 1 and 0 <= end_factor <= 1, "start_factor must be in (0, 1], and end_factor in [0, 1]"
        )
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * _between(self.start_factor, self.end_factor, min(self.last_epoch / self.total_steps, 1))


class OneCycleLR(LRScheduler):
    """Rises to `max_learning_rate` over a share `phase_pct` of `total_steps`, then falls to `end_learning_rate`."""

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._typed(
            (int, float),
            max_learning_rate=max_learning_rate,
            end_learning_rate=end_learning_rate,
            divide_factor=divide_factor,
        )
        self._typed((float,), phase_pct=phase_pct)
        self._counts(total_steps=total_steps)
        self._require(min(max_learning_rate, end_learning_rate) >= 0, "the rates must not be negative")
        self._require(
            0 <= phase_pct <= 1 and (phase_pct < 0.5 or not three_phase), f"the phases of {phase_pct} do not fit"
        )
        self._require(
            anneal_strategy in ("cos", "linear"), f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}"
        )
        if divide_factor == 0:
            raise ZeroDivisionError("OneCycleLR: divide_factor must not be 0")
        first, rise = max_learning_rate / divide_factor, phase_pct * total_steps
        self.total_steps, self.anneal_func = total_steps, _cosine if anneal_strategy == "cos" else _between
        self._knots = [
            (0.0, first),
            (rise - 1, max_learning_rate),
            *[(2 * rise - 2, first)] * three_phase,
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        self._require(
            self.last_epoch <= self.total_steps, f"step {self.last_epoch} is past total_steps ({self.total_steps})"
        )
        phase = min(sum(self.last_epoch > end for end, _ in self._knots[1:]), len(self._knots) - 2)
        (start, before), (end, after) = self._knots[phase : phase + 2]
        return self.anneal_func(before, after, (self.last_epoch - start) / (end - start) if end != start else 1)


class CyclicLR(LRScheduler):
    """Goes up and down between two rates. `mode` or `scale_fn` shrinks the swing, by cycle or by step."""

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        down = step_size_up if step_size_down is None else step_size_down
        self._typed((int, float), max_learning_rate=max_learning_rate)
        self._typed((float,), exp_gamma=exp_gamma)
        self._counts(step_size_up=step_size_up, step_size_down=down)
        self._require(max_learning_rate >= 0, f"max_learning_rate ({max_learning_rate}) must not be negative")
        self._require(
            scale_fn is not None or mode in ("triangular", "triangular2", "exp_range"), f"mode {mode!r} is unknown"
        )
        self._require(
            scale_mode in ("cycle", "iterations"), f"scale_mode must be 'cycle' or 'iterations', not {scale_mode!r}"
        )
        self.max_lr, self.mode, self.gamma, self.scale_fn, self.scale_mode = (
            float(max_learning_rate),
            mode,
            exp_gamma,
            scale_fn,
            scale_mode,
        )
        self.cycle_size, self.step_up_pct = step_size_up + down, step_size_up / (step_size_up + down)
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done, within = divmod(self.last_epoch, self.cycle_size)
        share = within / self.cycle_size
        height = share / self.step_up_pct if share <= self.step_up_pct else (1 - share) / (1 - self.step_up_pct)
        if self.scale_fn is not None:
            height *= self.scale_fn(done + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**done if self.mode == "triangular2" else self.gamma**self.last_epoch
        return _between(self.base_lr, self.max_lr, height)
