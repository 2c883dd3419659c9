"""What an op is, as far as a pass over a graph needs to know. An op declares it with `kind=`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """An op that passes treat as opaque. Its subclasses say more."""


@dataclass(frozen=True)
class Elementwise(Kind):
    """Each element of the result depends on the same element of each operand, after broadcasting."""


OPAQUE = Kind()
