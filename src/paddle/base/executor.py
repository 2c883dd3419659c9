"""The older home of names in `paddle.static`."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {"paddle.static": "Executor global_scope scope_guard"})
