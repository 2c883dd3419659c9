"""Data parallelism: every rank trains a copy of the model on its own batches."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Self

from paddle.device import get_device, set_device
from paddle.distributed import transfer
from paddle.distributed.communication.group import Group, _get_global_group, is_initialized, resolve
from paddle.distributed.reducer import Reducer, reduce_gradients
from paddle.nn.layer.layers import Layer
from yuloh.capture import watching
from yuloh.collectives import job
from yuloh.core import plugins
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor

parallel_helper = SimpleNamespace(_is_parallel_ctx_initialized=is_initialized)


class ParallelEnv:
    """This process's place in its job. As in Paddle, `local_rank` is the rank in the whole job."""

    nrings = 1
    device_type = ""

    def __init__(self) -> None:
        place = job.current()
        self.rank = self.local_rank = place.rank
        self.world_size = self.nranks = place.size
        self.device_id = self.dev_id = int(os.environ.get(job.DEVICE, str(place.local_rank)).split(",")[0])
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.pg_timeout = round(job.timeout() * 1000)


def get_rank(group: Group | None = None) -> int:
    """This process's number in the job, or in `group`."""
    return job.current().rank if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    """How many ranks the job has, or `group`."""
    return job.current().size if group is None else group.nranks


def init_parallel_env(nccl_config: Any = None) -> Group:
    """Connect the job's ranks, and return the group of all of them. Ranks on devices each move to their own."""
    if get_world_size() > 1 and not is_initialized() and (kind := get_device().partition(":")[0]) != "cpu":
        set_device(f"{kind}:{ParallelEnv().device_id % plugins.count(kind)}")
    return _get_global_group()


def in_auto_parallel_align_mode() -> bool:
    """Paddle's mode for comparing its parallel engines, which yuloh does not have."""
    return False


def broadcast_tensors(tensors: Sequence[Tensor], group: Group, root: int) -> None:
    """Overwrite `tensors` with those of the group's rank `root`."""
    for bucket in transfer.buckets(tensors, 64 << 20) if group.nranks > 1 else ():
        flat = group.channel.broadcast(transfer.joined(bucket), root).wait()
        for x, part in zip(bucket, transfer.parted(flat, bucket)) if group.rank != root else ():
            transfer.overwrite(x, part)


def sync_params_buffers(
    model: Layer,
    comm_group: Group | None = None,
    src_rank: int = 0,
    is_model_parallel: bool = False,
    fuse_params: bool = True,
    is_moe_sharding_parallel: bool = False,
) -> None:
    """Copy the state of `src_rank` to the group, but for what is marked `no_sync`, or is split among these ranks."""
    group = resolve(comm_group)
    tensors = [
        x
        for x in dict.fromkeys(model._obtain_parameters_buffers().values())
        if not (is_model_parallel and getattr(x, "is_distributed", False))
        and (is_moe_sharding_parallel or not (getattr(x, "no_sync", False) or getattr(x, "expert", False)))
    ]
    if group.nranks > 1:
        specs = [(x.dims, x.dtype.label) for x in tensors]
        if any(other != specs for other in group.process_group.all_gather_object(specs)):
            raise ValueError(f"the ranks {group.ranks} built models whose parameters differ in number, shape or type")
        broadcast_tensors(tensors, group, group.ranks.index(src_rank))


class Wrapper(Layer):
    """A layer that runs `_layers` across ranks, and has its state dict."""

    def __init__(self, layers: Layer) -> None:
        super().__init__(f"{layers.full_name()}_parallel")
        self._layers = layers

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def state_dict(  # type: ignore[override]
        self, destination: Any = None, include_sublayers: bool = True, structured_name_prefix: str = "", **kwargs: Any
    ) -> Any:
        if destination is None and include_sublayers and not structured_name_prefix:  # as some overrides take nothing
            return self._layers.state_dict(**kwargs)
        return self._layers.state_dict(destination, include_sublayers, structured_name_prefix, **kwargs)

    def sharded_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.sharded_state_dict(*args, **kwargs)

    def set_state_dict(self, state_dict: Any, use_structured_name: bool = True) -> Any:
        return self._layers.set_state_dict(state_dict, use_structured_name)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.load_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict


class DataParallel(Wrapper):
    """Starts every rank from the first one's weights, and averages their gradients during `backward`.

    Gradients leave in buckets of `comm_buffer_size` MB. Parameters that a step does not use are always found.

    >>> list(paddle.DataParallel(paddle.nn.Linear(2, 2)).state_dict())
    ['weight', 'bias']
    """

    _reducer: Reducer
    _owned: set[Tensor] | None = None  # the parameters whose gradients this rank keeps, if not all

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__(layers)
        self.group, self.find_unused_parameters, self.grad_need_sync = resolve(group), find_unused_parameters, True
        self.comm_buffer_size = int(comm_buffer_size * (1 << 20))
        sync_params_buffers(layers, self.group, self.group.ranks[0])
        self.init_reducer()

    def _shared_parameters(self) -> list[Tensor]:
        return [p for p in self._layers.parameters() if not p.stop_gradient and not getattr(p, "no_sync", False)]

    @property
    def _exported_layer(self) -> Layer:
        """What `jit.save` writes in place of this."""
        return self._layers

    def init_reducer(self) -> None:
        """Sort the parameters that are trainable now into buckets."""
        if hasattr(self, "_reducer"):
            self._reducer.unwatch()
        self._reducer = Reducer(self._shared_parameters(), self.group, self.comm_buffer_size, self._owned)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy averages its own gradients, among the same ranks."""
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy({name: x for name, x in vars(self).items() if name != "_reducer"}, memo))
        twin.init_reducer()
        return twin

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        outputs = self._layers(*inputs, **kwargs)
        if self.group.nranks > 1 and STATE.grad_enabled:
            self._expect_backward(outputs)
        return outputs

    def _expect_backward(self, outputs: Any) -> None:
        if STATE.recorder is not None or not self.grad_need_sync:
            self._reducer.unwatch()
            return
        if list(map(id, self._shared_parameters()[::-1])) != list(map(id, self._reducer.params)):
            self.init_reducer()
        self._reducer.watch(outputs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of the forward passes inside the block add up locally, and are averaged with the next others."""
        before, self.grad_need_sync = self.grad_need_sync, False
        try:
            yield
        finally:
            self.grad_need_sync = before

    def scale_loss(self, loss: Tensor) -> Tensor:
        """The loss itself, as it is gradients that are averaged."""
        return loss

    def apply_collective_grads(self) -> None:
        """Average the gradients now."""
        reduce_gradients(self._shared_parameters(), self.group)


watching.EFFECTS[DataParallel._expect_backward.__code__] = "calls a DataParallel (use to_static on the model inside it)"
