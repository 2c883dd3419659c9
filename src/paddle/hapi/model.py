"""A network with its training loop."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import listed, one_of
from paddle.framework.io import save_together
from paddle.hapi.callbacks import CallbackList, config_callbacks, is_first_rank
from paddle.hapi.model_summary import summary
from paddle.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from paddle.metric import Metric
from paddle.nn.layer.layers import Layer
from paddle.static import InputSpec
from yuloh.core import mutation
from yuloh.core.errors import ArgumentError
from yuloh.core.state import using
from yuloh.core.tensor import Tensor

_CASTING = ("level", "dtype", "custom_white_list", "custom_black_list", "use_promote")


def _flat(batch: Any) -> list[Any]:
    if isinstance(batch, (list, tuple, dict)):
        return [leaf for item in (batch.values() if isinstance(batch, dict) else batch) for leaf in _flat(item)]
    return [batch]


def _tensors(values: Any) -> list[Tensor]:
    return [x if isinstance(x, Tensor) else paddle.to_tensor(np.asarray(x)) for x in listed(values)]


def _numbers(x: Tensor) -> np.ndarray:
    """An array to compute with, which that of bfloat16, being its bits, is not."""
    return (x if x.dtype.is_native else x.astype("float32")).numpy()


def _specs(given: Any) -> list[InputSpec] | None:
    specs = list(given.values()) if isinstance(given, dict) else listed(given)
    for spec in specs:
        if getattr(spec, "name", None) is None:
            raise ArgumentError(f"Model: each input and label must be an InputSpec with a name, not {spec!r}")
    return None if given is None else specs


def _length(loader: Any) -> int | None:
    return (
        None
        if isinstance(getattr(loader, "dataset", None), IterableDataset) or not hasattr(loader, "__len__")
        else len(loader)
    )


def _eagerly(method: Callable[..., Any]) -> Any:
    @functools.wraps(method)
    def run(self: Model, *args: Any, **kwargs: Any) -> Any:
        with using(recorder=None):
            self._start_up()
            return method(self, *args, **kwargs)

    return run


def _all_gather(x: Tensor, nranks: int | None = None) -> Tensor:
    """The rows of every rank. Packages still pass the count of ranks, which Paddle 2.4 took."""
    parts: list[Tensor] = []
    paddle.distributed.all_gather(parts, x)
    return paddle.concat(parts)


class Model:
    """Trains, evaluates and runs a `network`. `inputs` and `labels` are `InputSpec`s, and tell the fields of a batch.

    Without them, the last field is the label. The network runs eagerly, even if it was built in static mode.

    >>> net = paddle.nn.Linear(1, 1)
    >>> model = paddle.Model(net)
    >>> model.prepare(paddle.optimizer.SGD(0.25, net.parameters()), paddle.nn.MSELoss())
    >>> x = paddle.to_tensor([[-1.0], [1.0]])
    >>> model.fit(paddle.io.TensorDataset([x, 3 * x]), batch_size=2, epochs=30, verbose=0)
    >>> round(net.weight.item(), 3)
    3.0
    """

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        static = not paddle.in_dynamic_mode()
        if static and inputs is None:
            raise TypeError("Model: static mode needs inputs, as InputSpec")
        self.network, self.mode, self.stop_training = network, "train", False
        self._inputs, self._labels = _specs(inputs), _specs(labels)
        self._seen_inputs: list[InputSpec] | None = None
        self._startup = paddle.static.default_startup_program() if static else None
        self._optimizer: Any = None
        self._loss: Any = None
        self._scaler: Any = None
        self._metrics: list[Metric] = []
        self._casting: dict[str, Any] = {}
        self._parallel: Any = None
        self._samples_left: int | None = None  # in this pass over a dataset, before the ranks' padding

    def _start_up(self) -> None:
        """Give the parameters that were declared in static mode their values, unless they have some."""
        startup, self._startup = self._startup, None
        if startup is not None:
            fresh, scope = paddle.static.Scope(), paddle.static.global_scope()
            paddle.static.Executor().run(startup, scope=fresh)
            for param in self.network.parameters():
                held = scope._held(param.name)
                value = held if held is param else fresh._held(param.name)
                if value is not None:
                    mutation.store(scope._hold(param.name, param), value)

    @_eagerly
    def prepare(self, optimizer: Any = None, loss: Any = None, metrics: Any = None, amp_configs: Any = None) -> None:
        """Say how to train. `amp_configs` is a level, or a dict of options for `auto_cast` and `GradScaler`."""
        if loss is not None and not callable(loss):
            raise TypeError(f"prepare: loss must be a layer or a function, not {loss!r}")
        if not all(isinstance(metric, Metric) for metric in listed(metrics)):
            raise ArgumentError(f"prepare: metrics must be of the class paddle.metric.Metric, not {metrics!r}")
        options: dict[str, Any] = (
            {"level": amp_configs} if isinstance(amp_configs, str) else dict(amp_configs or {"level": "O0"})
        )
        level = one_of("prepare", "the level", options.setdefault("level", "O1"), ["O0", "O1", "O2"])
        self._optimizer, self._loss, self._metrics = optimizer, loss, listed(metrics)
        self._casting = {} if level == "O0" else {key: x for key, x in options.items() if key in _CASTING}
        scaling = {key: x for key, x in options.items() if key not in _CASTING}
        self._scaler = paddle.amp.GradScaler(**scaling) if self._casting else None
        if level == "O2":
            paddle.amp.decorate(self.network, optimizer, "O2", options.get("dtype", "float16"))
        if optimizer is not None and not optimizer._parameters():
            optimizer._param_groups = optimizer._parameter_list = self.network.parameters()
        if paddle.distributed.get_world_size() > 1 and self._parallel is None:
            paddle.distributed.init_parallel_env()
            self._parallel = paddle.DataParallel(self.network)

    @_eagerly
    def parameters(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        """Those of the network."""
        return self.network.parameters(*args, **kwargs)

    # One batch

    def _forward(self, mode: str, inputs: Any) -> list[Tensor]:
        self.mode, inputs = mode, _tensors(inputs)
        self._seen_inputs = [InputSpec([None, *x.dims[1:]][: x.ndim], x.dtype) for x in inputs]
        if mode == "train":
            self.network.train()
        else:
            self.network.eval()
        with paddle.amp.auto_cast(**self._casting) if self._casting else contextlib.nullcontext():
            return listed((self._parallel if self._parallel and mode == "train" else self.network)(*inputs))

    def _from_all_ranks(self, fields: list[Tensor]) -> list[np.ndarray]:
        batches: list[Any] = []
        paddle.distributed.all_gather_object(batches, [x.numpy() for x in fields])
        joined = [np.concatenate(parts)[: self._samples_left] for parts in zip(*batches)]
        self._samples_left = self._samples_left and self._samples_left - len(joined[0])
        return joined

    def _losses(self, fields: list[Tensor]) -> list[Tensor]:
        widened = [x.astype("float32") if self._casting and x.dtype.is_narrow else x for x in fields]
        return [] if self._loss is None else listed(self._loss(*widened))

    def _results(self, losses: list[Tensor], fields: list[Tensor]) -> Any:
        scores = [metric.update(*map(_numbers, listed(metric.compute(*fields)))) for metric in self._metrics]
        values = [_numbers(loss) for loss in losses]
        return (values, scores) if values and scores else values or scores

    @_eagerly
    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """The losses, and if there are metrics their results too. Without `update`, gradients only accumulate."""
        if self._optimizer is None or self._loss is None:
            raise ArgumentError("train_batch: call prepare with an optimizer and a loss first")
        fields = self._forward("train", inputs) + _tensors(labels)
        losses = self._losses(fields)
        total = functools.reduce(paddle.add, [loss.sum() for loss in losses])
        (total if self._scaler is None else self._scaler.scale(total)).backward()
        if update:
            if self._scaler is None:
                self._optimizer.step()
            else:
                self._scaler.minimize(self._optimizer, total)
            self._optimizer.clear_grad()
        with paddle.no_grad():
            return self._results(losses, fields)

    @_eagerly
    @paddle.no_grad()
    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """The losses, the metrics' results, or both. The metrics see the batches of all ranks."""
        fields = self._forward("eval", inputs) + _tensors(labels)
        losses = self._losses(fields)
        if self._parallel and self._metrics:
            fields = _tensors(self._from_all_ranks(fields))
        return self._results(losses, fields)

    @_eagerly
    @paddle.no_grad()
    def predict_batch(self, inputs: Any) -> list[np.ndarray]:
        """The network's outputs."""
        outputs = self._forward("predict", inputs)
        return self._from_all_ranks(outputs) if self._parallel else [x.numpy() for x in outputs]

    # Whole datasets

    @staticmethod
    def _loader(data: Any, batch_size: int, num_workers: int, shuffle: bool = False, drop_last: bool = False) -> Any:
        if isinstance(data, IterableDataset):
            return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=num_workers)
        if not isinstance(data, Dataset):
            return data
        sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
        return DataLoader(data, batch_sampler=sampler, num_workers=num_workers)

    def _metric_names(self) -> list[str]:
        names = [x for metric in self._metrics for x in listed(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _split(self, fields: list[Any], labelled: bool) -> tuple[list[Any], list[Any]]:
        if self._inputs is not None:
            count = len(self._inputs)
        elif self._labels is not None and labelled:
            count = len(fields) - len(self._labels)
        else:
            count = len(self._seen_inputs) if self._seen_inputs and not labelled else max(len(fields) - labelled, 1)
        return fields[:count], fields[count:]

    def _steps(
        self,
        mode: str,
        loader: Any,
        callbacks: CallbackList,
        logs: dict[str, Any],
        run: Callable[..., Any],
        limit: int | None = None,
    ) -> Iterator[Any]:
        """Yield `run(step, inputs, labels)` for each batch, between the hooks, and keep `logs` up to date."""
        for metric in self._metrics:
            metric.reset()
        ranks = paddle.distributed.get_world_size()
        self._samples_left = len(loader.dataset) if _length(loader) and hasattr(loader, "dataset") else None
        for step, batch in enumerate(itertools.islice(loader, limit)):
            callbacks.call(f"on_{mode}_batch_begin", step, logs)
            fields = _flat(batch)
            results = run(step, *self._split(fields, mode != "predict"))
            if mode != "predict":
                losses = (
                    []
                    if self._loss is None
                    else [[x.mean().item() for x in (results[0] if self._metrics else results)]]
                )
                scores = [score for metric in self._metrics for score in listed(metric.accumulate())]
                logs.update(zip(self._metric_names(), losses + scores))
            logs.update(step=step, batch_size=len(fields[0]) * ranks)
            callbacks.call(f"on_{mode}_batch_end", step, logs)
            yield results
            if mode == "train" and self.stop_training:
                break
        self._samples_left = None

    def _evaluate(self, loader: Any, callbacks: CallbackList, limit: int | None = None) -> dict[str, Any]:
        logs: dict[str, Any] = {}
        steps = _length(loader)
        callbacks.call(
            "on_eval_begin", {"steps": steps and min(steps, limit or steps), "metrics": self._metric_names()}
        )
        for _ in self._steps("eval", loader, callbacks, logs, lambda _, *x: self.eval_batch(*x), limit):
            pass
        callbacks.call("on_eval_end", logs)
        return logs

    @_eagerly
    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: Any = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: Any = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Any = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a dataset or a loader, for `epochs` or else for `num_iters` steps in all.

        `batch_size` may be a pair, for training and for evaluation.
        """
        if train_data is None or (num_iters is not None and num_iters < 1) or accumulate_grad_batches < 1:
            raise ArgumentError("fit: needs train_data, and num_iters and accumulate_grad_batches must be positive")
        if eval_data is not None and not eval_freq:
            raise ArgumentError("fit: eval_freq must be at least 1; leave eval_data out to skip evaluation")
        sizes = listed(batch_size)
        loader = self._loader(train_data, sizes[0], num_workers, shuffle, drop_last)
        eval_loader, steps = self._loader(eval_data, sizes[-1], num_workers), _length(loader)
        if num_iters is not None and steps:
            epochs, steps = -(-num_iters // steps), min(steps, num_iters)
        hooks = config_callbacks(
            callbacks, self, None, epochs, steps, log_freq, verbose, save_freq, save_dir, self._metric_names()
        )

        def train(step: int, inputs: Any, labels: Any) -> Any:
            return self.train_batch(inputs, labels, (step + 1) % accumulate_grad_batches == 0 or step + 1 == steps)

        logs: dict[str, Any] = {}
        self.stop_training, done = False, 0
        hooks.call("on_train_begin", None)
        for epoch in range(epochs):
            hooks.call("on_epoch_begin", epoch, None)
            logs = {}
            for _ in self._steps("train", loader, hooks, logs, train, num_iters and num_iters - done):
                done += 1
            hooks.call("on_epoch_end", epoch, logs)
            if eval_loader is not None and epoch % eval_freq == 0:
                logs = self._evaluate(eval_loader, hooks)
            if self.stop_training or done == num_iters:
                break
        hooks.call("on_train_end", logs)

    @_eagerly
    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Any = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Each metric over the data, by name; and as "loss", as in Paddle, the losses of the last batch."""
        names = self._metric_names()
        hooks = config_callbacks(callbacks, self, log_freq=log_freq, verbose=verbose, metrics=names)
        logs = self._evaluate(self._loader(eval_data, batch_size, num_workers), hooks, num_iters)
        return {name: logs[name] for name in names if name in logs}

    @_eagerly
    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Any = None,
    ) -> list[Any]:
        """For each of the network's outputs, the arrays of all batches, joined if `stack_outputs`."""
        loader = self._loader(test_data, batch_size, num_workers)
        hooks = config_callbacks(callbacks, self, verbose=verbose)
        logs: dict[str, Any] = {}
        hooks.call("on_predict_begin", {"steps": _length(loader)})
        outputs = list(
            zip(*self._steps("predict", loader, hooks, logs, lambda _, inputs, __: self.predict_batch(inputs)))
        )
        hooks.call("on_predict_end", logs)
        return [np.vstack(batches) for batches in outputs] if stack_outputs else outputs

    # Files

    @_eagerly
    def save(self, path: Any, training: bool = True) -> None:
        """Write `path.pdparams` and `path.pdopt`; or without `training`, a model for inference."""
        path, specs = os.fspath(path), self._inputs or self._seen_inputs
        if not os.path.basename(path):
            raise ValueError(f"save: {path!r} must end in the start of a file's name, as in 'folder/model'")
        if not training and specs is None:
            raise RuntimeError("save: an inference model needs Model's inputs, or a batch to have run")
        if not is_first_rank():
            return
        if not training:
            self.network.eval()
            return paddle.jit.save(self.network, path, specs)
        owners = {"pdopt": self._optimizer, "pdscaler": self._scaler}
        states = {f"{path}.{ending}": owner.state_dict() for ending, owner in owners.items() if owner is not None}
        save_together({name: x for name, x in states.items() if x} | {f"{path}.pdparams": self.network.state_dict()})

    @_eagerly
    def load(self, path: Any, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Read what `save` wrote. Unless `skip_mismatch`, a parameter that is missing or misshapen is an error."""
        path = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
        state = paddle.load(f"{path}.pdparams")
        _, keys, faults = self.network._match(state, True)
        if faults and not skip_mismatch:
            problems = [f"{key} {fault}" for key, fault in faults.items()]
            problems += [f"{key} is unexpected" for key in keys.unexpected_keys if key not in faults]
            raise ValueError(f"{path}.pdparams does not fit the network: {'; '.join(problems)}")
        self.network.set_state_dict(state)
        for owner, ending in ((None if reset_optimizer else self._optimizer, "pdopt"), (self._scaler, "pdscaler")):
            if owner is not None and os.path.exists(f"{path}.{ending}"):
                owner.load_state_dict(paddle.load(f"{path}.{ending}"))

    @_eagerly
    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """`paddle.summary` of the network, by default for the model's inputs."""
        return summary(self.network, input_size or self._inputs or self._seen_inputs, dtype)
