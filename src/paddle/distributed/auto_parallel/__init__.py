"""Tensors laid out on a mesh of ranks, which ops treat as whole tensors."""

from paddle._lazy import lazy_attributes
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, create_mesh, get_mesh, set_mesh

__all__ = ["ProcessMesh", "create_mesh", "get_mesh", "set_mesh"]
__getattr__ = lazy_attributes(__name__)
