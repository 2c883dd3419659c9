"""Rules for the CPU: the primitives that have kernels of their own there, and scatters, which go in order."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from yuloh.compiler import convolution, loops, recurrence, terms
from yuloh.compiler.convolution import Geometry
from yuloh.compiler.kernels import gemm, mend, product, scan, thin, untake
from yuloh.compiler.kernels.epilogue import Epilogue
from yuloh.compiler.kernels.factors import RAISED
from yuloh.compiler.kernels.levels import Levels
from yuloh.compiler.kernels.packing import Matrix
from yuloh.compiler.layout import View, Walk, channels_last
from yuloh.compiler.loop_ir import BF16, U8
from yuloh.compiler.lowering import Rules
from yuloh.compiler.narrowing import NARROW, is_roundable
from yuloh.compiler.rules import basics, indexing
from yuloh.compiler.rules.indexing import COMBINES, Selection
from yuloh.compiler.schedule import Schedule
from yuloh.compiler.terms import TRUE, Call, Term, load
from yuloh.compiler.vector_lowering import VectorLowering
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.variates import LARGEST_MASK
from yuloh.graph.ir import Node, Var
from yuloh.ops import lookup, reduce, rnn
from yuloh.ops import scan as scans
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.creation import full
from yuloh.ops.dropout import keep_mask
from yuloh.ops.indexing import put_at, take_at
from yuloh.ops.matmul import gemm as matrix_product
from yuloh.ops.movement import Pads, pad
from yuloh.ops.quantize import quantized_gemm
from yuloh.ops.weighting import mended

RULES = Rules()
_ALL = slice(None)
_CROWD = 128  # terms in one place, beyond which a chain of float32 additions would drift
_LEAST_SUMMED = 32  # terms, below which adding up a vector's lanes takes most of the time
_CONVERTED = {BF16: dtypes.bfloat16, U8: dtypes.uint8}  # the elements to which a product's left operand is converted
_FEW_COLUMNS = 64  # up to which a product converts its left operand only once
_LEAST_TAKEN = 1 << 14  # elements, below which NumPy is done before a kernel's indices are checked


@RULES.on(full)
def _full(low: VectorLowering, node: Node, *, shape: Ints, value: Any, dtype: DType) -> View:
    """Even a kernel of its own reads one number over and over."""
    return low.schedule.number(value, dtype).broadcast(shape)


# A small mask is drawn in order, from the words of Paddle's generator.
RULES[keep_mask] = basics.RULES[keep_mask]._replace(when=lambda node: node.specs[0].size > LARGEST_MASK)


@RULES.on(pad)
def _pad(low: VectorLowering, node: Node, *, paddings: Pads, pad_value: float) -> View:
    term, shape = low.term(node.inputs[0]), node.inputs[0].spec.shape
    return _bordered(low, term, shape, paddings, pad_value, terms.preferred_order(shape, [term]))


def _bordered(low: VectorLowering, term: Term, shape: Ints, pads: Pads, value: float, order: Ints) -> View:
    """Whatever computes the term writes it inside the border."""
    sizes = tuple([before + size + after for size, (before, after) in zip(shape, pads)])
    out = low.temporary(sizes, term.dtype, order)
    pieces, inside = loops.border(out, pads)
    low.put(inside, term, is_piece=True)
    for piece in pieces:
        low.put(piece, low.number(value, term.dtype, piece.shape), is_piece=True)
    return out


# Products


def _multiply(schedule: Schedule, out: View, epilogue: Epilogue, x: View, right: Matrix | Levels, batch: Ints) -> None:
    """The axes that are not in `batch` share one right operand, so they are only more rows."""
    last = len(out.shape) - 1
    rows = [axis for axis in range(last) if axis not in batch]

    def matrix(view: View) -> Matrix:
        spread = view.broadcast((*out.shape[:-1], view.shape[-1]))
        return Matrix(spread, Walk.over(spread, *rows), Walk.over(spread, last), Walk.over(spread, *batch))

    left, result = matrix(x), matrix(out)
    if not thin.suits(right, left.rows.size):
        schedule.steps.append(gemm.product(schedule, left, right, result, epilogue, may_round=True))
        return
    if x.dtype is not out.dtype or left.columns.stride != 1 or left.rows.stride is None:
        left = matrix(loops.arranged(schedule, left.view, None, out.dtype))
    thin.multiply(schedule, left, right, result, epilogue)


def _gemm(schedule: Schedule, x: View, y: View, out: View, epilogue: Epilogue) -> None:
    last = len(out.shape) - 1
    y = y.broadcast((*out.shape[:-2], *y.shape[-2:]))
    batch = tuple(range(last - 1))
    while batch and (y.strides[batch[-1]] == 0 or y.shape[batch[-1]] == 1):
        batch = batch[:-1]
    right = Matrix(y, Walk.over(y, last - 1), Walk.over(y, last), Walk.over(y, *batch))
    _multiply(schedule, out, epilogue, x, right, batch)


def _quantized_gemm(
    schedule: Schedule, x: View, packed: View, scales: View, out: View, epilogue: Epilogue, *, bits: int
) -> None:
    packed, scales = [view if view.is_dense(None) else loops.arranged(schedule, view) for view in (packed, scales)]
    _multiply(schedule, out, epilogue, x, Levels(packed, scales, bits), ())


def _geometry(*, strides: Ints, pads: Pads, dilations: Ints, groups: int, **sizes: Ints) -> Geometry:
    return Geometry(strides, tuple(before for before, _ in pads), dilations, groups)


def _conv(schedule: Schedule, x: View, weight: View, out: View, epilogue: Epilogue, **attrs: Any) -> None:
    convolution.convolve(schedule, x, weight, out, _geometry(**attrs), epilogue)


_PRODUCTS: dict[Any, Callable[..., None]] = {matrix_product: _gemm, quantized_gemm: _quantized_gemm, conv: _conv}


def _multiplies(node: Node) -> bool:
    result = node.specs[0].dtype
    taken = (result, *NARROW) if result is dtypes.float32 else (dtypes.float64,)
    return result in taken and all(var.spec.dtype in taken for var in node.inputs)


def _as_marked(node: Node, launch: Callable[..., None]) -> Callable[..., None]:
    """`launch`, which rounds if an operand of the product allows it."""
    rounds = any(map(is_roundable, node.inputs))

    def marked(schedule: Schedule, *operands: Any, **attrs: Any) -> None:
        schedule.rounds = rounds
        launch(schedule, *operands, **attrs)
        schedule.rounds = False

    return marked


def _inner_products(low: VectorLowering, node: Node) -> View:
    """With one column a tile would idle most lanes. As a sum, it also fuses with what computes the rows."""
    (x, y), (shape, dtype) = node.inputs, node.specs[0]
    domain, last = (*shape[:-1], x.spec.shape[-1]), y.spec.ndim - 1
    column = low.memory(y).permuted(*range(last - 1), last, last - 1).broadcast(domain)
    return low.reduced(reduce.sum, low.term(x, domain).to(dtype) * load(column).to(dtype), domain, (len(domain) - 1,))


def _as_multiplied(low: VectorLowering, x: Var, element: str, pads: Pads, order: Ints) -> View:
    """A product's left operand as its kernel reads it, so that whatever computes it also converts and pads it."""
    dtype = _CONVERTED.get(element, x.spec.dtype)
    if dtype is x.spec.dtype and not any(map(any, pads)):
        return low.memory(x)
    if (key := (x, dtype, pads, order)) not in low.operands:
        zero = RAISED if element == U8 else 0
        term = low.term(x).to(dtypes.int32) + zero if zero else low.term(x)
        rounds = element == BF16 and term.dtype is dtypes.float32
        term = Term(terms.AS_FACTOR, dtype, (term,)) if rounds else term.to(dtype)
        low.operands[key] = _bordered(low, term, x.spec.shape, pads, zero, order)
    return low.operands[key]


def _left_operand(low: VectorLowering, node: Node, right: View, attrs: dict[str, Any]) -> tuple[View, dict[str, Any]]:
    """With the attributes that then remain."""
    x, result = node.inputs[0], node.specs[0]
    none = ((0, 0),) * x.spec.ndim
    if node.op is matrix_product:
        element = gemm.multiplied_in(low.schedule, x.spec, right, x.spec.shape[-1])
        if element in _CONVERTED and x.spec.shape[-2] > thin.MOST_ROWS and result.shape[-1] > _FEW_COLUMNS:
            return _as_multiplied(low, x, element, none, tuple(range(x.spec.ndim))), attrs
    if node.op is conv and x.spec.shape[1] > convolution.FEW_PLANES and min(map(min, attrs["pads"])) >= 0:
        if direct := convolution.direct_element(low.schedule, x.spec, right, result, _geometry(**attrs)):
            view = _as_multiplied(low, x, direct, (*none[:2], *attrs["pads"]), channels_last(x.spec.ndim))
            return view, attrs | {"pads": none[2:]}
    return low.memory(x), attrs


@RULES.on(*_PRODUCTS, when=_multiplies, addressed=_ALL)
def _product(low: VectorLowering, node: Node, **attrs: Any) -> View:
    """It can run an epilogue on the rows of its result as it goes."""
    if node.op is matrix_product and node.specs[0].shape[-1] == 1 and node.inputs[0].spec.shape[-1] >= _LEAST_SUMMED:
        if all(var.spec.dtype.is_floating_point for var in node.inputs):
            return _inner_products(low, node)
    others, (shape, dtype) = [low.memory(var) for var in node.inputs[1:]], node.specs[0]
    left, attrs = _left_operand(low, node, others[0], attrs)
    operands, order = [left, *others], channels_last(len(shape)) if node.op is conv else tuple(range(len(shape)))
    out = low.temporary(shape, dtype, order)
    flat = out.restrided((math.prod(shape[:-1]), shape[-1]), (shape[-1], 1))
    matrix = out.permuted(*order) if node.op is conv else flat
    run = functools.partial(_as_marked(node, _PRODUCTS[node.op]), low.schedule, *operands, **attrs)
    low.steps.append(Call(node.op.name, operands, [out], run, matrix=matrix))
    low.products.add(out.buffer)
    return out


def launched(
    low: VectorLowering, node: Node, order: Ints | None, launch: Callable[..., None], /, *more: Any, **attrs: Any
) -> View:
    """The result of `launch(schedule, *operands, out, *more, **attrs)`."""
    operands, out = [low.memory(var) for var in node.inputs], low.temporary(*node.specs[0], order)
    low.call(node.op.name, operands, [out], functools.partial(launch, low.schedule, *operands, out, *more, **attrs))
    return out


@RULES.on(mended, when=_multiplies, addressed=_ALL)
def _mended(low: VectorLowering, node: Node) -> View:
    return launched(low, node, None, mend.sums)


@RULES.on(conv_by_input, when=_multiplies, addressed=_ALL)
def _conv_by_input(low: VectorLowering, node: Node, **attrs: Any) -> View:
    return launched(
        low, node, channels_last(node.specs[0].ndim), _as_marked(node, convolution.by_input), _geometry(**attrs)
    )


@RULES.on(conv_by_weight, when=_multiplies, addressed=_ALL)
def _conv_by_weight(low: VectorLowering, node: Node, **attrs: Any) -> View:
    """In row-major order, as the optimizer will want it."""
    return launched(low, node, None, _as_marked(node, convolution.by_weight), _geometry(**attrs))


@RULES.on(rnn.recur, rnn.recur_back, when=lambda node: node.specs[0].dtype is dtypes.float32, addressed=_ALL)
def _recurrence(low: VectorLowering, node: Node, *, mode: str) -> list[View]:
    operands, results = [var and low.memory(var) for var in node.inputs], [low.temporary(*spec) for spec in node.specs]
    if node.op is rnn.recur_back and mode != "GRU":
        results[1] = results[0]  # the input and the hidden state have the same share in each gate
    emit = recurrence.forward if node.op is rnn.recur else recurrence.backward
    low.call(node.op.name, operands, results, lambda: emit(low.schedule, low.inline, results, *operands, mode=mode))
    return results


# Scans


@RULES.on(
    scans.cumsum, scans.running_extreme, when=lambda node: not node.inputs[0].spec.dtype.is_narrow, addressed=_ALL
)
def _scan(low: VectorLowering, node: Node, **attrs: Any) -> View:
    return launched(low, node, None, scan.cumsum if node.op is scans.cumsum else scan.running_extreme, **attrs)


@RULES.on(reduce.prod, when=lambda node: node.specs[0].dtype.is_floating_point, addressed=_ALL)
def _prod(low: VectorLowering, node: Node, *, axis: Ints, keepdim: bool) -> View | None:
    """A product of floats keeps its exponent apart."""
    return None if node.specs[0].dtype.is_narrow else launched(low, node, None, product.prod, axis)


# Lookups and scatters

RULES[take_at] = indexing.RULES[take_at]._replace(when=lambda node: node.specs[0].size >= _LEAST_TAKEN)


def _sums(low: VectorLowering, values: View, ids: View, tables: View, axis: int) -> View:
    """Fill `tables` with the sums of the `values` that each entry is chosen for."""
    low.call(
        "untake", [values, ids], [tables], functools.partial(untake.launch, low.schedule, values, ids, tables, axis)
    )
    return tables


@RULES.on(lookup.untake, when=lambda node: not node.specs[0].dtype.is_narrow, addressed=_ALL)
def _untake(low: VectorLowering, node: Node, *, axis: int, size: int) -> View:
    values, ids = node.inputs
    order = low.memory(values).order if ids.spec.ndim == 1 else tuple(range(values.spec.ndim))
    out = low.temporary(*node.specs[0], order if ids.spec.ndim == 1 else None)
    return _sums(low, low.memory(values, order), low.flat(ids), out, axis)


@RULES.on(put_at, when=VectorLowering.computes)
def _put_at(low: VectorLowering, node: Node, *, axis: int, combine: str, name: str) -> Term | View:
    (x, values, *indices), (shape, dtype), reduction = node.inputs, node.specs[0], COMBINES[combine]
    # What is assigned may read the old array, so that is settled before any term is taken.
    out = low.overwritable(x, node) if reduction is None else None
    selection = Selection(low, shape, indices, axis, name)
    given = low.term(values, selection.domain)
    may_drift = reduction is reduce.sum and dtype.is_floating_point and math.prod(selection.chosen) > _CROWD
    before, chosen, after = shape[:axis], shape[axis : selection.stop], shape[selection.stop :]
    if may_drift and not dtype.is_narrow and math.prod(after) >= low.schedule.target.lanes:
        # Each row of the result adds up its own, so threads share the work.
        ids = low.stored(selection.shift(dense_strides(chosen)), selection.chosen, tuple(range(len(selection.chosen))))
        order = tuple(range(len(selection.domain)))
        is_there = given.is_plain_load and given.view.is_dense(None)
        rows = given.view if is_there else low.stored(given, selection.domain, order)
        sums = _sums(low, rows, ids, low.temporary((*before, math.prod(chosen), *after), dtype), axis)
        start, added = low.term(x), load(sums.restrided(shape, dense_strides(shape)))
        return added if start.op is terms.NUMBER and start.detail == 0 else start + added
    out = out or low.stored(low.term(x), shape, tuple(range(len(shape))))
    view, shift = selection.within(out)
    wide = dtypes.float64 if may_drift else dtype if reduction is None else dtypes.accumulation_dtype(dtype)
    if wide is dtype:
        low.put(view, given, shift, TRUE, combine=reduction)
        return out
    # Only the chosen places of the wider table are ever touched.
    totals = view._replace(buffer=low.temporary(shape, wide).buffer, dtype=wide)
    low.put(totals, load(view, shift).to(wide), shift, TRUE)
    low.put(totals, given.to(wide), shift, TRUE, combine=reduction)
    low.put(view, load(totals, shift).to(dtype), shift, TRUE)
    return out
