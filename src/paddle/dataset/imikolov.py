"""`paddle.text.Imikolov` as readers."""

from __future__ import annotations

from typing import Any

from paddle.reader import Reader
from paddle.text import Imikolov


class DataType:
    NGRAM = 1
    SEQ = 2


def build_dict(min_word_freq: int = 50) -> dict[Any, int]:
    """Ids for the words seen more than `min_word_freq` times, commonest first, and a last one for "<unk>"."""
    return Imikolov(data_type="SEQ", mode="test", min_word_freq=min_word_freq).word_idx


def _split(mode: str, word_idx: dict[Any, int], n: int, data_type: int) -> Reader:
    corpus = Imikolov(None, {DataType.NGRAM: "NGRAM", DataType.SEQ: "SEQ"}[data_type], n, "train")
    return list(map(tuple, corpus._encoded(mode, word_idx))).__iter__


def train(word_idx: dict[Any, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    """Runs of `n` words; or sentences of at most `n` words, each with its shift."""
    return _split("train", word_idx, n, data_type)


def test(word_idx: dict[Any, int], n: int, data_type: int = DataType.NGRAM) -> Reader:
    return _split("valid", word_idx, n, data_type)
