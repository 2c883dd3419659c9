"""Experimental tensor functions."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {"paddle.geometric": "segment_max segment_mean segment_min segment_sum"})
