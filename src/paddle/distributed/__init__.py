"""Training on several processes, over MPI and NCCL. One process needs neither, and everything here works in it."""

from paddle._lazy import lazy_attributes

_HOMES = {
    "auto_parallel.api": """
        DistAttr ShardingStage1 ShardingStage2 ShardingStage3 dtensor_from_fn reshard shard_dataloader shard_layer
        shard_optimizer shard_scaler shard_tensor unshard_dtensor
    """,
    "auto_parallel.dist_model": "DistModel to_static",
    "auto_parallel.intermediate.context_parallel": "ContextParallel PrepareContextParallel",
    "auto_parallel.intermediate.parallelize": """
        ColWiseParallel PrepareLayerInput PrepareLayerOutput RowWiseParallel SequenceParallelBegin
        SequenceParallelDisable SequenceParallelEnable SequenceParallelEnd SplitPoint parallelize
    """,
    "auto_parallel.local_layer": "LocalLayer local_map",
    "auto_parallel.placement_type": "Partial Placement ReduceType Replicate Shard",
    "auto_parallel.process_mesh": "ProcessMesh get_mesh set_mesh",
    "auto_parallel.strategy": "Strategy",
    "communication.batch_isend_irecv": "P2POp batch_isend_irecv",
    "communication.calls": """
        all_gather all_gather_object all_reduce alltoall alltoall_single broadcast broadcast_object_list gather irecv
        isend recv recv_object_list reduce reduce_scatter scatter scatter_object_list send send_object_list
    """,
    "communication.group": """
        barrier create_nccl_config destroy_process_group get_backend get_group is_available is_initialized new_group
        restart_process_group shutdown_process_group wait
    """,
    "communication.reduce": "ReduceOp",
    "communication": "stream",
    "fleet.base.topology": "ParallelMode",
    "fleet.layers.mpu.mp_layers": "split",
    "flex_checkpoint.dcp.load_state_dict": "load_merged_state_dict load_state_dict",
    "flex_checkpoint.dcp.save_state_dict": "save_state_dict",
    "flex_checkpoint.dcp.sharded_weight": "ShardedStateDict ShardedWeight build_sharded_state_dict shard_weight",
    "out_of_scope": """
        CountFilterEntry InMemoryDataset ProbabilityEntry QueueDataset ShowClickEntry gloo_barrier
        gloo_init_parallel_env gloo_release
    """,
    "parallel": "DataParallel ParallelEnv get_rank get_world_size in_auto_parallel_align_mode init_parallel_env",
    "spawning": "spawn",
}
__all__ = sorted(name for home, names in _HOMES.items() for name in names.split() if home != "out_of_scope")
__getattr__ = lazy_attributes(__name__, {f"{__name__}.{home}": names for home, names in _HOMES.items()})
