"""Running micro-batches through the stages of a pipeline."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import paddle
from paddle.distributed.communication.group import new_group
from paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers import PipelineLayer
from paddle.distributed.fleet.meta_parallel.tensor_parallel import ShardingParallel
from paddle.distributed.transfer import device_of, host_copy, outgoing, tensors_in
from yuloh.collectives.communicator import Pending
from yuloh.core import backward, plugins
from yuloh.core.dtypes import as_dtype
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, from_array
from yuloh.formats.checkpoints import convert_all


def schedule(stage: int, stages: int, chunks: int, batches: int) -> list[tuple[bool, int, int]]:
    """A stage's steps in order: whether each goes forward, its run of layers, and its micro-batch.

    With one run this is 1F1B, so a stage holds the activations of at most `stages - stage` micro-batches. With several,
    micro-batches go through them all in rounds of about `stages`, so what it holds does not grow with their number.

    >>> "".join("F" if step[0] else "B" for step in schedule(0, 2, 1, 4))
    'FFBFBFBB'
    """
    count = max(batches // stages, 1)
    rounds = [range(batches * index // count, batches * (index + 1) // count) for index in range(count)]
    forward = [(True, chunk, batch) for each in rounds for chunk in range(chunks) for batch in each]
    back = [(False, chunks - 1 - chunk, batch) for _, chunk, batch in forward]
    ahead = stages - stage - 1 if chunks == 1 else 2 * (stages - stage - 1) + (chunks - 1) * max(map(len, rounds))
    steady = [step for pair in zip(forward[ahead:], back) for step in pair]
    return forward[:ahead] + steady + back[len(steady) // 2 :]


class _Parcel:
    """What a stage must know of a tensor that follows."""

    def __init__(self, x: Tensor) -> None:
        self.shape, self.dtype, self.stop_gradient = x.dims, x.dtype.label, x.stop_gradient
        self.is_on_host = device_of(x) is None


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


class PipelineParallel(ShardingParallel):
    """Trains a `PipelineLayer` by `train_batch`, in `strategy.pipeline_configs["accumulate_steps"]` micro-batches."""

    _dp_comm_overlap = _sharding_comm_overlap = False

    def __init__(self, layers: Any, hcg: Any, strategy: Any) -> None:
        if not isinstance(layers, PipelineLayer):
            raise TypeError(f"a pipeline needs its model as a PipelineLayer, not a {type(layers).__name__}")
        super().__init__(layers, hcg, strategy)
        self.accumulate_steps = strategy.pipeline_configs["accumulate_steps"]
        self.micro_batch_size = strategy.pipeline_configs["micro_batch_size"]
        self.pp_group = hcg.get_pipe_parallel_group()
        self.stage_id, self.num_stages = self.pp_group.rank, self.pp_group.nranks
        # Two stages that take turns send each other both outputs and gradients, which must not get mixed up.
        is_mutual = self.num_stages == 2 and layers.get_num_virtual_stages() > 1
        self._groups = {1: self.pp_group, -1: new_group(self.pp_group.ranks) if is_mutual else self.pp_group}
        self.total_loss: Tensor | None = None
        self._sending: list[Pending] = []

    def is_pipeline_first_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == 0

    def is_pipeline_last_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == self.num_stages - 1

    def _send(self, value: Any, direction: int) -> None:
        peer, tensors = (self.stage_id + direction) % self.num_stages, list[Tensor]()

        def parcel(x: Tensor) -> _Parcel:
            tensors.append(outgoing(x))
            return _Parcel(x)

        self._sending = [pending for pending in self._sending if not pending.done()]
        self._sending.append(
            self._groups[direction].process_group.send_object(convert_all(value, _is_tensor, parcel), peer)
        )
        self._sending += [self._groups[direction].channel.send(x, peer) for x in tensors]

    def _receive(self, direction: int) -> Any:
        peer = (self.stage_id + direction) % self.num_stages

        def opened(parcel: _Parcel) -> Tensor:
            spec, device = Spec(parcel.shape, as_dtype(parcel.dtype)), None if parcel.is_on_host else plugins.current
            x = self._groups[-direction].channel.receive(spec, device, peer).wait()
            x.stop_gradient = parcel.stop_gradient
            return x

        value = self._groups[-direction].process_group.receive_object(peer)
        return convert_all(value, lambda item: isinstance(item, _Parcel), opened)

    def _part(self, value: Any, index: int) -> Any:
        """A micro-batch: a run of a tensor's rows, or an item of a list."""
        if isinstance(value, tuple):
            return tuple(self._part(item, index) for item in value)
        if isinstance(value, dict):
            return {key: self._part(item, index) for key, item in value.items()}
        if value is None:
            return None
        size = 1 if isinstance(value, list) else self.micro_batch_size
        if len(value) != size * self.accumulate_steps:
            raise ValueError(
                f"a batch of {len(value)} is not accumulate_steps ({self.accumulate_steps}) micro-batches of {size}; "
                "set strategy.pipeline_configs"
            )
        return value[index] if isinstance(value, list) else value[index * size : (index + 1) * size]

    def _micro_batches(self, data: Any) -> list[Iterator[Any]]:
        """The inputs and the labels. A stage that takes neither leaves `data` unread, so it may be None there."""
        steps = range(self.accumulate_steps)

        def pairs() -> Iterator[Any]:
            yield from itertools.islice(data, len(steps))

        def column(at: int, shared: Iterator[Any]) -> Iterator[Any]:
            if isinstance(data, (list, tuple)):
                return (self._part(data[at], index) for index in steps)
            return (pair[at] for pair in shared)

        return list(map(column, (0, 1), itertools.tee(pairs())))

    def _run(self, data: Any, scaler: Any, train: bool, loss_fn_idx: int | None) -> list[Any]:
        """What the last stage gets for each micro-batch: its loss, or with no loss function its outputs."""
        chunks, count = self._layers.get_num_virtual_stages(), self.accumulate_steps
        inputs, labels = self._micro_batches(data)
        held, results = {}, []
        for group in self._groups.values():
            group.channel.meet([(plugins.current, (self.stage_id + step) % self.num_stages) for step in (-1, 1)])
        for is_forward, chunk, batch in schedule(self.stage_id, self.num_stages, chunks, count):
            first = self.is_pipeline_first_stage() and chunk == 0
            last = self.is_pipeline_last_stage() and chunk == chunks - 1
            if is_forward:
                given = next(inputs) if first else self._receive(-1)
                out = self._layers(given, chunk_id=chunk)
                if not last:
                    self._send(out, 1)
                else:
                    out = out if loss_fn_idx is None else self._layers._loss_fn[loss_fn_idx](out, next(labels))
                    results.append(convert_all(out, _is_tensor, Tensor.detach))  # type: ignore[attr-defined]
                if train:
                    held[chunk, batch] = given, out
            elif train:
                given, out = held.pop((chunk, batch))
                if last:
                    (out / count if scaler is None else scaler.scale(out / count)).backward()
                else:
                    pairs = zip(tensors_in(out), self._receive(1))
                    backward.backward(list({x: grad for x, grad in pairs if grad is not None}.items()))
                if not first:
                    self._send([x.grad for x in tensors_in(given)], -1)
        while self._sending:
            self._sending.pop().wait()
        return results

    def _shared_loss(self, losses: list[Tensor], each: bool) -> Tensor:
        arrays = self.pp_group.process_group.broadcast_object(list(map(host_copy, losses)), self.num_stages - 1)
        stacked = paddle.stack(list(map(from_array, arrays))).astype("float32")
        self.total_loss = stacked if each else stacked.mean(0)
        return self.total_loss

    def _prepare_training(self, data: Any, optimizer: Any, lr_scheduler: Any) -> Any:
        self._layers.train()
        return data

    def forward_backward_pipeline(
        self, data: Any, scaler: Any = None, return_micro_batch_loss: bool = False, loss_fn_idx: int = 0
    ) -> Tensor:
        """Add a batch's gradients to the parameters', and return its mean loss on every stage."""
        if self._layers._loss_fn[loss_fn_idx] is None:
            raise ValueError("a PipelineLayer needs a loss_fn to train")
        tied = [weight for weights, _ in self._layers._tied for weight in weights]
        for weight in tied:
            if not weight.is_firstly_shared:  # what earlier batches left is equal on all stages, and counts once
                backward.clear_grad(weight, False)
        losses = self._run(data, scaler, True, loss_fn_idx)
        self._layers.allreduce_shared_weight_gradients()
        return self._shared_loss(losses, return_micro_batch_loss)

    def train_batch(
        self,
        data: Any,
        optimizer: Any,
        lr_scheduler: Any = None,
        scaler: Any = None,
        loss_fn_idx: int = 0,
        return_micro_batch_loss: bool = False,
    ) -> Tensor:
        """One step on `data`, a pair of inputs and labels, which only the first and last stages read."""
        data = self._prepare_training(data, optimizer, lr_scheduler)
        loss = self.forward_backward_pipeline(data, scaler, return_micro_batch_loss, loss_fn_idx)
        if scaler is None:
            optimizer.step()
        else:
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
        if lr_scheduler is not None:
            lr_scheduler.step()
        return loss

    def eval_batch(
        self, data: Any, compute_loss: bool = False, loss_fn_idx: int = 0, return_host_tensor: bool = False
    ) -> Any:
        """The mean loss on every stage; or without `compute_loss`, each micro-batch's outputs on the last."""
        self._layers.eval()
        with paddle.no_grad():
            results = self._run(data, None, False, loss_fn_idx if compute_loss else None)
        if compute_loss:
            return self._shared_loss(results, False)
        return convert_all(results, _is_tensor, lambda x: x.cpu()) if return_host_tensor else results
