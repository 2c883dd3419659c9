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
