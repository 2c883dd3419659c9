"""The earlier name of `flex_checkpoint.dcp`."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__)
