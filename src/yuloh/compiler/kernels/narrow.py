"""Packed weights kept in a half type or int8, and widened in registers, for products that multiply in float32."""

from __future__ import annotations

import numpy as np

from yuloh.compiler.halves import widened
from yuloh.compiler.loop_ir import BF16, F16, F32, I8, Pointer, Value
from yuloh.core import dtypes

ELEMENTS = {"bfloat16": BF16, "float16": F16, "int8": I8}

# Shallower products have few weights, so narrowing them would save nothing, and rounding hurts them most.
LEAST_DEPTH = 64


def load(place: Pointer, lanes: int) -> Value:
    vector = place.load(lanes)
    return vector.to(F32) if place.element == I8 else widened(vector)


def convert(packed: np.ndarray, weights: str, depth: int, depth_block: int, width: int) -> np.ndarray:
    """From rows of float32 panels. int8 ones are followed by a float32 scale for each depth block and column."""
    if weights != "int8":
        return packed if weights == "float32" else packed.astype(dtypes.as_dtype(weights).numpy)
    columns = packed.shape[1] // depth
    levels, scales = [], []
    for matrix in packed:
        for top in range(0, depth, depth_block):
            block = matrix[top * columns : (top + depth_block) * columns].reshape(columns // width, -1, width)
            scale = np.abs(block).max(1, keepdims=True) / np.float32(127)
            levels.append(np.rint(block / np.where(scale > 0, scale, 1)).clip(-127, 127).astype(np.int8).ravel())
            scales.append(scale.ravel().view(np.int8))
    return np.concatenate(levels + scales)
