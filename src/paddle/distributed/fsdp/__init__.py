"""Fully sharded data parallelism."""

from paddle.distributed.fsdp.fully_shard import fully_shard

__all__ = ["fully_shard"]
