"""The exchanges of a mixture of experts."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {f"{__name__}.moe_utils": "global_gather global_scatter"})
