"""The mesh and the strategy, as `fleet` names them."""

from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, create_mesh, get_mesh, set_mesh
from paddle.distributed.auto_parallel.strategy import Strategy

__all__ = ["ProcessMesh", "Strategy", "create_mesh", "get_mesh", "set_mesh"]
