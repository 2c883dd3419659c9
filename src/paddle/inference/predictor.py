"""Running a saved model. Threads may share a predictor and its handles: each sees only its own data."""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

import paddle.jit.stored_ops  # noqa: F401
from paddle.inference.config import Config
from paddle.inference.enums import DataType
from yuloh.core import plugins
from yuloh.core import tensor as core
from yuloh.core.pool import POOL
from yuloh.core.state import using
from yuloh.core.strides import dense_strides
from yuloh.formats.model import Model
from yuloh.formats.program import LENGTHS, Declared
from yuloh.runtime.executable import Executable

Hook = Callable[[str, str, core.Tensor], None]
Shapes = tuple[tuple[int, ...], ...]


class _Slot(threading.local):
    value: core.Tensor | None = None
    shape: tuple[int, ...] | None = None  # what `reshape` announced
    lod: list[list[int]] = []


def _pooled_copy(array: np.ndarray) -> np.ndarray:
    """In row-major order, and in memory that `try_shrink_memory` can give back."""
    if array.dtype.hasobject:
        return np.array(array, order="C")
    strides = tuple([step * array.itemsize for step in dense_strides(array.shape)])
    copied = POOL.array(array.nbytes, array.shape, array.dtype, strides)
    copied[...] = array
    return copied


class Tensor:
    """The handle of an input or an output."""

    def __init__(self, declared: Declared) -> None:
        self._declared = declared
        self._slot = _Slot()

    def _value(self) -> core.Tensor:
        if self._slot.value is None:
            raise ValueError(
                f"{self._declared.name!r} has no data in this thread: "
                "fill each input with copy_from_cpu, call run, and read the outputs, all from one thread"
            )
        return self._slot.value

    def _lengths(self, level: int) -> core.Tensor:
        if level >= len(self._slot.lod):
            raise ValueError(f"{self._declared.name!r} holds sequences; give their offsets with set_lod")
        return core.from_array(np.diff(np.array(self._slot.lod[level], np.int64)))

    def copy_from_cpu(self, data: np.ndarray) -> None:
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu takes a NumPy array, not {type(data).__name__}")
        self._slot.value, self._slot.shape = core.from_array(_pooled_copy(data)), None

    def share_external_data(self, data: core.Tensor) -> None:
        """Use a tensor's memory, with no copy."""
        if not isinstance(data, core.Tensor):
            raise TypeError(f"share_external_data takes a paddle.Tensor, not {type(data).__name__}")
        self._slot.value, self._slot.shape = data, None

    def copy_to_cpu(self) -> np.ndarray:
        value = self._value()
        return _pooled_copy(core.array_of(value)).view(value.dtype.exchanged)

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce the next shape. `copy_from_cpu` takes that of its array, so this call is not needed."""
        self._slot.shape = tuple(map(int, np.ravel(shape)))

    def shape(self) -> list[int]:
        slot = self._slot
        return list(slot.shape or (self._declared.shape if slot.value is None else slot.value.dims))

    def type(self) -> DataType:
        return DataType[self._declared.dtype.name]

    def lod(self) -> list[list[int]]:
        return copy.deepcopy(self._slot.lod)

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._slot.lod = [list(level) for level in lod]


class _Compiled:
    """A model's executables. Paddle lets an input depart from its declared shape, which here takes another trace."""

    def __init__(self, model: Model, narrow: str | None) -> None:
        self.model = model
        self._narrow = narrow
        self._lock = threading.Lock()
        self._executables: dict[Shapes, Executable] = {}
        self.declared = self._executable(tuple(x.shape for x in model.program.inputs))

    def _executable(self, shapes: Shapes) -> Executable:
        with self._lock:
            if shapes not in self._executables:
                graph = self.model.trace(shapes)
                self._executables[shapes] = Executable(graph, frozen=True, weights=self._narrow)
            return self._executables[shapes]

    def fitting(self, inputs: Sequence[core.Tensor]) -> Executable:
        declared = self.model.program.inputs
        if len(inputs) != len(declared) or any(x.ndim != len(want.shape) for x, want in zip(inputs, declared)):
            return self.declared  # which says what is wrong
        shapes = tuple(
            tuple(size if size == given else -1 for size, given in zip(want.shape, x.dims))
            for x, want in zip(inputs, declared)
        )
        return self._executables.get(shapes) or self._executable(shapes)


class Predictor:
    def __init__(self, config: Config) -> None:
        self._device = plugins.device("gpu", config.gpu_device_id()) if config.use_gpu() else None
        self._compiled = _Compiled(
            config._read(), config._hints.get("gpu_precision") if self._device else config._narrow
        )
        self._profile = config._profile
        self._threads = config._threads
        weakref.finalize(self._compiled, POOL.release).atexit = False
        self._make_handles()

    def _make_handles(self) -> None:
        program = self._compiled.model.program
        self._inputs = {x.name: Tensor(x) for x in program.inputs if LENGTHS not in x.name}
        self._outputs = [
            Tensor(Declared(name, tuple(s if isinstance(s, int) else -1 for s in var.spec.shape), var.spec.dtype))
            for name, var in zip(program.outputs, self._compiled.declared.graph.outputs, strict=True)
        ]
        self._input_hooks: list[Hook] = []
        self._output_hooks: list[Hook] = []

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._compiled.model.program.outputs)

    def get_input_handle(self, name: str) -> Tensor:
        if name not in self._inputs:
            raise ValueError(f"the model has no input {name!r}; its inputs are {self.get_input_names()}")
        return self._inputs[name]

    def get_output_handle(self, name: str) -> Tensor:
        names = self._compiled.model.program.outputs
        if name not in names:
            raise ValueError(f"the model has no output {name!r}; its outputs are {names}")
        return self._outputs[names.index(name)]

    def _held(self) -> list[core.Tensor]:
        names = (x.name.partition(LENGTHS) for x in self._compiled.model.program.inputs)
        return [
            self._inputs[name]._lengths(int(level)) if level else self._inputs[name]._value()
            for name, _, level in names
        ]

    def run(self, inputs: Sequence[core.Tensor] | None = None) -> Any:
        """Run on what the input handles hold, and fill the output handles; or on `inputs`, and return the outputs."""
        given = self._held() if inputs is None else list(inputs)
        if not all(isinstance(x, core.Tensor) for x in given):
            raise TypeError("run takes a list of paddle.Tensor; give NumPy arrays to the input handles")
        for handle in self._outputs:
            handle._slot.value = None
        _notify(self._input_hooks, "feed", self._inputs, given)
        with using(recorder=None), _profiled() if self._profile else nullcontext():
            outputs = self._compiled.fitting(given).run(given, threads=self._threads, device=self._device)
        _notify(self._output_hooks, "fetch", self._compiled.model.program.outputs, outputs)
        for handle, value in zip(self._outputs, outputs, strict=True):
            handle._slot.value = value
        return None if inputs is None else outputs

    def clone(self) -> Predictor:
        """A predictor with handles of its own, on the same weights and plans."""
        twin = copy.copy(self)
        twin._make_handles()
        return twin

    def try_shrink_memory(self) -> int:
        """Give back the host memory that is kept for later runs, and return how many bytes that was."""
        return POOL.release()

    def clear_intermediate_tensor(self) -> None:
        """A run keeps no intermediate tensor, so there is nothing to do."""

    def register_input_hook(self, hook: Hook) -> None:
        """Call `hook("feed", name, tensor)` for each input. Ops are fused, so those between are not seen."""
        self._input_hooks.append(hook)

    def register_output_hook(self, hook: Hook) -> None:
        """Call `hook("fetch", name, tensor)` for each output."""
        self._output_hooks.append(hook)


@contextmanager
def _profiled() -> Iterator[None]:
    from paddle.profiler.profiler_statistic import SortedKeys, SummaryView, listening, summarize

    with listening() as events:
        yield
    own = [event for event in events if event.thread == threading.get_ident()]
    print(summarize(own, SortedKeys.CPUTotal, False, False, "ms", [SummaryView.KernelView, SummaryView.OperatorView]))


def _notify(hooks: list[Hook], op: str, names: Any, tensors: Sequence[core.Tensor]) -> None:
    for hook in hooks:
        for name, tensor in zip(names, tensors):
            hook(op, name, tensor)


class PredictorPool:
    """`size` predictors that share one copy of the weights."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"a pool needs at least one predictor, not {size}")
        first = Predictor(config)
        self._predictors = [first, *[first.clone() for _ in range(size - 1)]]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ValueError(f"the pool has {len(self._predictors)} predictors, so there is none at index {index}")
        return self._predictors[index]

    retrive = retrieve  # its spelling before Paddle 2.6


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)
