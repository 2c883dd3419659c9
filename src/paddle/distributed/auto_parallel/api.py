"""Laying tensors, layers, optimizers and batches out on a mesh. Every rank runs the same program."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import paddle
from paddle._lazy import lazy_attributes
from paddle.autograd import PyLayer
from paddle.base.framework import EagerParamBase
from paddle.distributed.auto_parallel.layout import Placements, Spread, replicated, settled, spread
from paddle.distributed.auto_parallel.placement_type import Partial, Placement, ReduceType, Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, get_mesh
from paddle.distributed.auto_parallel.propagation import checked
from paddle.distributed.communication.group import group_of, resolve
from paddle.distributed.optimizers import OptimizerWrapper
from paddle.distributed.parallel import broadcast_tensors
from paddle.distributed.transfer import tensors_in
from paddle.nn.layer.layers import Layer
from yuloh.core import backward, tape
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, repoint, storage_of, wrap
from yuloh.formats.checkpoints import convert_all
from yuloh.ops import elementwise as ew

__getattr__ = lazy_attributes(
    __name__,
    {
        f"{__package__}.dist_model": "DistModel to_static",
        f"{__package__}.experts": "moe_global_mesh_tensor moe_sub_mesh_tensors split_mesh",
    },
)


class _Resharded(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mesh: ProcessMesh, placements: Placements) -> Tensor:  # type: ignore[override]
        held = spread(x, mesh)
        ctx.before, ctx.was_spread = (held.mesh, settled(held.placements)), held is storage_of(x)
        local = held.laid(mesh, placements)
        is_shared = local is not None and local is held.local
        return wrap(Spread(ew.assign(local) if is_shared else local, x.spec, mesh, placements), x.spec)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor | None:  # type: ignore[override]
        back = reshard(grad, *ctx.before)
        return back if ctx.was_spread else storage_of(back).local  # type: ignore[attr-defined]


def reshard(dist_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Tensor:
    """The same tensor under another layout, on the same mesh or another."""
    return _Resharded.apply(dist_tensor, mesh, checked(dist_tensor, mesh, placements))


def lay_out(x: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> None:
    """`reshard` in place, for a parameter or other state. Ranks start from the values of the mesh's first."""
    if not x.is_dist() and resolve(None).rank in mesh:
        broadcast_tensors([x], group_of(tuple(mesh.process_ids)), 0)
    repoint(x, storage_of(reshard(x.detach(), mesh, placements)))


def shard_tensor(
    data: Any,
    mesh: ProcessMesh,
    placements: Sequence[Placement],
    dtype: Any = None,
    place: Any = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """`data`, which is whole and the same on every rank, as a tensor of which each keeps its part."""
    if isinstance(data, EagerParamBase):
        data.initialize()
        out: Tensor = copy.copy(data)
        tape.drop_history(out)
        backward.set_grad(out, None)
        lay_out(out, mesh, placements)
    else:
        is_ready = isinstance(data, Tensor) and dtype is None and place is None
        out = reshard(data if is_ready else paddle.to_tensor(data, dtype, place), mesh, placements)
    if stop_gradient is not None:
        out.stop_gradient = stop_gradient
    return out


def dtensor_from_fn(
    fn: Callable[..., Tensor], mesh: ProcessMesh, placements: Sequence[Placement], *args: Any, **kwargs: Any
) -> Tensor:
    """`shard_tensor` of `fn(*args, **kwargs)`."""
    return shard_tensor(fn(*args, **kwargs), mesh, placements)


class _FromLocal(PyLayer):
    @staticmethod
    def forward(ctx: Any, local: Tensor, mesh: ProcessMesh, placements: Placements) -> Tensor:  # type: ignore[override]
        ctx.layout, shape = (mesh, placements), list(local.dims)
        for placement, parts in zip(placements, mesh.shape):
            if isinstance(placement, Shard):
                shape[placement.dim] *= parts
        spec = Spec(tuple(shape), local.dtype)
        return wrap(Spread(local.detach() if resolve(None).rank in mesh else None, spec, mesh, placements), spec)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor | None:  # type: ignore[override]
        mesh, placements = ctx.layout
        local = spread(grad, mesh).laid(mesh, settled(placements))
        for placement, parts in zip(placements, mesh.shape):
            if local is not None and placement == Partial(ReduceType.kRedAvg):
                local = local / parts
        return local


class _ToLocal(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mesh: ProcessMesh, placements: Placements) -> Tensor:  # type: ignore[override]
        ctx.layout = x.spec, mesh, placements
        return x._local_value().detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        spec, mesh, placements = ctx.layout
        return wrap(Spread(grad.detach() if resolve(None).rank in mesh else None, spec, mesh, placements), spec)


def dtensor_from_local(local_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Tensor:
    """The tensor whose equal parts the ranks pass."""
    return _FromLocal.apply(local_tensor, mesh, checked(local_tensor, mesh, placements))


def dtensor_to_local(dist_tensor: Tensor, mesh: Any = None, placements: Sequence[Placement] | None = None) -> Tensor:
    """This rank's part. `mesh` and `placements` say how the parts' gradients make up the tensor's."""
    if not dist_tensor.is_dist():
        return dist_tensor
    mesh = mesh or dist_tensor.process_mesh
    return _ToLocal.apply(dist_tensor, mesh, checked(dist_tensor, mesh, placements or settled(dist_tensor.placements)))


def unshard_dtensor(dist_tensor: Tensor) -> Tensor:
    """The whole tensor, as an ordinary one on each rank of its mesh."""
    if not dist_tensor.is_dist():
        raise ValueError("unshard_dtensor: the tensor is not on a mesh")
    whole = dtensor_to_local(reshard(dist_tensor, dist_tensor.process_mesh, []))
    is_parameter = isinstance(dist_tensor, EagerParamBase)
    return EagerParamBase.from_tensor(whole, name=dist_tensor.name) if is_parameter else whole


class DistAttr:
    """A layout given as, for each axis of a tensor, the name of the mesh's axis that cuts it, or None."""

    def __init__(self, mesh: ProcessMesh, sharding_specs: Sequence[str | None]) -> None:
        self.process_mesh, self.sharding_specs = mesh, list(sharding_specs)
        self.dims_mapping = [-1 if name is None else mesh._axis(name) for name in sharding_specs]


def shard_layer(
    layer: Layer,
    process_mesh: ProcessMesh,
    shard_fn: Callable[[str, Layer, ProcessMesh], Any] | None = None,
    input_fn: Callable[..., Any] | None = None,
    output_fn: Callable[..., Any] | None = None,
) -> Layer:
    """Call `shard_fn(name, sublayer, mesh)` on every sublayer, and replicate the parameters that it leaves."""
    if not isinstance(process_mesh, ProcessMesh):
        raise ValueError(f"shard_layer: process_mesh must be a ProcessMesh, not {process_mesh!r}")
    for name, part in layer.named_sublayers(include_self=True) if shard_fn is not None else ():
        shard_fn(name, part, process_mesh)  # type: ignore[misc]
    for x in (*layer.parameters(), *layer.buffers()):
        if not x.is_dist():
            lay_out(x, process_mesh, [])
    if input_fn is not None:
        layer.register_forward_pre_hook(lambda _, inputs: input_fn(inputs, process_mesh))
    if output_fn is not None:
        layer.register_forward_post_hook(lambda _, inputs, outputs: output_fn(outputs, process_mesh))
    return layer


class ShardingStage1:
    """A `shard_fn` that cuts the optimizer's state along the mesh's axis `sharding_mesh_dim`."""

    def __init__(self, sharding_mesh_dim: int | str, mesh: ProcessMesh | None = None) -> None:
        self._dim, self._mesh = sharding_mesh_dim, mesh

    def _layout(self, param: Tensor) -> tuple[ProcessMesh, list[Placement]]:
        mesh = param.process_mesh or self._mesh or get_mesh()
        if mesh is None:
            raise ValueError(f"{type(self).__name__}: {param.name} is on no mesh, so pass one or call set_mesh")
        placements, axis = list(param.placements or replicated(mesh)), mesh._axis(self._dim)
        free = [dim for dim in range(param.ndim) if Shard(dim) not in placements]
        if free and placements[axis].is_replicated():
            placements[axis] = Shard(next((x for x in free if param.dims[x] % mesh.shape[axis] == 0), free[0]))
        return mesh, placements

    def _prepare(self, param: Tensor) -> None:
        if not param.is_dist():
            lay_out(param, self._layout(param)[0], [])

    def __call__(self, key: str, param: Tensor, accumulator: Tensor) -> Tensor:
        mesh, placements = self._layout(param)
        return shard_tensor(accumulator, mesh, placements if accumulator.dims == param.dims else [])


class ShardingStage2(ShardingStage1):
    """Also cuts the gradients."""

    def _prepare(self, param: Tensor) -> None:
        super()._prepare(param)
        layout = self._layout(param)
        param.register_hook(lambda grad: reshard(grad, *layout))


class ShardingStage3(ShardingStage2):
    """Also cuts the parameters."""

    def _prepare(self, param: Tensor) -> None:
        super()._prepare(param)
        lay_out(param, *self._layout(param))


class _ShardOptimizer(OptimizerWrapper):
    def __init__(self, optimizer: Any, shard_fn: Any, steps: int) -> None:
        super().__init__(optimizer)
        self._shard_fn, self.gradient_accumulation_steps = shard_fn, steps
        params = [param for param in optimizer._parameters() if not param.stop_gradient]
        for param in params:
            if isinstance(shard_fn, ShardingStage1):
                shard_fn._prepare(param)
        self._unplaced = params

    def _place_state(self) -> None:
        inner, params, self._unplaced = self._inner_opt, self._unplaced, []
        for param in params:
            inner._create_accumulators(None, [param])
            master = inner._master_weights.get(param.name)
            owner = param.name if master is None else master.name
            held = {key: state[owner] for key, state in inner._accumulators.items() if owner in state}
            for key, x in (held if master is None else held | {"master_weight": master}).items():
                if self._shard_fn is not None:
                    repoint(x, storage_of(self._shard_fn(key, param, x)))
                elif param.is_dist():
                    placements = param.placements if x.dims == param.dims else []
                    repoint(x, storage_of(reshard(x, param.process_mesh, placements)))

    def state_dict(self) -> dict[str, Any]:
        self._place_state()
        return self._inner_opt.state_dict()

    def step(self) -> None:
        self._place_state()
        self._inner_opt.step()


def shard_optimizer(optimizer: Any, shard_fn: Any = None, gradient_accumulation_steps: int = 1) -> Any:
    """`optimizer`, with each state laid out as its parameter is, or as `shard_fn(name, parameter, state)` returns."""
    return _ShardOptimizer(optimizer, shard_fn, gradient_accumulation_steps)


def shard_scaler(scaler: Any) -> Any:
    """`scaler` itself: its check for overflow is an op on whole gradients, so ranks already agree."""
    return scaler


class ShardDataloader:
    """Batches whose tensors are on meshes: the first on the first, and the others on the last."""

    def __init__(self, loader: Any, meshes: list[ProcessMesh], keys: Any, dims: Any, split: bool, dense: Any) -> None:
        self._dataloader, self._meshes, self._keys, self._is_split = loader, meshes, keys, split
        self._dims = list(dims) if isinstance(dims, (list, tuple)) else [dims] * len(meshes)
        if dense:
            raise NotImplementedError("shard_dataloader: dense_tensor_idx is not supported")

    def __len__(self) -> int:
        return len(self._dataloader)

    def _placed(self, value: Any, position: int) -> Any:
        at = min(position, len(self._meshes) - 1)
        mesh, dim = self._meshes[at], self._dims[at]
        placements = [] if dim is None else [*replicated(mesh)[: mesh._axis(dim)], Shard(0)]
        place = dtensor_from_local if self._is_split else reshard
        return convert_all(value, lambda x: isinstance(x, Tensor), lambda x: place(x, mesh, placements))

    def __iter__(self) -> Iterator[Any]:
        for batch in self._dataloader:
            if not self._is_split:  # each rank shuffles in its own way
                broadcast_tensors(tensors_in(batch), resolve(None), 0)
            if isinstance(batch, dict):
                yield batch | {key: self._placed(batch[key], at) for at, key in enumerate(self._keys or batch)}
            else:
                is_several = isinstance(batch, (list, tuple))
                yield [self._placed(x, at) for at, x in enumerate(batch)] if is_several else self._placed(batch, 0)

    __call__ = __iter__


def shard_dataloader(
    dataloader: Any,
    meshes: ProcessMesh | Sequence[ProcessMesh],
    input_keys: Sequence[str] | None = None,
    shard_dims: Any = None,
    is_dataset_splitted: bool = False,
    dense_tensor_idx: Any = None,
) -> ShardDataloader:
    """Cut each batch along the meshes' axes `shard_dims`. With `is_dataset_splitted`, each rank loads only its part."""
    listed = [meshes] if isinstance(meshes, ProcessMesh) else list(meshes)
    return ShardDataloader(dataloader, listed, input_keys, shard_dims, is_dataset_splitted, dense_tensor_idx)
