"""`paddle.text.Conll05st` as a reader."""

from __future__ import annotations

import functools
from typing import Any

from paddle.reader import Reader
from paddle.text import Conll05st

_corpus = functools.cache(Conll05st)


def get_dict() -> tuple[dict[str, int], ...]:
    """The ids of words, of predicates and of roles."""
    return _corpus().get_dict()


def get_embedding() -> Any:
    """The path of the trained word vectors."""
    return _corpus().get_embedding()


def test() -> Reader:
    return _corpus().data.__iter__
