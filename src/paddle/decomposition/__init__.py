"""Replacing a Program's composite operations by their parts."""

from paddle.decomposition.decomp import decompose

__all__ = ["decompose"]
