"""Running code on each rank's own parts of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from paddle.distributed.auto_parallel.api import dtensor_from_local, dtensor_to_local, reshard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.nn import Layer
from yuloh.core.tensor import Tensor


def _is_spread(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_dist()


def _joined(outputs: Any, layouts: Sequence[Any]) -> Any:
    listed = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    if len(listed) != len(layouts):
        raise ValueError(f"there are {len(listed)} outputs, but layouts for {len(layouts)}")
    joined = [x if layout is None else dtensor_from_local(x, *layout) for x, layout in zip(listed, layouts)]
    return type(outputs)(joined) if isinstance(outputs, (list, tuple)) else joined[0]


class LocalLayer(Layer):
    """A layer whose `forward` sees local parts. Each output, and each input's gradient, has a mesh and placements."""

    def __init__(self, out_dist_attrs: Sequence[Any], grad_dist_attrs: Sequence[Any]) -> None:
        super().__init__()
        self.out_dist_attrs, self.grad_dist_attrs = out_dist_attrs, grad_dist_attrs

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        layouts = [*(self.grad_dist_attrs or ()), *[None] * len(inputs)]
        parts = [dtensor_to_local(x, *layout or ()) if _is_spread(x) else x for x, layout in zip(inputs, layouts)]
        return _joined(super().__call__(*parts, **kwargs), self.out_dist_attrs)


def local_map(
    func: Callable[..., Any],
    out_placements: Sequence[Any],
    in_placements: Sequence[Any] | None = None,
    process_mesh: ProcessMesh | None = None,
    reshard_inputs: bool = False,
) -> Callable[..., Any]:
    """`func` as a function of tensors on a mesh, which it sees this rank's parts of."""

    @functools.wraps(func)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        mesh = process_mesh or next((x.process_mesh for x in args if _is_spread(x)), None)
        parts = []
        for x, wanted in zip(args, [*(in_placements or ()), *[None] * len(args)]):
            if _is_spread(x) and wanted and list(wanted) != x.placements:
                if not reshard_inputs:
                    raise ValueError(f"local_map: an input is {x.placements}, not {wanted}; pass reshard_inputs=True")
                x = reshard(x, x.process_mesh, wanted)
            parts.append(dtensor_to_local(x) if _is_spread(x) else x)
        outputs = func(*parts, **kwargs)
        return outputs if mesh is None else _joined(outputs, [(mesh, x) if x else None for x in out_placements])

    return mapped
