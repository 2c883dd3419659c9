"""The layout of a hybrid job."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__)
