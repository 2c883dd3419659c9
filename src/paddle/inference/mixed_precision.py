"""Converting a saved model so that its matrix products and convolutions run in half precision."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial
from typing import Any

from paddle.base.arguments import check_options
from paddle.inference.enums import PlaceType, PrecisionType
from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.formats import files, records
from yuloh.formats.model import read_model
from yuloh.formats.pir_writer import write_program
from yuloh.formats.signatures import legacy_signature
from yuloh.formats.wholes import WHOLES
from yuloh.graph.builder import trace
from yuloh.graph.replay import replay
from yuloh.ops import elementwise as ew
from yuloh.ops.attention import attention

PathLike = str | os.PathLike[str]
_NARROW = {PrecisionType.Half: dtypes.float16, PrecisionType.Bfloat16: dtypes.bfloat16}
_PRODUCTS = {"matmul", "linear", "conv2d", "conv3d", "depthwise_conv2d", "conv2d_transpose"}


def _op_names(names: Collection[str]) -> set[str]:
    return {getattr(legacy_signature(name), "name", name).removeprefix("pd_op.") for name in names}


def convert_to_mixed_precision(
    model_file: PathLike,
    params_file: PathLike,
    mixed_model_file: PathLike,
    mixed_params_file: PathLike,
    mixed_precision: PrecisionType,
    backend: PlaceType,
    keep_io_types: bool = True,
    black_list: Collection[str] = set(),
    **kwargs: Any,
) -> None:
    """Write a float32 model with narrow weights and operands for its products, and for the ops of `white_list`.

    The program is written as PIR's JSON, and is the same for every `backend`.
    """
    check_options("convert_to_mixed_precision", kwargs, "white_list")
    if mixed_precision not in _NARROW:
        raise ValueError(f"mixed_precision must be Half or Bfloat16, not {mixed_precision!r}")
    narrow, wide = _NARROW[mixed_precision], dtypes.float32
    chosen = (_PRODUCTS | _op_names(kwargs.get("white_list", ()))) - _op_names(black_list)
    weights: dict[Tensor, Tensor] = {}

    def converted(x: Any, dtype: dtypes.DType) -> Any:
        if not isinstance(x, Tensor) or x.dtype is dtype or x.dtype not in (narrow, wide):
            return x
        if x.is_symbolic:
            return ew.cast(x, dtype=dtype)
        if x not in weights:
            with using(recorder=None):
                weights[x] = ew.cast(x, dtype=dtype)
            weights[x].name, weights[x].persistable = x.name, True
        return weights[x]

    def policy(op: Op, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        dtype = narrow if ("matmul" if op.name in WHOLES else op.name) in chosen else wide
        count = 3 if op is attention else len(operands)  # its mask stays wide
        return tuple(converted(x, dtype if at < count else wide) for at, x in enumerate(operands))

    def run(*inputs: Tensor) -> list[Tensor]:
        inputs = tuple(converted(x, wide) for x in inputs)
        with using(autocast=policy):
            outputs = replay(graph, inputs)
        return [converted(x, edge) for x in outputs]

    model, edge = read_model(model_file, params_file), wide if keep_io_types else narrow
    graph = model.trace()
    mixed = trace(run, [Spec(x.spec.shape, edge) if x.spec.dtype is wide else x.spec for x in graph.inputs])
    for new, old in zip(mixed.inputs, graph.inputs, strict=True):
        new.name = old.name
    program, stored = write_program(mixed, model.program.outputs)
    files.save({mixed_params_file: partial(records.write_records, tensors=stored), mixed_model_file: program})
