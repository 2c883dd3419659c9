"""Hybrid parallelism in collective mode: data, tensor, pipeline and sharding, in any mix."""

from paddle._lazy import lazy_attributes
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.role_maker import PaddleCloudRoleMaker, Role, UserDefinedRoleMaker
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from paddle.distributed.fleet.base.util_factory import UtilBase
from paddle.distributed.fleet.fleet import Fleet

__all__ = [
    "CommunicateTopology",
    "DistributedStrategy",
    "Fleet",
    "HybridCommunicateGroup",
    "PaddleCloudRoleMaker",
    "Role",
    "UserDefinedRoleMaker",
    "UtilBase",
]

fleet = Fleet()  # type: ignore[assignment]  # as in Paddle, the object hides the module
globals().update({name: getattr(fleet, name) for name in vars(Fleet) if not name.startswith("_")})
__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.distributed.out_of_scope": """
            MultiSlotDataGenerator MultiSlotStringDataGenerator init_server init_worker run_server stop_worker
        """
    },
)
