"""Film reviews (Maas et al., 2011) as word ids, with 0 for a good review and 1 for a bad one."""

from __future__ import annotations

import re
import string
import tarfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from paddle.dataset.common import download
from paddle.reader import Reader

URL = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz"
MD5 = "7c2ac02c03563afcf9b574c7e56c153a"


def tokenize(pattern: Any, data_file: Any = None) -> Iterator[list[bytes]]:
    """The lower-case words of each review whose path matches."""
    with tarfile.open(data_file or download(URL, "imdb", MD5)) as archive:
        for member in archive:
            if re.match(pattern, member.name) and (file := archive.extractfile(member)):
                yield file.read().translate(None, string.punctuation.encode()).lower().split()


def build_dict(pattern: Any, cutoff: int, data_file: Any = None) -> dict[Any, int]:
    """Ids for the words seen more than `cutoff` times, commonest first, and a last one for "<unk>"."""
    counts = Counter(word for review in tokenize(pattern, data_file) for word in review)
    words = sorted((word for word in counts if counts[word] > cutoff), key=lambda word: (-counts[word], word))
    return {word: number for number, word in enumerate([*words, "<unk>"])}


def word_dict(cutoff: int = 150, data_file: Any = None) -> dict[Any, int]:
    return build_dict(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$", cutoff, data_file)


def _split(mode: str, ids: dict[Any, int], data_file: Any = None) -> Reader:
    reviews = (
        (words, label)
        for label, kind in enumerate(("pos", "neg"))
        for words in tokenize(rf"aclImdb/{mode}/{kind}/.*\.txt$", data_file)
    )
    return [([ids.get(word, ids["<unk>"]) for word in words], label) for words, label in reviews].__iter__


def train(word_idx: dict[Any, int]) -> Reader:
    return _split("train", word_idx)


def test(word_idx: dict[Any, int]) -> Reader:
    return _split("test", word_idx)
