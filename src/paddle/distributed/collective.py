"""Groups and the ops of tensor parallelism, under their earlier module."""

from paddle.distributed.communication.group import (
    Group,
    _get_global_group,
    barrier,
    get_group,
    is_initialized,
    new_group,
)
from paddle.distributed.fleet.layers.mpu.mp_ops import (
    _c_concat,
    _c_identity,
    _c_lookup_table,
    _c_softmax_with_cross_entropy,
    _c_split,
    _mp_allreduce,
)

_get_default_group = _get_global_group
__all__ = [
    "Group",
    "_c_concat",
    "_c_identity",
    "_c_lookup_table",
    "_c_softmax_with_cross_entropy",
    "_c_split",
    "_get_global_group",
    "_mp_allreduce",
    "barrier",
    "get_group",
    "is_initialized",
    "new_group",
]
