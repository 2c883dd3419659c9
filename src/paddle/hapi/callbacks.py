"""What `paddle.Model` calls as it trains."""

from __future__ import annotations

import math
import os
import warnings
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import listed, one_of
from paddle.hapi.progressbar import ProgressBar
from paddle.optimizer import lr
from paddle.utils import try_import

Logs = Any  # a dict, or None


def is_first_rank() -> bool:
    return paddle.distributed.get_rank() == 0


class Callback:
    """Override the hooks that you need. `model` is the `paddle.Model`, and `params` describes the run."""

    def __init__(self) -> None:
        self.model: Any = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before the first epoch."""

    def on_train_end(self, logs: Logs = None) -> None:
        """After the last epoch."""

    def on_eval_begin(self, logs: Logs = None) -> None:
        """Before an evaluation, with its "steps" and the names of its "metrics"."""

    def on_eval_end(self, logs: Logs = None) -> None:
        """After an evaluation, with its results."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before predicting."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After predicting."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before each epoch, counted from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After each epoch, before its evaluation."""

    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each training step."""

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each training step, with its "loss" and the metrics so far."""

    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each batch of an evaluation."""

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each batch of an evaluation."""

    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each batch is predicted."""

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each batch is predicted."""


class ProgBarLogger(Callback):
    """Prints every `log_freq` steps: nothing (`verbose` 0), one line that is redrawn (1), or a line each (2, 3)."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = log_freq, verbose

    def _say(self, text: str) -> None:
        if self.verbose and is_first_rank():
            print(text)

    def _begin(self, title: str, steps: int | None, metrics: list[str]) -> None:
        self._say(title)
        self._bar = ProgressBar(steps, verbose=self.verbose if is_first_rank() else 0)
        self._metrics, self._steps, self._samples = metrics, 0, 0

    def _draw(self, logs: Logs, last: bool) -> None:
        self._bar.update(self._steps, [(name, logs[name]) for name in self._metrics if name in (logs or ())], last)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._steps, self._samples = self._steps + 1, self._samples + (logs or {}).get("batch_size", 0)
        if self.log_freq and self._steps % self.log_freq == 0:
            self._draw(logs, False)

    on_eval_batch_end = on_predict_batch_end = on_train_batch_end

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"], self.params["metrics"])

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._draw(logs, True)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("Eval begin...", logs.get("steps"), logs.get("metrics", []))

    def on_eval_end(self, logs: Logs = None) -> None:
        self._draw(logs, True)
        self._say(f"Eval samples: {self._samples}")

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("Predict begin...", logs.get("steps"), [])

    def on_predict_end(self, logs: Logs = None) -> None:
        self._draw(logs, True)
        self._say(f"Predict samples: {self._samples}")


class ModelCheckpoint(Callback):
    """Saves as `save_dir/<epoch>` every `save_freq` epochs, from the first, and as `save_dir/final` at the end."""

    def __init__(self, save_freq: int = 1, save_dir: Any = None) -> None:
        super().__init__()
        if not save_freq:
            raise ValueError("ModelCheckpoint: save_freq must be at least 1; leave save_dir out to save nothing")
        self.save_freq, self.save_dir = save_freq, save_dir

    def _save(self, name: str) -> None:
        if self.save_dir and is_first_rank():
            path = os.path.abspath(os.path.join(self.save_dir, name))
            print(f"save checkpoint at {path}")
            self.model.save(path)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Logs = None) -> None:
        self._save("final")


class LRScheduler(Callback):
    """Advances the optimizer's scheduler after each step, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("LRScheduler: choose one of by_step and by_epoch")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _advance(self, due: bool) -> None:
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        if due and isinstance(rate, lr.LRScheduler):
            rate.step()

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._advance(self.by_step)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._advance(self.by_epoch)


class _Watcher(Callback):
    """Follows one result of the evaluations. In the mode "auto", more is better if its name holds "acc"."""

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int, min_delta: float) -> None:
        super().__init__()
        one_of(type(self).__name__, "mode", mode, ["auto", "min", "max"])
        self.monitor, self.patience, self.verbose, self.min_delta = monitor, patience, verbose, abs(min_delta)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self._restart(None)

    def _restart(self, best: float | None) -> None:
        self.best_value, self.wait_epoch, self._epoch = -self._sign * math.inf if best is None else best, 0, 0

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch = epoch

    def _improved(self, logs: Logs) -> bool | None:
        if self.monitor not in (logs or ()):
            warnings.warn(f"{type(self).__name__}: {self.monitor!r} is not among {list(logs or ())}", stacklevel=2)
            return None
        current = float(np.ravel(logs[self.monitor])[0])
        improved = self._sign * (current - self.best_value) > self.min_delta
        self.best_value, self.wait_epoch = (current, 0) if improved else (self.best_value, self.wait_epoch + 1)
        return improved


class EarlyStopping(_Watcher):
    """Stops after `patience` evaluations with no gain. The best model is saved as `best_model` in `fit`'s folder."""

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.baseline, self.save_best_model, self.stopped_epoch = baseline, save_best_model, 0
        self.save_dir: Any = None

    def on_train_begin(self, logs: Logs = None) -> None:
        self._restart(self.baseline)

    def on_eval_end(self, logs: Logs = None) -> None:
        improved = self._improved(logs)
        if improved and self.save_best_model and self.save_dir is not None:
            self.model.save(os.path.join(self.save_dir, "best_model"))
        if improved is False and self.wait_epoch >= self.patience:
            self.model.stop_training, self.stopped_epoch = True, self._epoch
            if self.verbose:
                print(f"Epoch {self._epoch + 1}: stopping early, as {self.monitor} is stuck at {self.best_value:.4g}")


class ReduceLROnPlateau(_Watcher):
    """Multiplies the learning rate by `factor` after `patience` evaluations with no gain, then rests for `cooldown`."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        if factor >= 1:
            raise ValueError(f"ReduceLROnPlateau: factor ({factor}) must be below 1")
        self.factor, self.cooldown, self.min_lr, self.cooldown_counter = factor, cooldown, min_lr, 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self._restart(None)
        self.cooldown_counter = 0

    def on_eval_end(self, logs: Logs = None) -> None:
        optimizer = self.model._optimizer
        if not isinstance(optimizer._learning_rate, float):
            return warnings.warn("ReduceLROnPlateau: cannot change a rate that a scheduler controls", stacklevel=2)
        if self.cooldown_counter:
            self.cooldown_counter, self.wait_epoch = self.cooldown_counter - 1, 0
        stuck = self._improved(logs) is False and not self.cooldown_counter and self.wait_epoch >= self.patience
        if stuck and optimizer.get_lr() > self.min_lr:
            optimizer.set_lr(max(optimizer.get_lr() * self.factor, self.min_lr))
            self.cooldown_counter, self.wait_epoch = self.cooldown, 0
            if self.verbose and is_first_rank():
                print(f"Epoch {self._epoch + 1}: the learning rate is now {optimizer.get_lr()}")


class _Dashboard(Callback):
    """Hands the loss and metrics of each training step, and of each evaluation, to `_record`."""

    def __init__(self) -> None:
        super().__init__()
        self._counts = {"train": 0, "eval": 0}

    def _record(self, stage: str, values: dict[str, float], step: int) -> None:
        raise NotImplementedError

    def _log(self, stage: str, logs: Logs) -> None:
        names = [name for name in self.params["metrics"] if name in (logs or ())]
        if is_first_rank():
            self._record(stage, {f"{stage}/{x}": float(np.ravel(logs[x])[0]) for x in names}, self._counts[stage])
        self._counts[stage] += 1

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._log("train", logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._log("eval", logs)


class VisualDL(_Dashboard):
    """Writes the loss and metrics to `log_dir`, with the package `visualdl`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir, self._training = log_dir, False
        self.writer: Any = None

    def _record(self, stage: str, values: dict[str, float], step: int) -> None:
        self.writer = self.writer or try_import("visualdl").LogWriter(self.log_dir)
        for tag, value in values.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)
        if not self._training:
            self.on_train_end()

    def on_train_begin(self, logs: Logs = None) -> None:
        self._training = True

    def on_train_end(self, logs: Logs = None) -> None:
        if self.writer is not None:
            self.writer.close()
        self.writer, self._training = None, False


class WandbCallback(_Dashboard):
    """Sends the loss and metrics to Weights & Biases, with the package `wandb`. The arguments go to its `init`."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb = try_import("wandb")
        self.wandb_args = dict(
            project=project, entity=entity, name=name, dir=dir, mode=mode, job_type=job_type, **kwargs
        )

    @property
    def run(self) -> Any:
        """The run in progress, or a new one."""
        return self.wandb.run or self.wandb.init(**self.wandb_args)

    def _record(self, stage: str, values: dict[str, float], step: int) -> None:
        self.run.log({**values, f"{stage}/step": step})

    def on_train_end(self, logs: Logs = None) -> None:
        if is_first_rank():
            self.run.finish()


class CallbackList:
    """Passes each hook on to every callback."""

    def __init__(self, callbacks: Any = None) -> None:
        self.callbacks = list(callbacks or ())

    def __iter__(self) -> Any:
        return iter(self.callbacks)

    def call(self, hook: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*args)


def config_callbacks(
    callbacks: Any = None,
    model: Any = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    log_freq: int = 2,
    verbose: int = 2,
    save_freq: int = 1,
    save_dir: Any = None,
    metrics: Any = None,
) -> CallbackList:
    """The user's callbacks, with a logger, a checkpointer and a scheduler unless there is one already."""
    chosen = listed(callbacks)
    if verbose and not any(isinstance(each, ProgBarLogger) for each in chosen):
        chosen.insert(0, ProgBarLogger(log_freq, verbose))
    for default in (ModelCheckpoint(save_freq, save_dir), LRScheduler()):
        if not any(isinstance(each, type(default)) for each in chosen):
            chosen.append(default)
    for each in chosen:
        if isinstance(each, EarlyStopping) and save_dir is not None:
            each.save_dir = save_dir
        each.set_model(model)
        each.set_params(
            {"batch_size": batch_size, "epochs": epochs, "steps": steps, "verbose": verbose, "metrics": metrics or []}
        )
    return CallbackList(chosen)
