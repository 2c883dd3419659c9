"""Eager mode, under its older name."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {"paddle.base.dygraph.base": "enabled grad guard no_grad to_variable"})
