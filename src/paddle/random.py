"""The seed in use."""

from paddle.framework.random import Generator

__all__ = ["initial_seed"]


def initial_seed() -> int:
    """The seed from which the generator started.

    >>> _ = paddle.seed(7)
    >>> paddle.random.initial_seed()
    7
    """
    return Generator().initial_seed()
