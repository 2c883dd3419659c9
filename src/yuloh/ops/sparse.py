"""Sparse matrices, by SciPy. One is three equally long vectors: values, rows and columns. Entries that meet add up."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.sizes import Dim, Shape, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.elementwise import Grads, Needs, conjugated

_BLOCK = 1 << 20  # elements that a sampled product gathers at a time


def _matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, *shape: int) -> Any:
    return importlib.import_module("scipy.sparse").csr_matrix((values, (rows, columns)), shape)


@primitive()
def sparse_coordinates(indices: Spec, *, shape: Shape) -> Spec:
    """A column of coordinates for each entry, once they are known to lie within `shape`."""
    return indices


@sparse_coordinates.kernel
def _sparse_coordinates_numpy(indices: np.ndarray, *, shape: Shape) -> np.ndarray:
    outside = ((indices < 0) | (indices >= np.array(shape)[:, None])).any(0)
    if outside.any():
        raise ValueError(
            f"a sparse tensor has an entry at {indices[:, outside.argmax()].tolist()}, outside {list(shape)}"
        )
    return indices


@primitive()
def sparse_rows(offsets: Spec, *, count: Dim) -> Spec:
    """The row, counted through the batch, of each of `count` entries. `offsets` holds one matrix's in each row."""
    return Spec((count,), dtypes.int64)


@sparse_rows.kernel
def _sparse_rows_numpy(offsets: np.ndarray, *, count: int) -> np.ndarray:
    lengths = np.diff(offsets).ravel()
    if offsets[:, 0].any() or (lengths < 0).any() or lengths.sum() != count:
        raise ValueError(f"sparse_csr_tensor: crows must rise from 0 for each matrix, and count {count} values in all")
    return np.repeat(np.arange(lengths.size), lengths)


@primitive(widen=True)
def sparse_times_dense(values: Spec, rows: Spec, columns: Spec, dense: Spec, *, height: Dim) -> Spec:
    return Spec((height, dense.shape[1]), values.dtype)


@sparse_times_dense.kernel
def _sparse_times_dense_numpy(values: Any, rows: Any, columns: Any, dense: np.ndarray, *, height: int) -> Any:
    return _matrix(values, rows, columns, height, len(dense)) @ dense


@sparse_times_dense.gradient
def _sparse_times_dense_vjp(
    grad: Tensor, values: Tensor, rows: Tensor, columns: Tensor, dense: Tensor, *, needs: Needs, height: Dim
) -> Grads:
    by_values = row_products(grad, conjugated(dense), rows, columns) if needs[0] else None
    by_dense = sparse_times_dense(conjugated(values), columns, rows, grad, height=dense.dims[0]) if needs[3] else None
    return by_values, None, None, by_dense


@primitive(widen=True)
def row_products(x: Spec, y: Spec, rows: Spec, columns: Spec) -> Spec:
    """`(x @ y.T)[rows, columns]`, without the rest of the product."""
    ew.require_kinds("masked_matmul", x.dtype, "iufc")
    return Spec(rows.shape, x.dtype)


@row_products.kernel
def _row_products_numpy(x: np.ndarray, y: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    count = math.ceil(len(rows) * x.shape[1] / _BLOCK) or 1
    blocks = zip(np.array_split(rows, count), np.array_split(columns, count))
    return np.concatenate([np.einsum("ij,ij->i", x[left], y[right]) for left, right in blocks])


@row_products.gradient
def _row_products_vjp(grad: Tensor, x: Tensor, y: Tensor, rows: Tensor, columns: Tensor, *, needs: Needs) -> Grads:
    by_x = sparse_times_dense(grad, rows, columns, conjugated(y), height=x.dims[0]) if needs[0] else None
    by_y = sparse_times_dense(grad, columns, rows, conjugated(x), height=y.dims[0]) if needs[1] else None
    return by_x, by_y, None, None


@primitive()
def sparse_product_pattern(*coordinates: Spec, sizes: Shape) -> list[Spec]:
    """From the rows and columns of two matrices, those of their product, in order. `sizes` is (m, k, n)."""
    return [Spec((unknown(),), dtypes.int64)] * 2


@sparse_product_pattern.kernel
def _sparse_product_pattern_numpy(*at: np.ndarray, sizes: Shape) -> Any:
    left = _matrix(np.ones(len(at[0]), bool), at[0], at[1], *sizes[:2])
    product = (left @ _matrix(np.ones(len(at[2]), bool), at[2], at[3], *sizes[1:])).sorted_indices().tocoo()
    return product.row, product.col


@primitive(widen=True)
def sparse_times_sparse(x: Spec, y: Spec, *coordinates: Spec, sizes: Shape) -> Spec:
    """Elements of a product. The coordinates are the rows and columns of `x`, of `y`, and of the elements wanted."""
    return Spec(coordinates[-1].shape, x.dtype)


@sparse_times_sparse.kernel
def _sparse_times_sparse_numpy(x: np.ndarray, y: np.ndarray, *at: np.ndarray, sizes: Shape) -> Any:
    product = _matrix(x, at[0], at[1], *sizes[:2]) @ _matrix(y, at[2], at[3], *sizes[1:])
    return np.asarray(product.sorted_indices()[at[4], at[5]]).ravel() if len(at[4]) else x[:0]


@sparse_times_sparse.gradient
def _sparse_times_sparse_vjp(grad: Tensor, x: Tensor, y: Tensor, *at: Tensor, needs: Needs, sizes: Shape) -> Grads:
    (m, k, n), left, right, wanted = sizes, at[:2], at[2:4], at[4:]
    by_x = sparse_times_sparse(grad, conjugated(y), *wanted, *right[::-1], *left, sizes=(m, n, k)) if needs[0] else None
    by_y = sparse_times_sparse(conjugated(x), grad, *left[::-1], *wanted, *right, sizes=(k, m, n)) if needs[1] else None
    return by_x, by_y, *[None] * 6
