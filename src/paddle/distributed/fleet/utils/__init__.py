"""Recomputation, files, and what trainers use beside `fleet`."""

from paddle._lazy import lazy_attributes

__all__ = ["LocalFS", "recompute"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.distributed.fleet.utils.fs": "LocalFS",
        "paddle.distributed.fleet.recompute": "recompute",
        "paddle.distributed.out_of_scope": "DistributedInfer HDFSClient",
    },
)
