"""`paddle.text.WMT14` as readers."""

from __future__ import annotations

import functools
from typing import Any

from paddle.reader import Reader
from paddle.text import WMT14


def _split(mode: str, dict_size: int) -> Reader:
    return WMT14(None, mode, dict_size).data.__iter__


train, test, gen = (functools.partial(_split, mode) for mode in ("train", "test", "gen"))


def get_dict(dict_size: int, reverse: bool = True) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Each language's words by id, or without `reverse` its ids by word."""
    return WMT14(None, "train", dict_size).get_dict(reverse)
