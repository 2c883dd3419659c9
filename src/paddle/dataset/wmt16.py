"""`paddle.text.WMT16` as readers."""

from __future__ import annotations

import functools
from typing import Any

from paddle.reader import Reader
from paddle.text import WMT16


def _split(mode: str, src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader:
    return WMT16(None, mode, src_dict_size, trg_dict_size, src_lang).data.__iter__


train, test, validation = (functools.partial(_split, mode) for mode in ("train", "test", "val"))


def get_dict(lang: str, dict_size: int, reverse: bool = False) -> dict[Any, Any]:
    """The ids of that language by word, or with `reverse` its words by id."""
    return WMT16(None, "train", dict_size, dict_size, lang).get_dict(lang, reverse)
