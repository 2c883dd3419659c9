"""From a generator and its parameters to machine code, through the disk cache."""

from __future__ import annotations

import functools
import itertools
import os
import weakref
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from yuloh.compiler import cache
from yuloh.compiler.llvm_text import render
from yuloh.compiler.loop_ir import Kernel
from yuloh.compiler.target import Target
from yuloh.core.cache import Cache
from yuloh.core.locks import fork_safe_lock
from yuloh.graph import inspection

Generator = Callable[..., None]

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()

# LLVM is not thread-safe, and a fork in the middle of a compilation would leave the child's copy of it broken.
_LOCK = fork_safe_lock()

_PAGES_BYTES = 16 << 10  # what a library takes beside its code
_serials = itertools.count()
_unused: list[Any] = []  # libraries to unload. A finalizer must not wait for the lock
_spoilt: list[Any] = []  # linkers that have failed. On Windows one then fails for good, but its code is still in use


class Code:
    """Machine code in memory, where it stays as long as this object lives."""

    def __init__(self, image: bytes) -> None:
        while _unused:
            _unused.pop().close()
        builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process().export_symbol("kernel")
        try:
            library = builder.link(_linker(), f"kernel{next(_serials)}")
        except RuntimeError:
            _spoilt.append(_linker())
            _linker.cache_clear()
            raise
        self.address = int(library["kernel"])
        self.nbytes: int = len(image) + _PAGES_BYTES
        weakref.finalize(self, _unused.append, library).atexit = False


RECENT: Cache[Code] = Cache(128 << 20, lambda code: code.nbytes)
_LOADED: weakref.WeakValueDictionary[Any, Code] = weakref.WeakValueDictionary()  # also what only plans still hold


def load(target: Target, generator: Generator, *parameters: Any) -> Code:
    """Compile `generator(kernel, *parameters)`, once. The `repr` of the parameters must identify them."""
    key = (target, generator, parameters)
    code = RECENT.get(key)
    if code is None:
        with _LOCK:
            code = _LOADED[key] = _LOADED.get(key) or Code(_object_code(target, generator, parameters))
        RECENT.put(key, code)
    return code


def _object_code(target: Target, generator: Generator, parameters: tuple[Any, ...]) -> bytes:
    identity = (llvm.llvm_version_info, target, generator.__module__, generator.__name__, parameters)
    return cache.cached(identity, lambda: compile_object(target, generator, parameters))


@functools.cache
def _machine(target: Target) -> Any:
    family = llvm.Target.from_triple(target.triple)
    # On Windows the linker may put constants and the C library any distance from the code. Its Arm form has
    # no relocations for the large model.
    reloc, model = ("static", "large") if target.is_x86 and "windows" in target.triple else ("pic", "small")
    return family.create_target_machine(target.cpu, target.features, opt=2, reloc=reloc, codemodel=model, jit=True)


class _Text:
    """A stage that LLVM checks by itself, and that is only written out if a listener prints it."""

    def __init__(self, write: Callable[[], str]) -> None:
        self._write = write

    def __str__(self) -> str:
        return self._write()

    def verify(self) -> None:
        pass


def compile_object(target: Target, generator: Generator, parameters: tuple[Any, ...]) -> bytes:
    kernel = Kernel(target)
    generator(kernel, *parameters)
    return machine_code(target, render(kernel), kernel.is_tight)


def machine_code(target: Target, text: str, is_tight: bool) -> bytes:
    """The object file of a module in LLVM's assembly. A tight one needs few passes."""
    machine = _machine(target)
    with llvm.parse_assembly(text) as module:
        module.triple = target.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        inspection.finished("emit", _Text(lambda: text))
        # The kernels are already vectorised and unrolled as they should be.
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        passes = llvm.create_pass_builder(machine, options)
        pipeline = _few_passes() if is_tight else passes.getModulePassManager()
        pipeline.run(module, passes)
        inspection.finished("machine code", _Text(lambda: machine.emit_assembly(module.clone())))
        return bytes(machine.emit_object(module))


def _few_passes() -> Any:
    pipeline = llvm.create_new_module_pass_manager()
    pipeline.add_sroa_pass()
    pipeline.add_simplify_cfg_pass()
    pipeline.add_loop_rotate_pass()
    pipeline.add_simplify_cfg_pass()
    return pipeline


@functools.cache
def _linker() -> Any:
    # JITLink keeps an object's sections together, so its constants are always within reach. It lacks Windows.
    return llvm.create_lljit_compiler(use_jit_link=os.name != "nt")
