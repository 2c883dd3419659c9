"""The wrappers that `fleet.distributed_model` chooses among."""

from paddle.distributed.fleet.meta_parallel import PipelineParallel, ShardingParallel, TensorParallel

__all__ = ["PipelineParallel", "ShardingParallel", "TensorParallel"]
