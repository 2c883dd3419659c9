"""Public datasets of text and tables. Each item is a tuple of arrays. No archive is unpacked."""

from __future__ import annotations

import gzip
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from paddle.base.arguments import one_of
from paddle.dataset import imdb, uci_housing
from paddle.dataset.common import given_or_fetched
from paddle.framework import get_default_dtype
from paddle.io import Dataset
from yuloh.core.errors import ArgumentError

_DATASETS, _MODELS = "https://dataset.bj.bcebos.com", "http://paddlemodels.bj.bcebos.com"
_MARKS = ["<s>", "<e>", "<unk>"]


class _Rows(Dataset[Any]):
    data: list[Any]
    data_file: Any

    def _choose(self, mode: str, *modes: str) -> None:
        self.mode = one_of(type(self).__name__, "mode", mode.lower(), modes)

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(np.array(field) for field in self.data[idx])

    def __len__(self) -> int:
        return len(self.data)


def _member(path: Any, ending: str) -> bytes:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(ending) and (file := archive.extractfile(member)):
                return file.read()
    raise ValueError(f"{path} holds no {ending}")


def _numbered(words: Iterable[Any]) -> dict[Any, int]:
    return {word: number for number, word in enumerate(words)}


class UCIHousing(_Rows):
    """Boston house prices (Harrison and Rubinfeld, 1978): 13 scaled features, and a price."""

    def __init__(self, data_file: Any = None, mode: str = "train", download: bool = True) -> None:
        self._choose(mode, "train", "test")
        self.data_file = given_or_fetched(data_file, download, uci_housing.URL, "uci_housing", uci_housing.MD5)
        rows = uci_housing._split(self.mode == "test", self.data_file)()
        self.data = [[field.astype(get_default_dtype()) for field in row] for row in rows]


class Imdb(_Rows):
    """Film reviews (Maas et al., 2011) as ids from `word_idx`, with 0 for a good review and 1 for a bad one."""

    def __init__(self, data_file: Any = None, mode: str = "train", cutoff: int = 150, download: bool = True) -> None:
        self._choose(mode, "train", "test")
        self.data_file = given_or_fetched(data_file, download, imdb.URL, "imdb", imdb.MD5)
        self.word_idx = imdb.word_dict(cutoff, self.data_file)
        self.data = [(words, [label]) for words, label in imdb._split(self.mode, self.word_idx, self.data_file)()]
        self.docs, self.labels = [row[0] for row in self.data], [row[1][0] for row in self.data]


class Imikolov(_Rows):
    """Mikolov's Penn Treebank: runs of `window_size` words, or with "SEQ" sentences and their shifts."""

    def __init__(
        self,
        data_file: Any = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        self._choose(mode, "train", "test")
        self.data_type = one_of("Imikolov", "data_type", data_type.upper(), ["NGRAM", "SEQ"])
        if self.data_type == "NGRAM" and window_size < 0:
            raise ArgumentError("Imikolov: NGRAM needs a window_size")
        url = f"{_DATASETS}/imikolov%2Fsimple-examples.tgz"
        self.data_file = given_or_fetched(data_file, download, url, "imikolov", "30177ea32e27c525793142b6bf2c8e2d")
        self.window_size = window_size
        counts = Counter(word for part in ("train", "valid") for words in self._sentences(part) for word in words)
        common = [word for word in counts if counts[word] > min_word_freq]
        common.sort(key=lambda word: (-counts[word], word.encode() if isinstance(word, str) else word))
        self.word_idx = _numbered([*common, "<unk>"])
        self.data = self._encoded(self.mode, self.word_idx)

    def _sentences(self, part: str) -> list[list[Any]]:
        lines = _member(self.data_file, f"data/ptb.{part}.txt").splitlines()
        return [["<s>", *line.split(), "<e>"] for line in lines]

    def _encoded(self, part: str, ids: dict[Any, int]) -> list[Any]:
        rows = [[ids.get(word, ids["<unk>"]) for word in words] for words in self._sentences(part)]
        size = self.window_size
        if self.data_type == "NGRAM":
            return [row[end - size : end] for row in rows for end in range(size, len(row) + 1)]
        return [(row[:-1], row[1:]) for row in rows if size <= 0 or len(row) - 1 <= size]


class Movielens(_Rows):
    """MovieLens 1M (Harper and Konstan, 2015): user, sex, age, job, film, genres, title, and a rating from -3 to 5."""

    _AGES = ["1", "18", "25", "35", "45", "50", "56"]

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        self._choose(mode, "train", "test")
        url = f"{_DATASETS}/movielens%2Fml-1m.zip"
        self.data_file = given_or_fetched(data_file, download, url, "sentiment", "c4d9eecfca2ab87c1945afe126590906")
        with zipfile.ZipFile(self.data_file) as archive:
            movies, users, ratings = (
                [line.decode("latin-1").split("::") for line in archive.read(f"ml-1m/{name}.dat").splitlines()]
                for name in ("movies", "users", "ratings")
            )
        self._movies, self._users = movies, users
        titles = {key: re.sub(r"\(\d+\)$", "", title).lower().split() for key, title, _ in movies}
        self.movie_title_dict = _numbered(sorted({word for words in titles.values() for word in words}))
        self.categories_dict = _numbered(sorted({genre for *_, genres in movies for genre in genres.split("|")}))
        films = {
            key: (
                [int(key)],
                [*map(self.categories_dict.get, genres.split("|"))],
                [*map(self.movie_title_dict.get, titles[key])],
            )
            for key, _, genres in movies
        }
        people = {
            key: ([int(key)], [int(sex != "M")], [self._AGES.index(age)], [int(job)]) for key, sex, age, job, _ in users
        }
        held_out = np.random.RandomState(rand_seed).random_sample(len(ratings)) < test_ratio
        self.data = [
            (*people[user], *films[film], [float(stars) * 2 - 5])
            for (user, film, stars, _), is_test in zip(ratings, held_out)
            if is_test == (self.mode == "test")
        ]


class _Translations(_Rows):
    """Source ids between marks, target ids after a start mark, and target ids before an end mark."""

    def _pairs(self, ending: str) -> list[list[list[str]]]:
        rows = (line.decode().strip().split("\t") for line in _member(self.data_file, ending).splitlines())
        return [[side.split() for side in row] for row in rows if len(row) == 2]

    def _encode(self, pairs: Iterable[Sequence[list[str]]], source: Sequence[str], target: Sequence[str]) -> None:
        self.src_dict, self.trg_dict = _numbered(source), _numbered(target)
        self.data = []
        for pair in pairs:
            asked, answer = (
                [ids.get(word, 2) for word in ("<s>", *words, "<e>")]
                for ids, words in zip((self.src_dict, self.trg_dict), pair)
            )
            self.data.append((asked, answer[:-1], answer[1:]))


def _maybe_reversed(ids: dict[Any, int], reverse: bool) -> dict[Any, Any]:
    return {number: word for word, number in ids.items()} if reverse else ids


class WMT14(_Translations):
    """A part of WMT 2014, French to English, over the `dict_size` commonest words."""

    def __init__(self, data_file: Any = None, mode: str = "train", dict_size: int = -1, download: bool = True) -> None:
        self._choose(mode, "train", "test", "gen")
        if dict_size <= 0:
            raise ArgumentError("WMT14: dict_size must be positive")
        url = f"{_MODELS}/wmt/wmt14.tgz"
        self.data_file = given_or_fetched(data_file, download, url, "wmt14", "0791583d57d5beb693b9414c5b36798c")
        source, target = (
            [line.decode().strip() for line in _member(self.data_file, name).splitlines()[:dict_size]]
            for name in ("src.dict", "trg.dict")
        )
        pairs = self._pairs(f"{self.mode}/{self.mode}")
        self._encode([pair for pair in pairs if len(pair[0]) <= 78 and len(pair[1]) <= 80], source, target)

    def get_dict(self, reverse: bool = False) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Each language's ids by word, or with `reverse` its words by id."""
        return _maybe_reversed(self.src_dict, reverse), _maybe_reversed(self.trg_dict, reverse)


class WMT16(_Translations):
    """Multi30K (Elliott et al., 2016): captions in English and German, from `lang` to the other."""

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        self._choose(mode, "train", "test", "val")
        self.lang = one_of("WMT16", "lang", lang, ["en", "de"])
        if min(src_dict_size, trg_dict_size) <= 0:
            raise ArgumentError("WMT16: src_dict_size and trg_dict_size must be positive")
        url = f"{_MODELS}/wmt/wmt16.tar.gz"
        self.data_file = given_or_fetched(data_file, download, url, "wmt16", "0c38be43600334966403524a40dcd81e")
        order = 1 if lang == "en" else -1
        source, target = (
            [*_MARKS, *[word for word, _ in Counter(word for words in side for word in words).most_common()]][:size]
            for side, size in zip(list(zip(*self._pairs("wmt16/train")))[::order], (src_dict_size, trg_dict_size))
        )
        self._encode([pair[::order] for pair in self._pairs(f"wmt16/{self.mode}")], source, target)

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """The ids of that language by word, or with `reverse` its words by id."""
        return _maybe_reversed(self.src_dict if lang == self.lang else self.trg_dict, reverse)


def _bio_tags(brackets: Iterable[str]) -> Iterator[str]:
    """B-, I- and O tags, from a column such as `(A0*`, `*`, `*)`."""
    role = None
    for mark in brackets:
        opened = re.match(r"\((.+)\*", mark)
        role = opened[1] if opened else role
        yield "O" if role is None else f"{'B' if opened else 'I'}-{role}"
        role = None if mark.endswith(")") else role


class Conll05st(_Rows):
    """The test set of CoNLL 2005 (Carreras and Màrquez), one item for each predicate of a sentence.

    Its fields are the words, the five around the predicate, the predicate, a mark on those five, and the roles.
    """

    def __init__(
        self,
        data_file: Any = None,
        word_dict_file: Any = None,
        verb_dict_file: Any = None,
        target_dict_file: Any = None,
        emb_file: Any = None,
        download: bool = True,
    ) -> None:
        def path(given: Any, name: str, md5sum: str) -> Any:
            return given_or_fetched(given, download, f"{_MODELS}/conll05st{name}", "conll05st", md5sum)

        def lines(*source: Any) -> list[str]:
            with open(path(*source), encoding="utf-8") as file:
                return [line.strip() for line in file]

        self.data_file = path(data_file, "/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc")
        self.word_dict = _numbered(lines(word_dict_file, "%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"))
        self.predicate_dict = _numbered(lines(verb_dict_file, "%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"))
        tags = lines(target_dict_file, "%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751")
        roles = sorted({tag[2:] for tag in tags if tag.startswith(("B-", "I-"))})
        self.label_dict = _numbered([*[f"{kind}-{role}" for role in roles for kind in "BI"], "O"])
        self.emb_file = path(emb_file, "%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7")
        sentences, tables = (
            re.split(r"\n\s*\n", gzip.decompress(_member(self.data_file, f"test.wsj.{kind}.gz")).decode().strip())
            for kind in ("words", "props")
        )
        self.data = []
        for sentence, table in zip(sentences, tables, strict=True):
            verbs, *columns = zip(*map(str.split, table.splitlines()))
            for verb, column in zip([verb for verb in verbs if verb != "-"], columns):
                self.data.append(self._item(sentence.split(), verb, list(_bio_tags(column))))

    def _item(self, words: list[str], verb: str, tags: list[str]) -> list[list[Any]]:
        at, count = tags.index("B-V"), len(words)
        around = ["bos", "bos", *words, "eos", "eos"][at : at + 5]
        return [
            [self.word_dict.get(word, 0) for word in words],
            *[[self.word_dict.get(word, 0)] * count for word in around],
            [self.predicate_dict.get(verb)] * count,
            [int(abs(place - at) <= 2) for place in range(count)],
            [self.label_dict.get(tag) for tag in tags],
        ]

    def get_dict(self) -> tuple[dict[str, int], ...]:
        """The ids of words, of predicates and of roles."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> Any:
        """The path of the trained word vectors."""
        return self.emb_file
