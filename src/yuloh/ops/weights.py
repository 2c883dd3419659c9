"""Draws that only initial weights need."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from yuloh.core import variates
from yuloh.core.dtypes import DType
from yuloh.core.op import primitive
from yuloh.core.sizes import Shape, numel
from yuloh.core.spec import Spec
from yuloh.ops.random import USES


@primitive()
def truncated_gaussian_random(
    key: Spec, *, shape: Shape, dtype: DType, mean: float, std: float, a: float, b: float
) -> Spec:
    if a > b:
        raise ValueError(f"truncated normal: the lower bound {a} must not exceed the upper bound {b}")
    return Spec(shape, dtype)


@truncated_gaussian_random.kernel
def _truncated_numpy(
    key: np.ndarray, *, shape: Shape, dtype: DType, mean: float, std: float, a: float, b: float
) -> Any:
    special = importlib.import_module("scipy.special")
    fractions = variates.fractions(key, numel(shape), np.float64).reshape(shape)
    bounds = (np.array([a, b]) - mean) / std
    if a <= mean <= b:
        low, high = special.ndtr(bounds)
        draws = special.ndtri(low + (high - low) * fractions)
    else:  # in logarithms and on the left, where the probabilities of a far tail do not round to 0 or 1
        near, far = np.sort(special.log_ndtr(-np.abs(bounds)))[::-1]
        logs = near + np.log1p(fractions * np.expm1(far - near))
        draws = np.nan_to_num(special.ndtri_exp(logs)) * np.sign(mean - a)
    return np.clip(draws * std + mean, a, b)


USES[truncated_gaussian_random] = lambda shape, **others: ("words", numel(shape))


@primitive(widen=True)
def orthonormalized(x: Spec) -> Spec:
    """The Q of a matrix that is not wide, signed so that normal draws give a uniform one."""
    return x


@orthonormalized.kernel
def _orthonormalized_numpy(x: np.ndarray) -> np.ndarray:
    q, r = np.linalg.qr(x)
    return q * np.sign(np.diag(r))  # type: ignore[no-any-return]
