"""Static graphs."""

from paddle.static.input_spec import InputSpec

__all__ = ["InputSpec"]
