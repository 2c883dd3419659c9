"""`paddle.text.Movielens` as readers, with what is known of each film and user."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from paddle.reader import Reader
from paddle.text import Movielens

age_table = list(map(int, Movielens._AGES))
_corpus = functools.cache(functools.partial(Movielens, mode="test"))


class MovieInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    categories: list[str]
    title: str

    def value(self) -> list[Any]:
        words = self.title.lower().split()
        return [self.index, [*map(movie_categories().get, self.categories)], [*map(get_movie_title_dict().get, words)]]


class UserInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    is_male: bool
    age: int  # its place in `age_table`
    job_id: int

    def value(self) -> list[int]:
        return [self.index, int(not self.is_male), self.age, self.job_id]


def _split(mode: str, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    rows = Movielens(None, mode, test_ratio, rand_seed).data
    return lambda: ([*[field[0] for field in row[:5]], *row[5:]] for row in rows)


train, test = functools.partial(_split, "train"), functools.partial(_split, "test")


def movie_info() -> dict[int, MovieInfo]:
    return {
        int(key): MovieInfo(int(key), genres.split("|"), re.sub(r"\(\d+\)$", "", title))
        for key, title, genres in _corpus()._movies
    }


def user_info() -> dict[int, UserInfo]:
    return {
        int(key): UserInfo(int(key), sex == "M", age_table.index(int(age)), int(job))
        for key, sex, age, job, _ in _corpus()._users
    }


def get_movie_title_dict() -> dict[str, int]:
    return _corpus().movie_title_dict


def movie_categories() -> dict[str, int]:
    return _corpus().categories_dict


def max_movie_id() -> int:
    return max(movie_info())


def max_user_id() -> int:
    return max(user_info())


def max_job_id() -> int:
    return max(user.job_id for user in user_info().values())
