"""Every op by name. The layers below `yuloh.ops` reach the few that they need through it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yuloh.core.op import Op

OPS: dict[str, Op] = {}
