"""Which attention the host runs in tiles. It is found where a graph spells it out, and split up where it is small."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.sizes import is_known
from yuloh.core.variates import LARGEST_MASK
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.attention import attend, attend_back
from yuloh.ops.creation import full, iota
from yuloh.ops.matmul import gemm
from yuloh.ops.movement import expand, reshape, transpose
from yuloh.ops.rounding import roundable
from yuloh.runtime.specialize import specialize

_LEAST_QUERIES = 8  # one goes to each lane. Fewer are bound by reading the keys, as products of a few rows are
_LEAST_PRODUCTS = 1 << 17
_MOST_FEATURES = 256
_HALVES = (dtypes.bfloat16, dtypes.float16)

find_attention = Pass("find attention")
split_attention = Pass("split attention")


def with_found_attention(graph: Graph) -> Graph:
    """Its captured tensors must be constant."""
    return find_attention(graph).graph if {gemm, ew.exp} <= {node.op for node in graph.nodes} else graph


def without_small_attention(graph: Graph) -> Graph:
    """Its sizes must be known."""
    is_needed = any(node.op in (attend, attend_back) and not _is_tiled(node) for node in graph.nodes)
    return split_attention(graph).graph if is_needed else graph


def _is_tiled(node: Node) -> bool:
    q, k, v = [var.spec for var in node.inputs[:3]]
    mask = node.inputs[3]
    if not q.dtype is k.dtype is v.dtype or q.dtype not in (dtypes.float32, dtypes.float64, *_HALVES):
        return False
    if (
        mask
        and not mask.spec.dtype.is_floating_point
        and mask.spec.dtype not in (dtypes.bool_, dtypes.int32, dtypes.int64)
    ):
        return False
    if node.attrs["dropout"] and math.prod(q.shape[:3]) * k.shape[2] <= LARGEST_MASK:  # which is drawn in order
        return False
    fits = q.shape[3] <= _MOST_FEATURES and 0 < v.shape[3] <= _MOST_FEATURES and node.attrs["dropout"] < 1
    return bool(fits and q.shape[2] >= _LEAST_QUERIES and q.size * k.shape[2] >= _LEAST_PRODUCTS)


@split_attention.rule(attend, attend_back)
def split_untiled(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    if _is_tiled(node):
        return None
    assert node.op.body is not None
    specs = [var and var.spec for var in node.inputs]
    parts = trace(functools.partial(node.op.body, **node.attrs), specs, lambda op: True)
    return rewriter.inline(specialize(parts, set(), list(filter(None, specs)), {}), list(filter(None, node.inputs)))


class _Spelling:
    """Reads a graph backward, noting the nodes that it passes."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.passed: set[Node] = set()

    def source(self, var: Var) -> Var:
        """`var` before casts between floats, and moves that change nothing."""
        while node := self.rewriter.producer(var, ew.cast, reshape, expand, roundable):
            (x,) = node.inputs
            if x.spec.shape != var.spec.shape or not (x.spec.dtype.is_floating_point or x.spec == var.spec):
                break
            self.passed.add(node)
            var = x
        return var

    def operands(self, var: Var, op: Op) -> Sequence[Var]:
        """Those of the call of `op` that makes `var`; none if another does."""
        node = self.rewriter.producer(self.source(var), op)
        if node is None:
            return ()
        self.passed.add(node)
        return node.inputs

    def unexpanded(self, var: Var) -> Var:
        while node := self.rewriter.producer(var, expand):
            (var,) = node.inputs
        return var

    def number(self, var: Var) -> float | None:
        var = self.unexpanded(var)
        value, node = self.rewriter.value(var), self.rewriter.producer(var, full)
        if var.spec.size != 1 or var.spec.dtype.is_complex:
            return None
        if node is not None and is_known(node.attrs["value"]):
            return float(node.attrs["value"])
        return None if value is None else float(value.item())

    def reduces(self, var: Var, op: Op, x: Var) -> bool:
        """Whether `var` is the reduction of each row of `x`."""
        given = self.operands(var, op)
        return [*map(self.source, given)] == [self.source(x)] and var.spec.shape == (*x.spec.shape[:-1], 1)

    def softmax(self, chances: Var) -> tuple[Var, bool] | None:
        """The scores, and whether it is the form that gives zeros for a row that is all hidden."""
        match self.operands(chances, ew.multiply), self.operands(chances, ew.divide):
            case [weights, factor], _ if (inverse := self.operands(factor, ew.divide)) and self.number(inverse[0]) == 1:
                total = inverse[1]
            case _, [weights, total]:
                pass
            case _:
                return None
        shifted = self.operands(weights, ew.exp)
        if not shifted or not (pair := self.operands(shifted[0], ew.subtract)):
            return None
        scores, peak = pair
        match self.operands(peak, ew.where), self.operands(total, ew.where):
            case [is_blind, zero, peak], [again, one, total] if again is is_blind:
                test = self.operands(is_blind, ew.equal)
                numbers = [self.number(x) for x in (zero, one, *test[1:])]
                spares_blind = numbers == [0, 1, -math.inf] and self.source(test[0]) is self.source(peak)
                if not spares_blind:
                    return None
            case _:
                spares_blind = False
        is_softmax = self.reduces(peak, reduce.max, scores) and self.reduces(total, reduce.sum, weights)
        return (scores, spares_blind) if is_softmax else None

    def counts(self, var: Var) -> bool:
        """Whether its elements are 0, 1, 2 and so on."""
        match self.rewriter.producer(var):
            case Node(ew.add | ew.multiply as op, [x, y]) if self.number(y) == (op is ew.multiply):
                return x.spec.size == var.spec.size and self.counts(x)
            case Node(op, given) if var.spec.dtype in (dtypes.int32, dtypes.int64):
                return op is iota or (op in (ew.cast, reshape) and self.counts(given[0]))
        return False

    def is_causal(self, mask: Var, scores: Var) -> bool:
        """Whether it is `arange(keys) <= arange(queries)[:, None]`."""
        node, (queries, keys) = self.rewriter.producer(self.unexpanded(mask), ew.less_equal), scores.spec.shape[-2:]
        given = () if node is None else [self.unexpanded(x) for x in node.inputs]
        return [x.spec.shape for x in given] == [(keys,), (queries, 1)] and all(map(self.counts, given))

    def added(self, scores: Var) -> Var:
        """where(mask == -inf, -inf, x + mask) -> x + mask, which `attend` takes to mean the same."""
        match self.rewriter.producer(self.source(scores), ew.where):
            case Node(_, [is_hidden, low, total]) if self.number(low) == -math.inf:
                test = self.rewriter.producer(self.unexpanded(is_hidden), ew.equal)
                addition = self.rewriter.producer(total, ew.add)
                if test and addition and self.number(test.inputs[1]) == -math.inf:
                    if self.unexpanded(test.inputs[0]) is self.unexpanded(addition.inputs[1]):
                        return self.operands(scores, ew.where)[2]
        return scores

    def is_private(self, result: Node) -> bool:
        """Whether nothing else reads what has been passed."""
        read = [var for node in (*self.passed, result) for var in node.inputs]
        return all(self.rewriter.uses[var] <= read.count(var) for node in self.passed for var in node.outputs)


def _leads_to_product(rewriter: Rewriter, var: Var) -> bool:
    node = rewriter.producer(var, gemm, ew.add, ew.multiply, ew.divide, ew.cast, ew.where)
    if node is None or node.op is gemm:
        return node is not None
    return _leads_to_product(rewriter, node.inputs[node.op is ew.where])


def _distinct_heads(rewriter: Rewriter, var: Var, is_turned: bool) -> Var | None:
    """The heads of which `var` repeats each several times in a row, as models that share key heads spell it."""
    if (widening := rewriter.producer(var, ew.cast)) and var.spec.dtype is dtypes.float32:
        var = widening.inputs[0] if widening.inputs[0].spec.dtype in _HALVES else var
    if is_turned:
        turn = rewriter.producer(var, transpose)
        if turn is None or turn.attrs["perm"] != (0, 1, 3, 2):
            return None
        (var,) = turn.inputs
    shape = var.spec.shape
    merged = rewriter.producer(var, reshape)
    repeated = merged and rewriter.producer(merged.inputs[0], expand)
    if not repeated or len(shape) != 4 or repeated.inputs[0].spec.ndim != 5:
        return None
    (batch, heads, one, *rest), whole = repeated.inputs[0].spec.shape, repeated.specs[0].shape
    if one != 1 or (batch, heads, *rest) != (*whole[:2], *whole[3:]) or (batch, *rest) != (shape[0], *shape[2:]):
        return None
    return rewriter.emit(reshape, repeated.inputs[0], shape=(batch, heads, *rest))


@find_attention.rule(gemm)
def fuse_attention(rewriter: Rewriter, node: Node) -> Var | None:
    """softmax(q @ k * scale + mask) @ v -> attend(q, k.T, v, mask). It changes rounding: scores stay in float32."""
    spelling, (chances, v), result = _Spelling(rewriter), node.inputs, node.specs[0]
    found = spelling.softmax(chances) if result.ndim <= 4 else None
    if found is None:
        return None
    (scores, spares_blind), masks, scale, causal = found, list[Var](), 1.0, False
    while (choice := spelling.operands(scores, ew.where)) and spelling.number(choice[2]) == -math.inf and not masks:
        scores = choice[1]
        if spelling.is_causal(choice[0], chances):
            causal = True
        else:
            masks.append(spelling.unexpanded(choice[0]))
    if not masks:
        scores = spelling.added(scores)
        while pair := spelling.operands(scores, ew.add):
            scores, mask = pair if _leads_to_product(rewriter, pair[0]) else pair[::-1]
            masks.append(spelling.unexpanded(mask))
    factors: list[tuple[Op, Var]] = []
    for op in (ew.multiply, ew.divide):
        if (pair := spelling.operands(scores, op)) and (number := spelling.number(pair[1])):
            scores, scale = pair[0], scale * number if op is ew.multiply else scale / number
        elif pair and not (factor := spelling.unexpanded(pair[1])).spec.shape:  # a recording's numbers are inputs
            scores, factors = pair[0], [*factors, (op, factor)]
    product = spelling.operands(scores, gemm)
    if not product or scores.spec.shape != chances.spec.shape or not spelling.is_private(node):
        return None
    operands = [*product, v]
    if any(x.spec.shape[:-2] != result.shape[:-2] or x.spec.dtype is not result.dtype for x in operands):
        return None
    if len({x.spec.dtype for x in masks}) > 1 or not result.dtype.is_floating_point or not 1e-9 < abs(scale) < 1e9:
        return None
    q, k, v = [rewriter.emit(reshape, x, shape=(1,) * (4 - result.ndim) + x.spec.shape) for x in operands]
    for op, factor in factors:
        scaled = rewriter.emit(op, rewriter.emit(ew.cast, q, dtype=factor.spec.dtype), factor)
        q = rewriter.emit(ew.cast, scaled, dtype=result.dtype)
    joined = functools.reduce(functools.partial(rewriter.emit, ew.add), masks) if masks else None
    attrs: dict[str, Any] = {"scale": scale, "causal": causal, "dropout": 0.0, "spares_blind": spares_blind}
    shared = [_distinct_heads(rewriter, x, is_turned) for x, is_turned in zip(operands[1:], (True, False))]
    if shared[0] and shared[1] and shared[0].spec.shape[1] == shared[1].spec.shape[1]:
        k, v = [rewriter.emit(ew.cast, x, dtype=result.dtype) for x in shared]
    else:
        k = rewriter.emit(transpose, k, perm=(0, 1, 3, 2))
    mixed = rewriter.emit(attend, q, k, v, joined, None, **attrs)
    return rewriter.emit(reshape, mixed, shape=result.shape)
