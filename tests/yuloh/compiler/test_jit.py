import ctypes
import multiprocessing
import os
import weakref

import llvmlite.binding as llvm
import pytest

from yuloh.compiler import cache, jit
from yuloh.compiler.cache import cache_folder
from yuloh.compiler.kernels import depthwise, fused, gemm, levels, packing, pooling, thin, threads, transpose, winograd
from yuloh.compiler.kernels.fused import ADJACENT, STRIDED, Access, Output, Program, Step
from yuloh.compiler.target import Target
from yuloh.compiler.terms import LOAD, REDUCE
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Counts compilations, with an empty cache."""
    monkeypatch.setenv("YULOH_CACHE_DIR", str(tmp_path))
    seen, compile_object = [], jit.compile_object
    monkeypatch.setattr(jit, "compile_object", lambda *arguments: seen.append(arguments) or compile_object(*arguments))
    return seen


def code(kind="sum"):
    return jit._object_code(host.target(), pooling.pool_kernel, (kind,))


def test_a_kernel_is_compiled_once_for_each_set_of_parameters(compilations):
    assert code() == code() != code("max")
    assert len(compilations) == len(list(cache_folder().iterdir())) == 2


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"!" + data[100:]]
)
def test_a_damaged_file_is_replaced(compilations, damage):
    whole = code()
    (path,) = cache_folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert code() == code() == whole
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_only_costs_time(compilations):
    cache_folder().touch()
    assert code() == code()
    assert len(compilations) == 2


def test_a_full_cache_drops_what_was_used_longest_ago(compilations, monkeypatch):
    def store(number):
        made = []
        cache.cached((number,), lambda: made.append(1) or bytes(5000))
        return bool(made)

    monkeypatch.setattr(cache, "LIMIT_BYTES", 8 * 8192)
    assert all(map(store, range(7)))
    (cache_folder() / "yuloh-draft-1").mkdir()
    (cache_folder() / "notes.txt").touch()
    for path in cache_folder().iterdir():
        os.utime(path, (1e9, 1e9))
    assert not store(3) and all(map(store, range(7, 13)))
    assert len(list(cache_folder().iterdir())) == 8 and (cache_folder() / "notes.txt").exists()
    assert not any(map(store, [3, *range(7, 13)])) and store(0)


def rewrite_and_read(number):
    """Each process keeps removing the one entry that the others are writing and reading."""
    for _ in range(60):
        if cache.cached(("shared",), lambda: bytes(range(256)) * 400) != bytes(range(256)) * 400:
            return False
        for path in cache_folder().glob("?" * 40):
            path.unlink(missing_ok=True)
    return True


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_processes_may_share_a_cache(compilations):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(rewrite_and_read, range(4)) == [True] * 4
    assert not any(path.is_dir() for path in cache_folder().iterdir())


SOFTMAX_PART = Program(
    (Access("f32", STRIDED, False), Access("f32", ADJACENT, False)),
    (
        Step(LOAD, "f32", (), 0),
        Step(ew.exp, "f32", (0,)),
        Step(REDUCE, "f32", (1,), reduce.sum),
        Step(ew.divide, "f32", (1, 2)),
    ),
    (Output(1, 3),),
    reduces_lanes=True,
)


@pytest.mark.parametrize(
    "target",
    [
        Target("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f,+avx512bw,+avx512bf16,+avx512vnni,+f16c", 16, 32),
        Target("aarch64-unknown-linux-gnu", "generic", "+dotprod,+bf16", 4, 32),
    ],
    ids=["avx512", "neon"],
)
def test_every_kind_of_kernel_compiles_for_other_processors(target):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    kernels = [
        (gemm.gemm_kernel, packing.Tile(6, 4, target.lanes, "f32"), "f32", "table", "int8"),
        *[
            (gemm.gemm_kernel, packing.Tile(8, 3, target.lanes, element), "i8", "converted", "float32")
            for element in target.with_dots().dots
        ],
        (packing.pack_kernel, 4 * target.lanes, target.lanes, "f32", "f16", "depth"),
        (thin.scaled_rows_kernel, 4, 4, "f32", "bf16"),
        (thin.inner_products_kernel, 1, 4, "f32", levels.Format(4, "f16", True)),
        (winograd.transform_kernel, target.lanes, winograd.transforms(4).output, False),
        (fused.fused_kernel, SOFTMAX_PART),
        (pooling.unpool_kernel, "max"),
        (transpose.transpose_kernel, "bf16", "f32"),
        (threads.walk_kernel, 32, 16, 4 << 20),
        (threads.work_kernel,),
    ]
    # llvmlite can only assemble for the host's own family, and this kernel holds an empty line of assembly.
    if target.is_x86 == host.target().is_x86:
        kernels.append((depthwise.depthwise_kernel, target.lanes, 3, 1, 1, 1))
    for generator, *parameters in kernels:
        assert jit.compile_object(target, generator, tuple(parameters)).startswith(b"\x7fELF")


@pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")
@pytest.mark.parametrize("opened", ["folder", "file", "owner"])
def test_code_that_others_could_have_written_is_not_loaded(compilations, monkeypatch, opened):
    code()
    (path,) = cache_folder().iterdir()
    if opened != "owner":
        (path if opened == "file" else path.parent).chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(path, 1234, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 1234567)
    code()
    assert len(compilations) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs a list of users")
def test_the_folder_is_found_from_the_home_if_there_is_one(compilations, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("YULOH_CACHE_DIR", "~/x")
    assert cache_folder() == tmp_path / "x" / "kernels"
    for name in ("HOME", "XDG_CACHE_HOME", "YULOH_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert cache_folder() is None and code() == code()


def test_a_failed_link_spoils_no_other_kernel():
    before = jit.Code(code())
    with llvm.parse_assembly(
        "declare void @absent()\ndefine void @kernel() nounwind { call void @absent()\nret void }"
    ) as module:
        broken = jit._machine(host.target()).emit_object(module)
    with pytest.raises(RuntimeError):
        jit.Code(broken)
    assert jit.Code(code("max")).address not in (0, before.address)


def test_code_is_unloaded_with_its_last_holder():
    def kernel(k):
        k.result = k.index(7)

    code = jit.load(host.target(), kernel)
    seen = weakref.ref(code)
    jit.RECENT.clear()
    assert jit.load(host.target(), kernel) is code
    assert ctypes.CFUNCTYPE(ctypes.c_int64)(code.address)() == 7
    jit.RECENT.clear()
    del code
    assert seen() is None and jit._unused
