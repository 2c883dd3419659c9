"""Names that do not repeat, for parameters and variables."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["generate", "guard", "switch"]


class UniqueNameGenerator:
    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self.ids: dict[str, int] = collections.defaultdict(int)

    def __call__(self, key: str) -> str:
        self.ids[key] += 1
        return f"{self.prefix}{key}_{self.ids[key] - 1}"

    generate = __call__


generator = UniqueNameGenerator()
_name_checker: Any = None  # Paddle's switch exchanges one, so callers hand it back


def generate(key: str) -> str:
    """`key` and the number of times that it was asked for before.

    >>> with paddle.utils.unique_name.guard():
    ...     paddle.utils.unique_name.generate("fc"), paddle.utils.unique_name.generate("fc")
    ('fc_0', 'fc_1')
    """
    return generator(key)


generate_with_ignorable_key = generate


def switch(new_generator: UniqueNameGenerator | None = None, new_para_name_checker: Any = None) -> tuple[Any, Any]:
    """Start a new series of names, or return to an old one. Returns the arguments that undo this."""
    global generator, _name_checker
    before = generator, _name_checker
    generator, _name_checker = new_generator or UniqueNameGenerator(), new_para_name_checker
    return before


@contextmanager
def guard(new_generator: UniqueNameGenerator | str | bytes | None = None) -> Iterator[None]:
    """A new series of names for a block. A string is its prefix."""
    if isinstance(new_generator, (str, bytes)):
        new_generator = UniqueNameGenerator(new_generator if isinstance(new_generator, str) else new_generator.decode())
    before = switch(new_generator)
    try:
        yield
    finally:
        switch(*before)
