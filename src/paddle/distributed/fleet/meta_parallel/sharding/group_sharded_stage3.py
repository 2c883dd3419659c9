"""Sharding stage 3: each parameter holds one slice of its elements, and is gathered only while it is used."""

from __future__ import annotations

import contextvars
import weakref
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.exchanges import summed
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight
from paddle.distributed.optimizers import innermost, share_norm
from paddle.distributed.parallel import Wrapper, sync_params_buffers
from paddle.distributed.transfer import joined, outgoing, overwrite
from paddle.nn import ClipGradByNorm, Layer
from yuloh.core import tape
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, alias, from_array, storage_of
from yuloh.ops.movement import reshape

_running = contextvars.ContextVar("running", default=False)  # which `recompute` restores when it runs a layer again


class Slicing:
    """How a parameter is cut: its elements in row-major order, padded with zeros to equal slices."""

    def __init__(self, param: Tensor, group: Group, copies: Group | None) -> None:
        self.spec: Spec = param.spec
        self.group, self.copies, self.length = group, copies, -(-param.spec.size // group.nranks)
        self.latest: Any = lambda: None  # a weak reference to the whole tensor

    def cut(self, param: Tensor) -> None:
        param._slicing = self
        overwrite(param, outgoing(self.rows(param)[self.group.rank]))

    def rows(self, whole: Tensor) -> Tensor:
        """A copy, with a row for each rank."""
        padding = self.length * self.group.nranks - whole.spec.size
        zeros = [tape.zeros(Spec((padding,), whole.dtype))] if padding else []
        return reshape(joined([whole, *zeros]), shape=(self.group.nranks, self.length))

    def whole(self, part: Tensor) -> Tensor:
        rows = self.group.channel.all_gather(outgoing(part)).wait()
        return alias(reshape(rows.flatten()[: self.spec.size], shape=self.spec.shape))


class _Gathered(PyLayer):
    @staticmethod
    def forward(ctx: Any, param: Tensor) -> Tensor:  # type: ignore[override]
        ctx.slicing = param._slicing
        whole = param._slicing.whole(param)
        vars(storage_of(whole))["gathered_from"] = param
        return whole

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        slicing = ctx.slicing
        part = slicing.group.channel.reduce_scatter(slicing.rows(grad), "avg").wait()
        return part if slicing.copies is None else summed(part, slicing.copies, reduction="avg")


class _Gathering(OrderedDict[str, Any]):
    """A layer's parameters, which it reads whole while the model runs."""

    def __getitem__(self, name: str) -> Any:
        param = super().__getitem__(name)
        slicing = getattr(param, "_slicing", None)
        if slicing is None or not _running.get():
            return param
        whole = slicing.latest()
        if whole is None or (STATE.grad_enabled and whole.stop_gradient != param.stop_gradient):
            whole = _Gathered.apply(param)
            vars(whole).update({key: value for key, value in vars(param).items() if key[0] != "_"})
            slicing.latest = weakref.ref(whole)
        return whole


def _pack(x: Tensor) -> Any:
    """For a gathered parameter, the tape keeps only the means to gather it again."""
    storage: Storage = storage_of(x)
    param = getattr(storage, "gathered_from", None)
    return x if param is None or x.spec != param._slicing.spec else lambda: param._slicing.whole(param)


def _unpack(packed: Any) -> Tensor:
    return packed if isinstance(packed, Tensor) else packed()


class GroupShardedStage3(Wrapper):
    """Slices the model's parameters in place, so that the optimizer's state and the gradients are slices too.

    Every rank must run the same layers, and read parameters as attributes of their layers. `state_dict` gathers.
    """

    def __init__(
        self,
        layer: Layer,
        optimizer: Any = None,
        group: Group | None = None,
        dp_group: Group | None = None,
        whole: Collection[Tensor] = (),
    ) -> None:
        super().__init__(layer)
        self._group = group = resolve(group)
        self._restored: dict[Tensor, Slicing] = {}
        kept = set(whole)
        if optimizer is not None:
            inner = innermost(optimizer)
            if isinstance(inner._grad_clip, ClipGradByNorm) or inner._reads_norms:
                raise NotImplementedError("sharding stage 3 slices tensors, so it cannot use each one's norm")
            if inner._accumulators:
                raise ValueError("sharding stage 3 must be set up before the optimizer's first step")
            share_norm(inner, group, lambda param: hasattr(param, "_slicing") or group.rank == 0)
        for ranks in filter(None, [group, dp_group]):
            sync_params_buffers(layer, ranks, ranks.ranks[0])
        for param in layer.parameters():
            # What is frozen and small may be a running statistic, which layers write to.
            if param not in kept and (param.ndim > 1 or not param.stop_gradient) and not hasattr(param, "_slicing"):
                Slicing(param, group, dp_group).cut(param)
            elif not param.stop_gradient and not hasattr(param, "_slicing"):
                for ranks in filter(None, [group, dp_group]):
                    param.register_hook(lambda grad, ranks=ranks: summed(grad, ranks, reduction="avg"))
        for part in layer.sublayers(include_self=True):
            vars(part)["_parameters"] = _Gathering(part._parameters.items())

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        while self._restored:
            param, slicing = self._restored.popitem()
            slicing.cut(param)
        token = _running.set(True)
        try:
            with using(saving=(_pack, _unpack)):
                return self._layers(*inputs, **kwargs)
        finally:
            _running.reset(token)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Whole tensors. Every rank must call it."""
        state = self._layers.state_dict(*args, **kwargs)
        return OrderedDict((key, x._slicing.whole(x) if hasattr(x, "_slicing") else x) for key, x in state.items())

    def set_state_dict(self, state_dict: Any, use_structured_name: bool = True) -> Any:
        own = {key if use_structured_name else x.name: x for key, x in self._layers.state_dict().items()}
        state = dict(state_dict)
        for key in own.keys() & state.keys():
            slicing = getattr(own[key], "_slicing", None)
            if slicing is not None and tuple(state[key].shape) == slicing.spec.shape:
                whole = state[key] if isinstance(state[key], Tensor) else from_array(state[key])
                state[key] = slicing.rows(whole)[self._group.rank]
        return self._layers.set_state_dict(state, use_structured_name)

    set_dict = load_dict = set_state_dict

    def sharded_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        shards = self._layers.sharded_state_dict(*args, **kwargs)
        for key, shard in shards.items():
            if (slicing := getattr(shard.local_tensor, "_slicing", None)) is not None:
                shape, size = slicing.spec.shape, slicing.spec.size
                start, stop = (min(size, slicing.length * (self._group.rank + step)) for step in (0, 1))
                shards[key] = ShardedWeight(
                    key, shard.local_tensor, shape, shape, (0,) * len(shape), True, slice(start, stop)
                )
        return shards

    def get_all_parameters(self, convert2cpu: bool = False) -> None:
        """Make the parameters whole, in their place, until the next forward pass."""
        for param in self._layers.parameters():
            if hasattr(param, "_slicing"):
                self._restored[param] = slicing = vars(param).pop("_slicing")
                slicing.whole(param)._share_buffer_to(param)
