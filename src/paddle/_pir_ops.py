"""Another name of `paddle._C_ops`, whose functions serve every mode."""

from typing import Any

from paddle import _C_ops


def __getattr__(name: str) -> Any:
    return getattr(_C_ops, name)
