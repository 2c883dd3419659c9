"""Boston house prices (Harrison and Rubinfeld, 1978): 13 centred and scaled features, and a price."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.dataset.common import download
from paddle.reader import Reader

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()


def _split(part: int, data_file: Any = None) -> Reader:
    table = np.fromfile(data_file or download(URL, "uci_housing", MD5), sep=" ").reshape(-1, 14)
    table[:, :-1] = (table[:, :-1] - table[:, :-1].mean(0)) / np.ptp(table[:, :-1], 0)
    rows = np.split(table, [int(len(table) * 0.8)])[part]
    return lambda: ((row[:-1], row[-1:]) for row in rows)


def train() -> Reader:
    """The first four fifths."""
    return _split(0)


def test() -> Reader:
    """The last fifth."""
    return _split(1)
