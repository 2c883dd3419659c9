"""Finding where narrow floats go wrong. These watch eager ops."""

from __future__ import annotations

import contextlib
import csv
import enum
import functools
import itertools
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import paddle
from yuloh.core.op import Op
from yuloh.core.state import Proceed, intercept
from yuloh.core.tensor import Tensor, array_of
from yuloh.formats.signatures import signature

__all__ = [
    "DebugMode",
    "TensorCheckerConfig",
    "check_layer_numerics",
    "check_numerics",
    "collect_operator_stats",
    "compare_accuracy",
    "disable_operator_stats_collection",
    "disable_tensor_checker",
    "enable_operator_stats_collection",
    "enable_tensor_checker",
]

_FIGURES = ("nan", "inf", "zero", "max", "min", "mean")


class DebugMode(enum.Enum):
    """What is reported: NaN and infinity, with or without raising; also what float16 cannot hold; or everything."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def _figures(x: Tensor) -> dict[str, Any]:
    array = array_of(x)
    values = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
    counts = [int(found.sum()) for found in (np.isnan(values), np.isinf(values), values == 0)]
    with np.errstate(all="ignore"):
        sizes = [float(f(values)) if values.size else 0.0 for f in (np.max, np.min, np.mean)]
    return dict(zip(_FIGURES, counts + sizes))


def _report(op: str, name: str, x: Tensor, mode: DebugMode, folder: str | None = None) -> dict[str, Any]:
    figures = _figures(x)
    broken, large = figures["nan"] or figures["inf"], max(figures["max"], -figures["min"]) > 65504
    if broken or mode is DebugMode.CHECK_ALL or (large and mode is DebugMode.CHECK_ALL_FOR_OVERFLOW):
        line = json.dumps({"op": op, "tensor": name, "dtype": x.dtype.label, **figures})
        if folder is None:
            print(line)
        else:
            with open(Path(folder, f"worker_{os.getpid()}.log"), "a", encoding="utf-8") as file:
                print(line, file=file)
    if broken and mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise RuntimeError(f"{name} of {op} has {figures['nan']} NaN and {figures['inf']} infinite elements")
    return figures


def check_numerics(
    tensor: Tensor, op_type: str, var_name: str, debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT
) -> tuple[Tensor, Tensor]:
    """The counts of NaN, infinite and zero elements; and the maximum, minimum and mean.

    >>> [x.tolist() for x in paddle.amp.debugging.check_numerics(paddle.to_tensor([0.0, 3.0]), "add", "out")]
    [[0, 0, 1], [3.0, 0.0, 1.5]]
    """
    figures = list(_report(op_type, var_name, tensor, debug_mode).values())
    return paddle.to_tensor(figures[:3], "int64"), paddle.to_tensor(figures[3:], "float32")


def _floats(values: Any) -> list[Tensor]:
    return [x for x in paddle.utils.flatten(values) if isinstance(x, Tensor) and x.dtype.is_inexact]


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a layer's `forward`, to raise if a tensor that enters or leaves it holds NaN or infinity."""

    @functools.wraps(func)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        for x in _floats([args, kwargs]):
            check_numerics(x, type(self).__name__, "an input")
        returned = func(self, *args, **kwargs)
        for x in _floats(returned):
            check_numerics(x, type(self).__name__, "an output")
        return returned

    return checked


class _Watcher:
    """Shows `see` each op that the user's code calls, but not the ops that those are made of."""

    def __init__(self, see: Callable[[Op, Sequence[Any], Any], None]) -> None:
        self.see, self.busy = see, False

    def __call__(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any], proceed: Proceed) -> Any:
        if self.busy:
            return proceed(op, operands, attrs)
        self.busy = True
        try:
            returned = proceed(op, operands, attrs)
            self.see(op, operands, returned)
        finally:
            self.busy = False
        return returned


_WATCHERS: dict[str, _Watcher] = {}
_CALLS: Counter[tuple[str, str]] = Counter()


def _watch(purpose: str, see: Callable[[Op, Sequence[Any], Any], None] | None) -> None:
    if (old := _WATCHERS.pop(purpose, None)) is not None:
        intercept(old, on=False)
    if see is not None:
        intercept(_WATCHERS.setdefault(purpose, _Watcher(see)))


class TensorCheckerConfig:
    """What `enable_tensor_checker` checks. With `debug_step` (start, end), only those of its calls do, from 1.

    Reports are lines of JSON, printed or written to `output_dir`. An error always has its whole Python stack.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Any = None,
        skipped_op_list: Any = None,
        debug_step: Any = None,
        stack_height_limit: int = 1,
    ) -> None:
        if debug_step is not None and (len(debug_step) != 2 or debug_step[0] >= debug_step[1]):
            raise ValueError(f"TensorCheckerConfig: debug_step must be a start and a later end, not {debug_step}")
        self.enable, self.debug_mode, self.output_dir, self.debug_step = enable, debug_mode, output_dir, debug_step
        self.checked_op_list, self.skipped_op_list, self.current_step_id = checked_op_list, skipped_op_list, 0


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Check the results of every op from now on."""
    config = checker_config
    config.current_step_id += 1
    due = config.debug_step is None or config.current_step_id in range(*config.debug_step)

    def see(op: Op, operands: Sequence[Any], returned: Any) -> None:
        names = {op.name, getattr(signature(op.name), "legacy_op", op.name)}
        if names & set(config.checked_op_list or names) and not names & set(config.skipped_op_list or ()):
            for position, x in enumerate(_floats(returned)):
                _report(op.name, f"result {position}", x, config.debug_mode, config.output_dir)

    if config.output_dir is not None:
        os.makedirs(config.output_dir, exist_ok=True)
    _watch("check", see if config.enable and due else None)


def disable_tensor_checker() -> None:
    """Stop what `enable_tensor_checker` began."""
    _watch("check", None)


def enable_operator_stats_collection() -> None:
    """Count the calls of each op from now on, by the type that it computes in."""
    _CALLS.clear()

    def see(op: Op, operands: Sequence[Any], returned: Any) -> None:
        _CALLS[op.name, next((x.dtype.label for x in _floats([list(operands), returned])), "other")] += 1

    _watch("count", see)


def disable_operator_stats_collection() -> None:
    """Stop counting, and print the counts."""
    _watch("count", None)
    kinds = ("float16", "bfloat16", "float32")
    print(f"{'op':<40}" + "".join(f"{kind:>10}" for kind in (*kinds, "other")))
    for name in sorted({name for name, _ in _CALLS}):
        other = sum(count for key, count in _CALLS.items() if key[0] == name and key[1] not in kinds)
        print(f"{name:<40}" + "".join(f"{count:>10}" for count in (*[_CALLS[name, kind] for kind in kinds], other)))


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Count the ops of a block, and print the counts."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()


def compare_accuracy(
    dump_path: str, another_dump_path: str, output_filename: str, loss_scale: float = 1, dump_all_tensors: bool = False
) -> None:
    """Write the reports in two `output_dir`s side by side as CSV, matching each op's calls in order.

    The second run's gradients are divided by `loss_scale`.
    """
    if dump_all_tensors:
        raise NotImplementedError("compare_accuracy: the reports hold no whole tensors")
    runs: list[dict[Any, list[Any]]] = [{}, {}]
    for run, folder, scale in zip(runs, (dump_path, another_dump_path), (1, loss_scale)):
        for name in sorted(os.listdir(folder)):
            for entry in map(json.loads, Path(folder, name).read_text("utf-8").splitlines()):
                sizes = [entry[key] / (scale if entry["op"].endswith("_grad") else 1) for key in _FIGURES[3:]]
                row = [entry["dtype"], *[entry[key] for key in _FIGURES[:3]], *sizes]
                run.setdefault((entry["op"], entry["tensor"]), []).append(row)
    with open(output_filename, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["op", "tensor", "call", *[f"{key} {run}" for run in "12" for key in ("dtype", *_FIGURES)]])
        for key in runs[0] | runs[1]:
            pairs = itertools.zip_longest(*[run.get(key, []) for run in runs], fillvalue=[""] * 7)
            writer.writerows([*key, call, *first, *second] for call, (first, second) in enumerate(pairs))
