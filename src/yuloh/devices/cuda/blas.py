"""Matrix products on cuBLASLt. It is column-major, so a row-major product is asked for with its operands swapped."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from nvmath.bindings import cublasLt as lt

from yuloh.compiler.layout import View
from yuloh.compiler.terms import Call

# The codes of cudaDataType, and of cublasComputeType_t.
TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5, "bfloat16": 14}
_IN_SINGLE, _IN_DOUBLE, _IN_TF32 = 68, 70, 77
_MOST_WORKSPACE = 32 << 20
_PRODUCTS_KEPT = 4096


def _set(setter: Callable[..., None], owner: int, attribute: int, value: Any) -> None:
    setter(owner, attribute, ctypes.addressof(value), ctypes.sizeof(value))


def _alignment(view: View) -> int:
    """An input's buffer is only known to start at a multiple of 16 bytes."""
    return math.gcd(16, *[n * view.dtype.itemsize for n in (view.offset, *view.strides) if n != 1 or view.offset == 1])


class _Product:
    """The descriptions of one product, and the algorithm that cuBLAS expects to be quickest, if it has one."""

    def __init__(self, handle: int, x: View, y: View, bias: View | None, out: View, tf32: bool) -> None:
        scale = "float32" if x.dtype.is_narrow else x.dtype.label
        mode = _IN_DOUBLE if scale in ("float64", "complex128") else _IN_SINGLE
        self.factors = np.array([1, 0], scale)
        self.operation = lt.matmul_desc_create(_IN_TF32 if tf32 and x.dtype.label == "float32" else mode, TYPES[scale])
        self.layouts = [self._layout(view) for view in (y, x, out)]
        names = lt.MatmulDescAttribute
        for name, view in (names.TRANSA, y), (names.TRANSB, x):
            _set(lt.matmul_desc_set_attribute, self.operation, name, ctypes.c_int32(view.strides[2] != 1))
        if bias is not None:
            _set(lt.matmul_desc_set_attribute, self.operation, names.EPILOGUE, ctypes.c_uint32(lt.Epilogue.BIAS))
            self.point_at_bias(_alignment(bias))
        self.choice, found = lt.MatmulHeuristicResult(1), ctypes.c_int32(0)
        preference = self._preference(y, x, out)
        try:
            layouts = (*self.layouts, self.layouts[2])
            lt.matmul_algo_get_heuristic(
                handle, self.operation, *layouts, preference, 1, self.choice.ptr, ctypes.addressof(found)
            )
        except lt.cuBLASLtError as error:
            if error.status != 15:  # CUBLAS_STATUS_NOT_SUPPORTED
                raise
        finally:
            lt.matmul_preference_destroy(preference)
        self.workspace = int(self.choice.workspace_size) if found.value else None

    @staticmethod
    def _layout(view: View) -> int:
        (count, rows, columns), (apart, down, across) = view.shape, view.strides
        sizes = (columns, rows, down) if across == 1 else (rows, columns, across)
        layout, names = lt.matrix_layout_create(TYPES[view.dtype.label], *sizes), lt.MatrixLayoutAttribute
        _set(lt.matrix_layout_set_attribute, layout, names.BATCH_COUNT, ctypes.c_int32(count))
        _set(lt.matrix_layout_set_attribute, layout, names.STRIDED_BATCH_OFFSET, ctypes.c_int64(apart))
        return int(layout)

    @staticmethod
    def _preference(a: View, b: View, out: View) -> int:
        preference, names = lt.matmul_preference_create(), lt.MatmulPreferenceAttribute
        # Only a long sum into few results gains by being split. Other uses of a workspace cost a step to clear it.
        is_long = a.shape[1] >= 1024 and out.size < 1 << 21
        settings: dict[Any, Any] = {
            names.MAX_WORKSPACE_BYTES: ctypes.c_uint64(_MOST_WORKSPACE if is_long else 0),
            # Parts of a long sum are joined in the type that they were computed in, and in a fixed order.
            names.REDUCTION_SCHEME_MASK: ctypes.c_uint32(lt.ReductionScheme.COMPUTE_TYPE),
        }
        for letter, view in zip("ABCD", (a, b, out, out)):
            settings[names[f"MIN_ALIGNMENT_{letter}_BYTES"]] = ctypes.c_uint32(_alignment(view))
        for name, value in settings.items():
            _set(lt.matmul_preference_set_attribute, preference, name, value)
        return int(preference)

    def point_at_bias(self, address: int) -> None:
        _set(
            lt.matmul_desc_set_attribute, self.operation, lt.MatmulDescAttribute.BIAS_POINTER, ctypes.c_uint64(address)
        )

    def __del__(self) -> None:
        if lt is not None:  # as it is once Python is shutting down
            lt.matmul_desc_destroy(self.operation)
            for layout in self.layouts:
                lt.matrix_layout_destroy(layout)


class Blas:
    def __init__(self) -> None:
        self.handle = lt.create()
        self._products: dict[Hashable, _Product] = {}

    def gemm(
        self, x: View, y: View, bias: View | None, out: View, work: Callable[[int], View], tf32: bool
    ) -> Call | None:
        """Each of `x`, `y` and `out` is a batch of matrices."""
        key = (tf32, *[view and (view.dtype, view.shape, view.strides, _alignment(view)) for view in (x, y, bias, out)])
        if key not in self._products:
            if len(self._products) >= _PRODUCTS_KEPT:
                self._products.clear()
            self._products[key] = _Product(self.handle, x, y, bias, out, tf32)
        product, handle = self._products[key], self.handle
        if product.workspace is None:
            return None
        one, (a, b, c), nbytes = product.factors.ctypes.data, product.layouts, product.workspace
        zero, operation, algorithm = one + product.factors.itemsize, product.operation, product.choice.ptr

        def run(addresses: list[int], stream: int) -> None:
            left, right, *extra, result, spare = addresses
            if extra:
                product.point_at_bias(extra[0])
            lt.matmul(
                handle, operation, one, right, a, left, b, zero, result, c, result, c, algorithm, spare, nbytes, stream
            )

        return Call("gemm", [x, y, *([] if bias is None else [bias])], [out, work(nbytes)], run)
