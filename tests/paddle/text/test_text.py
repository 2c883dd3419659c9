import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from op_cases import normal

import paddle
from paddle import testing


def test_the_datasets_give_what_paddles_do(tmp_path):
    corpora = runpy.run_path(str(Path(__file__).with_name("small_corpora.py")))
    assert corpora["observe"](tmp_path) == json.loads(corpora["RECORD"].read_text())
    pairs = paddle.text.WMT16(tmp_path / "all.tgz", "train", 5, 6, "de")
    assert [pairs.get_dict("en", True)[number] for number in pairs[0][2]] == ["a", "cat", "<e>"]


@pytest.mark.parametrize("marked", [False, True])
def test_viterbi_finds_the_best_of_all_paths(marked):
    x, moves, lengths = normal(3, 5, 3), normal(3, 3), np.array([4, 1, 2])
    best = [
        max(
            (
                x[i, range(length), tags].sum()
                + moves[tags[:-1], tags[1:]].sum()
                + marked * (moves[-1, tags[0]] + moves[-2, tags[-1]]),
                tags,
            )
            for tags in itertools.product(range(3), repeat=length)
        )
        for i, length in enumerate(lengths)
    ]
    wanted = [np.array([score for score, _ in best]), np.array([[*tags, 0, 0, 0][:4] for _, tags in best])]
    testing.check_output(lambda *inputs: paddle.text.viterbi_decode(*inputs, marked), [x, moves, lengths], wanted)


def test_the_older_readers(tmp_path, monkeypatch):
    runpy.run_path(str(Path(__file__).with_name("small_corpora.py")))["observe"](tmp_path)
    monkeypatch.setattr(
        paddle.dataset.common, "download", lambda url, *_: tmp_path / ("films.zip" if "ml-1m" in url else "all.tgz")
    )
    words = paddle.dataset.imikolov.build_dict(2)
    runs = paddle.text.Imikolov(tmp_path / "all.tgz", "NGRAM", 3, "train", 2)
    assert list(paddle.dataset.imikolov.train(words, 3)()) == list(map(tuple, runs.data))

    films = paddle.dataset.movielens
    for row in films.train()():
        assert row[:-1] == films.user_info()[row[0]].value() + films.movie_info()[row[4]].value()
    assert films.max_user_id() >= row[0]

    english = paddle.dataset.wmt16.get_dict("en", 6, True)
    assert [english[number] for number in next(paddle.dataset.wmt16.train(5, 6, "de")())[2]] == ["a", "cat", "<e>"]
