"""Finding out, without computing, whether results depend on the values of an operand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core.shapes_only import ShapesOnly, SymbolicStorage, placeholder
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Op


class _Dependent(SymbolicStorage):
    """Stands for data that the operand has had a part in."""


class _Follower(ShapesOnly):
    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        reached = any(x is not None and isinstance(x._storage, _Dependent) for x in operands)
        return [_Dependent() if reached else SymbolicStorage() for _ in results]


def depends_on(function: Callable[..., Sequence[Tensor | None]], specs: Sequence[Any], position: int) -> bool:
    """Whether what `function` makes of a list of tensors, of these specs or None, depends on the one at `position`."""
    tensors = [spec and placeholder(spec) for spec in specs]
    tensors[position] = wrap(_Dependent(), specs[position])
    with using(recorder=_Follower(), grad_enabled=False, autocast=None):
        return any(x is not None and isinstance(x._storage, _Dependent) for x in function(tensors))
