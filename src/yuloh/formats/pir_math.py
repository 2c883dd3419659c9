"""Rules for the numerical ops that Paddle's `pd_op` dialect spells otherwise, or takes in a narrower form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from yuloh.core import dtypes
from yuloh.core.sizes import Dim
from yuloh.core.spec import Spec
from yuloh.formats.export import Ref, Results, Rules
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.creation import full

if TYPE_CHECKING:
    from yuloh.formats.pir_writer import PirWriter

RULES = Rules()
_LARGEST_EPSILON = 1e-3  # of Paddle's `layer_norm`


@RULES.on("left_shift", "right_shift")
def _shift(w: PirWriter, name: str, results: Results, x: Ref, y: Ref) -> Any:
    return w.op(f"bitwise_{name}", results, x=x, y=y)


@RULES.on("logit")
def _logit(w: PirWriter, name: str, results: Results, x: Ref, *, eps: float | None) -> Any:
    return w.same(name, results, x, eps=eps) if eps else None


@RULES.on("relu")
def _relu(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    return w.same(name, results, x) if x.spec.dtype.is_inexact else None


@RULES.on("real", "imag")
def _part(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    if x.spec.dtype.is_complex:
        return w.same(name, results, x)
    return x if name == "real" else w.apply(full, shape=x.spec.shape, value=0, dtype=x.spec.dtype)


@RULES.on("view_dtype")
def _view_dtype(w: PirWriter, name: str, results: Results, x: Ref, *, dtype: dtypes.DType) -> Any:
    """Paddle runs its op of this name only eagerly."""
    if x.spec.dtype.is_complex and dtype is dtypes.real_dtype(x.spec.dtype):
        (pairs,) = w.op("as_real", [Spec((*x.spec.shape, 2), dtype)], x=x)
        return w.apply(mv.reshape, pairs, shape=results[0].shape)
    if dtype.is_complex and x.spec.dtype is dtypes.real_dtype(dtype):
        return w.op("as_complex", results, x=w.apply(mv.reshape, x, shape=(*results[0].shape, 2)))
    return w.same(name, results, x, dtype=dtype)


@RULES.on("running_extreme")
def _running_extreme(w: PirWriter, name: str, results: Results, x: Ref, *, axis: int, largest: bool) -> Any:
    if x.spec.dtype.itemsize < 4:
        x = w.cast(x, dtypes.float32)
    return w.op("cummax" if largest else "cummin", [x.spec, *results], x=x, axis=axis)[1]


@RULES.on("layer_norm")
def _layer_norm(w: PirWriter, name: str, results: Results, *inputs: Any, **attrs: Any) -> Any:
    fits = attrs["begin_norm_axis"] > 0 and attrs["epsilon"] <= _LARGEST_EPSILON
    return w.same(name, results, *inputs, **attrs) if fits else None


@RULES.on("lrn")
def _lrn(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    return w.same(name, results, x, **attrs) if x.ndim == 4 and attrs["n"] % 2 else None


@RULES.on("randint")
def _randint(w: PirWriter, name: str, results: Results, key: Ref, *, dtype: dtypes.DType, **attrs: Any) -> Any:
    drawn = dtype if dtype is dtypes.int32 else dtypes.int64
    return w.cast(w.op(name, [Spec(results[0].shape, drawn)], dtype=drawn, **attrs)[0], dtype)


@RULES.on("binomial")
def _binomial(w: PirWriter, name: str, results: Results, key: Ref, count: Ref, prob: Ref) -> Any:
    return w.op(name, results, count=w.cast(count, dtypes.float64), prob=w.cast(prob, dtypes.float64))


@RULES.on("sign_and_logdet")
def _sign_and_logdet(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    (both,) = w.op("slogdet", [Spec((2, *results[0].shape), x.spec.dtype)], x=x)
    return w.inline(lambda both: (both[0], ew.to(both[1], results[1].dtype)), both)


@RULES.on("solve_triangle")
def _solve_triangle(w: PirWriter, name: str, results: Results, x: Ref, y: Ref, **attrs: bool) -> Any:
    return w.op("triangular_solve", results, x=x, y=y, **attrs)


@RULES.on("lu")
def _lu(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    return w.op(name, results, x=x)


@RULES.on("permutation_matrix")
def _permutation_matrix(w: PirWriter, name: str, results: Results, pivots: Ref, *, size: Dim, dtype: Any) -> Any:
    """Paddle's op also unpacks the factors, so it is given zeros for those."""
    *batch, count = pivots.spec.shape
    factors = w.apply(full, shape=(*batch, size, count), value=0, dtype=dtype)
    specs = [*results, factors.spec, Spec((*batch, count, count), dtype)]
    return w.op("lu_unpack", specs, x=factors, y=w.cast(pivots, dtypes.int32))[0]
