"""Loading a library of ops, and giving each a function."""

from __future__ import annotations

import ctypes
import functools
import inspect
import keyword
import os
import pkgutil
import re
import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.utils.cpp_extension import messages
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.ops import custom

IS_WINDOWS = os.name == "nt"

_ADDRESS = ctypes.c_void_p
_KINDS = {"bool": "bool", "int": "i32", "int64_t": "i64", "float": "f32", "double": "f64", "std::string": "str"}
_KINDS |= {f"std::vector<{name}>": f"{kind}[]" for name, kind in _KINDS.items()}


def _mapped(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_mapped(function, kind, item) for item in value]
    return function(value) if isinstance(value, kind) else value


class _Library:
    """The three C functions that `include/yuloh/registry.h` puts in each library. It is never unloaded."""

    def __init__(self, path: str) -> None:
        # Lazily, since sources often name CUDA functions in branches that a CPU never takes.
        library = ctypes.CDLL(path, 0 if IS_WINDOWS else os.RTLD_LAZY)
        if not hasattr(library, "yuloh_call_1"):
            raise OSError(f"{path} was not built by this version of yuloh; build it again from its sources")
        self._call = ctypes.CFUNCTYPE(_ADDRESS, _ADDRESS, _ADDRESS)(("yuloh_call_1", library))
        self._free = ctypes.CFUNCTYPE(None, _ADDRESS)(("yuloh_free_1", library))
        self._answer = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS)(("yuloh_answer_1", library))
        self._host = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS)(self._serve)

    def ask(self, label: str, request: Any) -> Any:
        message = messages.Message(request)
        reply = self._call(message, self._host)
        try:
            answer = messages.read(_ADDRESS.from_address(reply).value or 0)
        finally:
            self._free(reply)
        if isinstance(answer, OSError):
            raise OSError(f"{label}: {answer}")
        return answer

    def _serve(self, request: int, slot: int) -> None:
        """Run one of Paddle's ops for a kernel."""
        try:
            name, arguments = messages.read(request)
            with using(recorder=None, grad_enabled=False, autocast=None):
                results = pkgutil.resolve_name(f"paddle._C_ops:{name}")(*_mapped(from_array, np.ndarray, arguments))
            answer = messages.Message(_mapped(array_of, Tensor, results))
        except Exception as error:
            answer = messages.Message(error)
        self._answer(slot, answer)

    def function(self, label: str, number: int, which: int, arguments: list[Any]) -> Any:
        return self.ask(label, [number, which, arguments])


def _attributes(label: str, declarations: list[str]) -> dict[str, str]:
    parts = ["".join(each.split()).partition(":") for each in declarations]
    for name, _, kind in parts:
        if kind not in _KINDS:
            raise TypeError(f"{label}: its attribute {name} must have one of the types {', '.join(_KINDS)}")
    return {name: _KINDS[kind] for name, _, kind in parts}


def _attach(op: custom.Definition, gradient: custom.Definition) -> None:
    inputs, outputs = ({slot.name for slot in slots} for slots in (op.inputs, op.outputs))
    strangers = {slot.name for slot in gradient.inputs} - inputs - outputs - {f"{name}@GRAD" for name in outputs}
    strangers |= {slot.name for slot in gradient.outputs} - {f"{name}@GRAD" for name in inputs}
    if strangers := strangers | gradient.attributes.keys() - op.attributes.keys():
        raise ValueError(f"{gradient}: it names {', '.join(sorted(strangers))}, which {op} does not have")
    op.gradient = gradient


@functools.cache
def _definitions(path: str) -> dict[str, custom.Definition]:
    library, found = _Library(path), {}
    for number, (name, order, inputs, outputs, attrs, pairs, has) in enumerate(library.ask(path, None)):
        label = name + "_grad" * order
        if not has[0] or any(source not in inputs or target not in outputs for source, target in pairs):
            raise ValueError(f"{label}: it needs SetKernelFn, and SetInplaceMap may only pair its inputs and outputs")
        kernel, shapes, types = (functools.partial(library.function, label, number, which) for which in range(3))
        found[name, order] = custom.Definition(
            label,
            list(map(custom.Slot, inputs)),
            list(map(custom.Slot, outputs)),
            _attributes(label, attrs),
            {outputs.index(target): inputs.index(source) for source, target in pairs},
            kernel,
            shapes if has[1] else None,
            types if has[2] else None,
        )
    for (name, order), op in found.items():
        if (name, order + 1) in found:
            _attach(op, found[name, order + 1])
    return {name: op for (name, order), op in found.items() if not order}


def load_op_meta_info_and_register_op(lib_filename: str) -> list[str]:
    """Load a library that `load` or `setup` built, so that saved models can use its ops. Returns their names."""
    found = _definitions(os.path.abspath(lib_filename))
    custom.LOADED.update(found)
    return list(found)


def _function(op: custom.Definition) -> Callable[..., Any]:
    names: list[str] = []
    for declared in [*[slot.name for slot in op.inputs], *op.attributes]:
        name = re.sub(r"\W|^(?=\d)", "_", declared.lower())
        while name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    signature = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])

    def function(*args: Any, **kwargs: Any) -> Any:
        given, count = signature.bind(*args, **kwargs).args, len(op.inputs)
        outputs = custom.call(op, given[:count], dict(zip(op.attributes, given[count:])))
        results = list(map(custom.Slot.packed, op.outputs, outputs))
        return results[0] if len(results) == 1 else results

    function.__name__ = function.__qualname__ = op.name
    vars(function)["__signature__"] = signature
    return function


def functions_of(path: str) -> dict[str, Callable[..., Any]]:
    """Load a library. The modules that `setup` has installed call this, so it must stay."""
    return {name: _function(custom.LOADED[name]) for name in load_op_meta_info_and_register_op(path)}


def run_cmd(command: str, verbose: bool = False) -> int:
    """Run a line of the shell, as Paddle's build scripts do. Its output is shown if `verbose`."""
    if status := subprocess.run(command, shell=True, stdout=None if verbose else subprocess.DEVNULL).returncode:
        raise RuntimeError(f"`{command}` ended with the status {status}")
    return status
