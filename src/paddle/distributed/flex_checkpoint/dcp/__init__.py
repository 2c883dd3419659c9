"""The pieces of a checkpoint, and their files."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__)
