"""From a generator and its parameters to the address of machine code, through the disk cache."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import platformdirs

import yuloh
from yuloh.compiler.llvm_text import render
from yuloh.compiler.loop_ir import Kernel
from yuloh.compiler.target import Target

Generator = Callable[..., None]

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()

# LLVM is not thread-safe, and a fork in the middle of a compilation would leave the child's copy of it broken.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)

_ADDRESSES: dict[tuple[Any, ...], int] = {}
_LIBRARIES: list[Any] = []  # machine code lives as long as its library


def address_of(target: Target, generator: Generator, *parameters: Any) -> int:
    """Compile `generator(kernel, *parameters)`, once. The `repr` of the parameters must identify them."""
    key = (target, generator, parameters)
    address = _ADDRESSES.get(key)
    if address is None:
        with _LOCK:
            if key not in _ADDRESSES:
                _ADDRESSES[key] = _link(_object_code(target, generator, parameters))
            address = _ADDRESSES[key]
    return address


def cache_folder() -> Path:
    return Path(os.environ.get("YULOH_CACHE_DIR") or platformdirs.user_cache_dir("yuloh"), "kernels")


def _object_code(target: Target, generator: Generator, parameters: tuple[Any, ...]) -> bytes:
    identity = (_source_hash(), llvm.llvm_version_info, target, generator.__module__, generator.__name__, parameters)
    name = hashlib.sha256(repr(identity).encode()).hexdigest()
    path = cache_folder() / name[:40]
    # The cache only saves time: a file that is missing, damaged or cannot be written changes nothing else.
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _checksum(name, stored[32:]):
            return stored[32:]
    code = compile_object(target, generator, parameters)
    with contextlib.suppress(OSError):
        _write(path, _checksum(name, code) + code)
    return code


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)


@functools.cache
def _source_hash() -> str:
    digest = hashlib.sha256(yuloh.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _machine(target: Target) -> Any:
    family = llvm.Target.from_triple(target.triple)
    return family.create_target_machine(target.cpu, target.features, opt=2, reloc="pic", codemodel="small", jit=True)


def compile_object(target: Target, generator: Generator, parameters: tuple[Any, ...]) -> bytes:
    kernel = Kernel(target)
    generator(kernel, *parameters)
    machine = _machine(target)
    with llvm.parse_assembly(render(kernel)) as module:
        module.triple = target.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        # The kernels are already vectorised and unrolled as they should be.
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        passes = llvm.create_pass_builder(machine, options)
        pipeline = _few_passes() if kernel.is_tight else passes.getModulePassManager()
        pipeline.run(module, passes)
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


def _link(code: bytes) -> int:
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol("kernel")
    _LIBRARIES.append(builder.link(_linker(), f"kernel{len(_LIBRARIES)}"))
    return int(_LIBRARIES[-1]["kernel"])
