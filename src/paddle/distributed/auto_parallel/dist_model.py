"""A model on a mesh with its loss and optimizer, which one call trains for a step. It runs eagerly."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

import paddle
from paddle.base.arguments import one_of
from paddle.distributed.auto_parallel import api
from paddle.distributed.auto_parallel.process_mesh import get_mesh
from paddle.distributed.auto_parallel.strategy import Strategy
from paddle.distributed.optimizers import innermost
from paddle.distributed.transfer import tensors_in
from paddle.nn import Layer
from yuloh.collectives import job
from yuloh.core.tensor import Tensor

_SCALING = "init_loss_scaling incr_ratio decr_ratio incr_every_n_steps decr_every_n_nan_or_inf use_dynamic_loss_scaling"


def _count_labels(loader: Any, input_spec: Any) -> int:
    """The last item of a batch holds the labels."""
    if input_spec is not None:
        return len(input_spec[1])
    if loader is None:
        return 1
    sampler = getattr(getattr(loader, "_dataloader", loader), "batch_sampler", None)
    epoch, batch = getattr(sampler, "epoch", None), next(iter(loader))
    if epoch is not None:
        sampler.epoch = epoch  # type: ignore[union-attr]
    items = list(batch.values()) if isinstance(batch, dict) else batch
    return len(tensors_in(items[-1])) if isinstance(items, (list, tuple)) and len(items) > 1 else 0


def _micro_batches(x: Tensor, count: int) -> list[Tensor]:
    if count == 1:
        return [x]
    if not x.ndim or x.dims[0] % count:
        raise ValueError(f"DistModel: a batch {x.spec} does not divide into {count} micro-batches")
    return [api.reshard(part, x.process_mesh, x.placements) if x.is_dist() else part for part in x.split(count)]


def _fetched(x: Tensor) -> np.ndarray | None:
    """None on a rank that holds no part of it."""
    return x.numpy() if not x.is_dist() or job.current().rank in x.process_mesh else None


def _sharded(optimizer: Any, stage: int) -> Any:
    """Along the axis "dp", or else the first."""
    params = optimizer._parameters()
    mesh = next((param.process_mesh for param in params if param.is_dist()), get_mesh())
    stages = {1: api.ShardingStage1, 2: api.ShardingStage2, 3: api.ShardingStage3}
    kind = stages[one_of("DistModel", "sharding.stage", stage, tuple(stages))]
    return api.shard_optimizer(innermost(optimizer), kind("dp" if mesh and "dp" in mesh.dim_names else 0, mesh))


class DistModel:
    """Called with a batch's inputs and then its labels, it does what `train`, `eval` or `predict` chose.

    Under the strategy's `gradient_merge` or `pipeline`, a training batch is cut into micro-batches that share one step,
    and the call returns the loss of each. Results are arrays, or None on ranks outside their mesh.
    """

    def __init__(
        self,
        layer: Layer,
        loader: Any,
        loss: Callable[..., Any] | None = None,
        optimizer: Any = None,
        strategy: Strategy | None = None,
        metrics: Sequence[Any] | None = None,
        input_spec: Any = None,
    ) -> None:
        if metrics:
            raise NotImplementedError("DistModel: metrics are not supported; compute them from what `predict` returns")
        self._layer, self._loss, self._strategy = layer, loss, copy.deepcopy(strategy or Strategy())
        self._labels, amp, sharding = _count_labels(loader, input_spec), self._strategy.amp, self._strategy.sharding
        if amp.enable:
            paddle.amp.decorate(
                layer,
                optimizer and innermost(optimizer),
                "O2" if amp.level.upper() == "O2" else "O1",
                amp.dtype,
                master_grad=amp.use_master_grad,
            )
        if optimizer is not None and getattr(optimizer, "_shard_fn", None) is None:
            optimizer = (
                _sharded(optimizer, sharding.stage) if sharding.enable else api.shard_optimizer(innermost(optimizer))
            )
        self._optimizer = optimizer
        self._scaler = None
        if amp.enable and amp.dtype == "float16":
            self._scaler = paddle.amp.GradScaler(**{name: amp[name] for name in _SCALING.split()})
        if loss is None:
            self.predict()
        elif optimizer is None:
            self.eval()
        else:
            self.train()

    def train(self) -> None:
        """Make a call take a step, and return the loss."""
        if self._loss is None or self._optimizer is None:
            raise ValueError("DistModel: training needs a loss and an optimizer")
        self._mode = "train"
        self._layer.train()

    def eval(self) -> None:
        """Make a call return the loss."""
        if self._loss is None:
            raise ValueError("DistModel: evaluating needs a loss")
        self._mode = "eval"
        self._layer.eval()

    def predict(self) -> None:
        """Make a call, with no labels, return a list of the outputs."""
        self._mode = "predict"
        self._layer.eval()

    def _forward(self, tensors: Sequence[Tensor]) -> Any:
        amp, inputs = self._strategy.amp, len(tensors) - (0 if self._mode == "predict" else self._labels)
        lists = amp.custom_white_list, amp.custom_black_list
        with paddle.amp.auto_cast(amp.enable, *lists, amp.level, amp.dtype, amp.use_promote):
            out = self._layer(*tensors[:inputs])
            if self._mode == "predict" or self._loss is None:
                return out
            return self._loss(*(out if isinstance(out, (list, tuple)) else [out]), *tensors[inputs:])

    def _step(self, tensors: Sequence[Tensor]) -> np.ndarray | None:
        merge, pipeline, scaler = self._strategy.gradient_merge, self._strategy.pipeline, self._scaler
        count = pipeline.accumulate_steps if pipeline.enable else merge.k_steps if merge.enable else 1
        if count < 1:
            raise ValueError(f"DistModel: a step needs at least one micro-batch, not {count}")
        losses = []
        for batch in zip(*[_micro_batches(x, count) for x in tensors]):
            loss = self._forward(batch)
            share = loss / count if count > 1 and (pipeline.enable or merge.avg) else loss
            (share if scaler is None else scaler.scale(share)).backward()
            losses.append(loss.detach())
        if scaler is None:
            self._optimizer.step()
        else:
            scaler.step(self._optimizer)
            scaler.update()
        self._optimizer.clear_grad()
        return _fetched(losses[0] if count == 1 else paddle.stack(losses))

    def __call__(self, *args: Any) -> Any:
        if others := [x for x in args if not isinstance(x, (Tensor, list, tuple))]:
            raise TypeError(f"DistModel: takes tensors or lists of them, not a {type(others[0]).__name__}")
        tensors = tensors_in(args)
        with paddle.set_grad_enabled(self._mode == "train"):
            if self._mode == "train":
                return self._step(tensors)
            out = self._forward(tensors)
        return _fetched(out) if self._mode == "eval" else list(map(_fetched, tensors_in(out)))

    def state_dict(self, mode: str = "all", split_fusion: bool = True) -> dict[str, Tensor]:
        """The tensors of the model ("param"), of the optimizer ("opt") or of both, by their `name`."""
        one_of("state_dict", "mode", mode, ("all", "param", "opt"))
        tensors = [] if mode == "opt" else list(self._layer.state_dict().values())
        if mode != "param" and self._optimizer is not None:
            tensors += tensors_in(self._optimizer.state_dict())
        return {x.name: x for x in tensors}

    def set_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        """Take the values of some of the tensors of `state_dict()`."""
        own = self.state_dict()
        for name, value in state_dict.items():
            if name not in own or list(value.shape) != list(own[name].shape):
                raise ValueError(f"DistModel has no tensor {name!r} of shape {list(value.shape)}")
        for name, value in state_dict.items():
            if value is not own[name]:
                own[name].set_value(value)

    def dist_main_program(self, mode: str | None = None) -> NoReturn:
        """There is none."""
        raise NotImplementedError("DistModel runs eagerly, so it has no Program")

    dist_startup_program = serial_main_program = serial_startup_program = dist_main_program


def to_static(
    layer: Layer,
    loader: Any = None,
    loss: Callable[..., Any] | None = None,
    optimizer: Any = None,
    strategy: Strategy | None = None,
    input_spec: Any = None,
) -> Any:
    """A `DistModel`; or if the strategy's `full_graph` is off, the layer, to be trained as usual.

    >>> layer = paddle.nn.Linear(2, 1, paddle.nn.initializer.Constant(1.0))
    >>> model = paddle.distributed.to_static(layer, loss=paddle.nn.MSELoss())
    >>> float(model(paddle.ones([4, 2]), paddle.zeros([4, 1])))
    4.0
    """
    if strategy is not None and not strategy.full_graph:
        return layer
    return DistModel(layer, loader, loss, optimizer, strategy, input_spec=input_spec)
