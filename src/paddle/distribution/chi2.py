"""The chi-squared distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution.gamma import Gamma


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal variables.

    >>> paddle.distribution.Chi2(3.0).variance.item()
    6.0
    """

    def __init__(self, df: Any) -> None:
        (self.df,) = self._parameters(df=df)
        self._require_positive(df=df)
        super().__init__(self.df / 2, 0.5)
