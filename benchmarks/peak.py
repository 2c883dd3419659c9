"""Time single kernels for each level of instructions, as shares of this machine's peak arithmetic and bandwidth.

python benchmarks/peak.py ['gemm/*' ...] [--cpus host avx2] [--threads 1]
"""

import argparse
import fnmatch
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import paddle
import paddle.nn.functional as F
from yuloh.compiler.loop_ir import F32, Kernel
from yuloh.compiler.schedule import Launch, Schedule
from yuloh.devices.cpu import host
from yuloh.graph.builder import trace
from yuloh.runtime import native
from yuloh.runtime.executable import Executable

FAR_BYTES = 256 << 20  # more than any cache holds


class Row(NamedTuple):
    """`function` takes the operands, then the weights. Weights that are not `constant` come from far memory."""

    name: str
    function: Callable[..., Any]
    operands: list[tuple[tuple[int, ...], str]]
    weights: list[tuple[tuple[int, ...], str]] = []
    products: int = 0
    constant: bool = True
    narrow: str | None = None


def product_rows() -> Iterator[Row]:
    sizes = [(128, 768, 3072), (128, 3072, 768), (128, 576, 192), (1024, 256, 256), (64, 784, 512), (2000, 50, 50)]
    for m, k, n in sizes:
        for dtype in ("float32", "bfloat16", "float16", "float64"):
            x, y, name = ((m, k), dtype), ((k, n), dtype), f"{dtype}/{m}x{k}x{n}"
            yield Row(f"gemm/{name}", paddle.matmul, [x, y], [], m * k * n)
            yield Row(f"gemm_nt/{name}", lambda x, y: x @ y.T, [x, ((n, k), dtype)], [], m * k * n)
            yield Row(f"gemm_tn/{name}", lambda x, y: x.T @ y, [((k, m), dtype), y], [], m * k * n)
        x, y = ((m, k), "float32"), ((k, n), "float32")
        for narrow in ("float32", "bfloat16"):
            yield Row(f"packed/{narrow}/{m}x{k}x{n}", paddle.matmul, [x], [y], m * k * n, narrow=narrow)
        levels = [((m, k), "int8")], [((k, n), "int8")]
        yield Row(f"packed/int8/{m}x{k}x{n}", lambda x, y: x.float() @ y.float(), *levels, m * k * n, narrow="int8")


def thin_rows() -> Iterator[Row]:
    for k, n in [(576, 192), (576, 1536), (1536, 576), (4096, 4096)]:
        for m in (1, 4, 16):
            for dtype in ("float32", "bfloat16", "float16"):
                x, name = ((m, k), dtype), f"{dtype}/{m}x{k}x{n}"
                yield Row(f"thin/{name}", paddle.matmul, [x], [((k, n), dtype)], m * k * n, False)
                yield Row(f"thin_nt/{name}", lambda x, y: x @ y.T, [x], [((n, k), dtype)], m * k * n, False)
        for m in (1, 4, 16, 128):
            x = ((m, k), "float32")
            for dtype, per_byte in (("int8", 1), ("int4", 2)):
                for size, groups in ((-1, ()), (64, (k // 64,))):

                    def function(x: Any, weight: Any, scale: Any, dtype: str = dtype, size: int = size) -> Any:
                        return paddle.nn.quant.weight_only_linear(x, weight, None, scale, dtype, group_size=size)

                    weights = [((n // per_byte, k), "int8"), ((*groups, n), "float32")]
                    name = f"quantized/{dtype}{'_groups' if groups else ''}/{m}x{k}x{n}"
                    yield Row(name, function, [x], weights, m * k * n, False)


def convolution_rows() -> Iterator[Row]:
    plain = [(3, 64, 224, 7, 2), (64, 256, 56, 1, 1), (256, 64, 56, 1, 1), (1024, 256, 14, 1, 1), (16, 96, 112, 1, 1)]
    plain += [(144, 24, 56, 1, 1), (128, 128, 56, 3, 2), (96, 24, 184, 3, 1), (64, 64, 56, 3, 1), (256, 256, 14, 3, 1)]
    depthwise = [(32, 32, 112, 3, 1), (96, 96, 112, 3, 2), (144, 144, 56, 3, 1), (576, 576, 14, 3, 1)]
    depthwise += [(240, 240, 40, 5, 1), (24, 24, 96, 3, 1)]
    for family, shapes in (("conv", plain), ("depthwise", depthwise)):
        for inputs, outputs, side, window, step in shapes:
            groups = inputs if family == "depthwise" else 1

            def function(x: Any, weight: Any, bias: Any, how: tuple[int, ...] = (step, window // 2, 1, groups)) -> Any:
                return F.relu(F.conv2d(x, weight, bias, *how, data_format="NHWC"))

            weights = [((outputs, inputs // groups, window, window), "float32"), ((outputs,), "float32")]
            products = (side // step) ** 2 * math.prod(weights[0][0])
            for narrow in ("float32", "bfloat16")[: 1 + (groups == 1)]:
                name = f"{family}/{narrow}/{inputs}x{side}x{side}_to_{outputs}_by_{window}_step_{step}"
                yield Row(name, function, [((1, side, side, inputs), "float32")], weights, products, narrow=narrow)


def fused_rows() -> Iterator[Row]:
    functions: dict[str, Callable[..., Any]] = {"add": lambda x: x + x, "gelu": F.gelu, "silu": F.silu}
    functions |= {"softmax": F.softmax, "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:])}
    functions |= {"column_sum": lambda x: x.sum(0), "transpose": lambda x: x.T.reshape([-1])}
    for name, function in functions.items():
        for dtype in ("float32", "bfloat16", "float16"):
            for shape in ((128, 768), (2048, 50)):
                yield Row(f"fused/{dtype}/{name}_{shape[0]}x{shape[1]}", function, [(shape, dtype)])


def sample(shape: tuple[int, ...], dtype: str) -> Any:
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return paddle.to_tensor(values * 30 if dtype == "int8" else values).astype(dtype)


def fastest(runs: list[Callable[[], Any]], threads: int, seconds: float = 0.25) -> list[float]:
    """Nearly the least time of each, in alternating rounds. A thread's own time hardly feels other processes."""
    clock, times = time.thread_time if threads == 1 else time.perf_counter, [list[float]() for _ in runs]
    for run in runs:
        run()
    end, rounds = clock() + seconds * len(runs), 0
    while clock() < end or rounds < 3:
        rounds += 1
        for i, run in enumerate(runs):
            for _ in range(2):
                start = clock()
                run()
                times[i].append(clock() - start)
    return [sorted(each)[1 + len(each) // 20] for each in times]  # a virtual machine's clock now and then skips


def arithmetic_kernel(k: Kernel) -> None:
    k.task()
    place = k.pointer(k.word())
    sums = [k.variable((place + i).load(k.target.lanes)) for i in range(12)]
    factor = place.load(k.target.lanes)
    with k.loop(0, 10_000):
        for total in sums:
            total.set(k.fma(factor, factor, total.get()))
    for total in sums:
        place.store(place.load(k.target.lanes) * total.get())


def reading_kernel(k: Kernel) -> None:
    task, lanes = k.task(), k.target.lanes
    out, start = k.pointer(k.word()), k.pointer(k.word()) + task * (FAR_BYTES // 64)
    sums = [k.variable(k.constant(0.0, F32, lanes)) for _ in range(4)]
    with k.loop(0, FAR_BYTES // 256, lanes) as at:
        for i, total in enumerate(sums):
            total.set(total.get() + (start + at + i * (FAR_BYTES // 256)).load(lanes))
    out.store(functools.reduce(lambda a, b: a + b, [total.get() for total in sums]))


def peaks(threads: int) -> tuple[float, float]:
    """Products of float32 numbers, and bytes read from far memory, in a second."""
    plans = []
    for kernel in (arithmetic_kernel, reading_kernel):
        schedule = Schedule(host.targets()["host"], {}, native._evaluate)
        words = [schedule.zeros(64), schedule.address(schedule.constant(np.ones(FAR_BYTES // 4, np.float32)))]
        schedule.steps.append(Launch("peak", schedule.function(kernel), words, 16))
        plans.append(functools.partial(native.plan_of(schedule, [], []).run, [], None, threads))
    arithmetic, reading = [fastest([plan], threads)[0] for plan in plans]
    return 16 * 10_000 * 12 * schedule.target.lanes / arithmetic, FAR_BYTES / reading


def measure(row: Row, cpus: list[str], threads: int) -> tuple[list[float], int]:
    """The seconds that a call takes on each level, and the bytes of its weights."""
    operands, weights = [sample(*spec) for spec in row.operands], [sample(*spec) for spec in row.weights]
    nbytes = sum(weight._spec.size * weight.dtype.itemsize for weight in weights)
    copies = 1 if row.constant else max(1, min(FAR_BYTES // nbytes, 2 * 10**10 // row.products))
    given = [] if row.constant else [weight.clone() for _ in range(copies) for weight in weights]

    def every_copy(*inputs: Any) -> list[Any]:
        first, rest = inputs[: len(operands)], inputs[len(operands) :] or weights
        return [row.function(*first, *rest[i * len(weights) : (i + 1) * len(weights)]) for i in range(copies)]

    graph = trace(every_copy, [x._spec for x in (*operands, *given)], lambda op: False)
    executables = [Executable(graph, frozen=True, target=host.targets()[cpu], weights=row.narrow) for cpu in cpus]
    runs = [functools.partial(executable.run, [*operands, *given], threads) for executable in executables]
    return [seconds / copies for seconds in fastest(runs, threads)], nbytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--cpus", nargs="+", default=["host"], choices=list(host.targets()))
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    arithmetic, bandwidth = peaks(args.threads)
    print(f"peak: {arithmetic * 2e-9:.0f} GFLOP/s in float32, and {bandwidth * 1e-9:.1f} GB/s")
    print(f"for each of {', '.join(args.cpus)}: time, share of the FLOP/s, and for far weights share of the GB/s")
    for row in (*product_rows(), *thin_rows(), *convolution_rows(), *fused_rows()):
        if any(fnmatch.fnmatch(row.name, pattern) for pattern in args.patterns):
            times, nbytes = measure(row, args.cpus, args.threads)
            print(f"{row.name:52}", end="")
            for seconds in times:
                print(f"{seconds * 1e6:10.1f} us", end="")
                print(f"{row.products / seconds / arithmetic:6.0%}" if row.products else " " * 6, end="")
                print(" " * 6 if row.constant else f"{nbytes / seconds / bandwidth:6.0%}", end="")
            print(flush=True)


if __name__ == "__main__":
    main()
