"""Tools to test an op of your own in every mode. docs/testing.md is the guide."""

from paddle.testing.checks import MODES, assert_close, check_gradients, check_output, run

__all__ = ["MODES", "assert_close", "check_gradients", "check_output", "run"]
