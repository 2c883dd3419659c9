"""Running ops on tensors that are laid out on a mesh. Gradients are ops too, so they need nothing more.

A rule gives a label to each axis of a primitive's operands and result. Operands are cut along axes of the same label,
and the result is then cut along that label, or added up if it lacks it. Any other op is run on whole operands.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle.distributed.auto_parallel.layout import Placements, Spread, replicated, spread
from paddle.distributed.auto_parallel.placement_type import Partial, Placement, ReduceType, Replicate, Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.distributed.communication.group import resolve
from yuloh.collectives import job
from yuloh.core.op import Op
from yuloh.core.prepare import on_device
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec, normalize_axis
from yuloh.core.state import STATE, Proceed, intercept, using
from yuloh.core.tensor import Tensor, storage_of, wrap

Labels = list[Any]  # None for an axis that must stay whole
_REDUCED_BY = {"max": ReduceType.kRedMax, "min": ReduceType.kRedMin, "prod": ReduceType.kRedProd}
_REDUCED_BY |= {"sum": ReduceType.kRedSum, "any": ReduceType.kRedAny, "all": ReduceType.kRedAll}
_BY_SAMPLE = {"conv": 1, "conv_by_input": 1, "max_pool": 1, "sum_pool": 1, "max_unpool": 2, "sum_unpool": 1}


def _broadcast(shape: Sequence[Any], whole: Sequence[Any]) -> Labels:
    return [axis if size == whole[axis] else None for axis, size in enumerate(shape, len(whole) - len(shape))]


def _labels(op: Op, shapes: list[Any], out: Any, attrs: dict[str, Any]) -> list[Labels] | None:
    """The labels of each operand's axes, and then those of the result's."""
    name, own = op.name, list(range(len(out)))
    if op.elementwise or name in ("expand", "detach", "checked_ids"):
        return [*[_broadcast(shape, out) for shape in shapes], own]
    if name == "gemm":
        x, y = (_broadcast(shape[:-2], out[:-2]) for shape in shapes)
        return [[*x, own[-2], "inner"], [*y, "inner", own[-1]], own]
    if name == "mended":
        x, y = (_broadcast(shape[:-2], out[:-2]) for shape in shapes[1:])
        return [own, [*x, own[-2], None], [*y, None, own[-1]], own]
    if name == "transpose":
        return [own, list(attrs["perm"])]
    if name == "reshape":  # axes that the same number of elements come before start at the same places
        return [[math.prod(x[:axis]) if size > 1 else None for axis, size in enumerate(x)] for x in (shapes[0], out)]
    axes = list(range(len(shapes[0])))
    if name == "sum_to":
        return [axes, _broadcast(out, shapes[0])]
    if name in _REDUCED_BY:
        return [axes, [None if x in attrs["axis"] else x for x in axes if attrs["keepdim"] or x not in attrs["axis"]]]
    if name in ("concat", "strided_slice", "unslice"):
        touched = [attrs["axis"]] if name == "concat" else attrs["axes"]
        return [[None if axis in touched else axis for axis in own]] * (len(shapes) + 1)
    if name == "take" and attrs["axis"] == 0:
        return [[None, *own[len(shapes[1]) :]], own[: len(shapes[1])], own]
    if name in _BY_SAMPLE:
        first = [0] * _BY_SAMPLE[name] + [None] * (len(shapes) - _BY_SAMPLE[name]) + [0]
        return [[label] + [None] * (len(shape) - 1) for label, shape in zip(first, [*shapes, out])]
    if name == "conv_by_weight":
        return [*[[0] + [None] * (len(shape) - 1) for shape in shapes], [None] * len(out)]
    return None


def _chosen(name: str, held: list[Spread], labels: list[Labels], out: Spec, mesh: ProcessMesh) -> list[Any]:
    """For each axis of the mesh, the label to cut along: the first that an operand is cut along, and that divides."""
    shapes, chosen = [*[x.spec.shape for x in held], out.shape], list[Any]()
    for axis, parts in enumerate(mesh.shape):
        cuts = [(x.placements[axis], own) for x, own in zip(held, labels) if x.mesh == mesh]
        usable = [
            label
            for label in [own[cut.dim] for cut, own in cuts if isinstance(cut, Shard)]
            if label is not None and label not in chosen and (label in labels[-1] or name != "reshape")
            if all(shape[own.index(label)] % parts == 0 for shape, own in zip(shapes, labels) if label in own)
        ]
        chosen.append(usable[0] if usable else None)
    return chosen


def _placements(chosen: list[Any], own: Labels, otherwise: Placement) -> Placements:
    return tuple(Replicate() if x is None else Shard(own.index(x)) if x in own else otherwise for x in chosen)


def _common_mesh(held: list[Spread]) -> ProcessMesh:
    """The smallest operand's mesh if its ranks hold all the others, and otherwise all their ranks."""
    mesh = min((x.mesh for x in held), key=lambda mesh: len(mesh.process_ids))
    if all({*mesh.process_ids} <= {*x.mesh.process_ids} for x in held):
        return mesh
    return ProcessMesh(sorted({rank for x in held for rank in x.mesh.process_ids}))


def _compute(op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> list[Tensor]:
    tensors = [x for x in operands if x is not None]
    mesh = _common_mesh(list(filter(None, map(_held, tensors))))
    if not all(is_known(*spec.shape) for spec in results):  # so that every rank learns the sizes
        mesh = ProcessMesh(range(job.current().size))
    held, out = [spread(x, mesh) for x in tensors], results[0]
    labels = _labels(op, [x.dims for x in tensors], out.shape, attrs) if len(results) == 1 else None
    layouts = [replicated(mesh)] * (len(held) + 1)
    if labels is not None:
        chosen = _chosen(op.name, held, labels, out, mesh)
        layouts = [_placements(chosen, own, Replicate()) for own in labels[:-1]]
        layouts.append(_placements(chosen, labels[-1], Partial(_REDUCED_BY.get(op.name, ReduceType.kRedSum))))
        if "shape" in attrs:
            cuts = {x.dim: parts for x, parts in zip(layouts[-1], mesh.shape) if isinstance(x, Shard)}
            attrs = attrs | {"shape": tuple(size // cuts.get(axis, 1) for axis, size in enumerate(out.shape))}
    parts = iter([x.laid(mesh, layout) for x, layout in zip(held, layouts)])
    settled = tuple(Replicate() if x.is_partial() else x for x in layouts[-1])
    if job.current().rank not in mesh:
        return [wrap(Spread(None, spec, mesh, settled), spec) for spec in results]
    with using(grad_enabled=False, autocast=None):
        returned = op(*[x if x is None else next(parts) for x in operands], **attrs)
    outputs = []
    for local, spec in zip([returned] if isinstance(returned, Tensor) else returned, results):
        spec = spec if is_known(*spec.shape) else local.spec
        outputs.append(
            wrap(Spread(Spread(local, spec, mesh, layouts[-1]).laid(mesh, settled), spec, mesh, settled), spec)
        )
    return outputs


class _Meshes:
    """Stands for a device that compiles nothing, so that each primitive comes to `_compute`."""

    _plans = False
    compute = staticmethod(_compute)


def _route(op: Op, operands: Sequence[Any], attrs: dict[str, Any], proceed: Proceed) -> Any:
    if any(isinstance(x, Tensor) and isinstance(storage_of(x), Spread) for x in operands):
        return on_device(op, STATE.mode, _Meshes, operands, attrs).run(*operands)
    return proceed(op, operands, attrs)


def _held(x: Tensor) -> Spread | None:
    return storage if isinstance(storage := storage_of(x), Spread) else None


def _local_value(x: Tensor) -> Tensor:
    local = held.local if (held := _held(x)) else x
    return x.new_zeros([0], device="cpu") if local is None else local


def install() -> None:
    """From the first tensor on a mesh, every op checks for them."""
    if _route in STATE.interceptors:
        return
    intercept(_route)
    members = {
        "is_dist": lambda x: isinstance(storage_of(x), Spread),
        "process_mesh": property(lambda x: held.mesh if (held := _held(x)) else None),
        "placements": property(lambda x: list(held.placements) if (held := _held(x)) else None),
        "_local_value": _local_value,
        "_local_shape": property(lambda x: _local_value(x).shape),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)


def checked(x: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Placements:
    """A placement for each axis of the mesh, for a tensor that is about to go there."""
    if max(mesh.process_ids) >= resolve(None).nranks:
        raise ValueError(f"{mesh} names a rank that the job of {resolve(None).nranks} does not have")
    if len(placements) > mesh.ndim or not all(isinstance(item, Placement) for item in placements):
        raise ValueError(f"{mesh} takes a Placement for each of its {mesh.ndim} axes, not {placements}")
    install()
    given = [Shard(normalize_axis("Shard", p.dim, x.ndim)) if isinstance(p, Shard) else p for p in placements]
    return (*given, *replicated(mesh)[len(given) :])
