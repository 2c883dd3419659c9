"""Call the functions that compute with empty, negative, huge, mistyped and out-of-range arguments, one at a time.

python tools/sweep_arguments.py [--unclear] [--generated] [PATTERN ...]

Each call must return or raise, within the caps on time and memory. It starts from a call that works: that of the
docstring's example, one written out in working_calls.py, or else a guess. What it returns is then used: a result
differentiated, a layer called, an optimizer stepped. Saving, training and serving go through working_jobs.py, in a
scratch folder. What touches the network, or starts processes, is left out.
"""

import argparse
import collections
import contextlib
import fnmatch
import importlib
import inspect
import io
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import traceback
import warnings

import numpy as np
import working_jobs
from working_calls import differentiable, guesses, on_sequences, starts, uses

import paddle
from yuloh.core import kernels
from yuloh.runtime import planner

NAMESPACES = """
    tensor tensor.windows Tensor fft signal sparse sparse.nn sparse.nn.functional distribution compat compat.nn
    compat.nn.functional nn nn.functional nn.initializer nn.utils nn.quant static.nn autograd amp optimizer optimizer.lr
    regularizer io metric geometric vision.ops vision.transforms audio.functional audio.features text.viterbi_decode
    incubate incubate.nn incubate.nn.functional incubate.optimizer incubate.autograd
""".split()
LEFT_OUT = {"MmapStorage", "read_file"}
# Any name will do, and as many iterations, layers or processes as are asked for.
UNBOUNDED = """
    name niter power_iters max_step_num loop_vars num_iters num_layers num_encoder_layers num_decoder_layers num_workers
""".split()
SECONDS, MEMORY = 2, 2 << 30  # of processor time, so that a busy machine does not count
ODD = [None, -1, 0, -(2**40), 2**31, 2**40, 2**70, 1.5, np.nan, "x", [], [-7, 0], [2**40] * 2, [[1], 2], object()]
# Exceptions that Python raised on the way, which tell the user little.
UNCLEAR = (KeyError, ZeroDivisionError, RecursionError, UnboundLocalError, StopIteration)


class Overtime(BaseException):
    pass


def interrupt(*_):
    raise Overtime


def is_unclear(error):
    return isinstance(error, UNCLEAR) and not traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise ")


def variants(value):
    yield from ODD
    if isinstance(value, (list, tuple)) and value:
        for changed in variants(value[0]):
            yield [changed, *value[1:]]
    elif isinstance(value, paddle.Tensor) and not value.is_sparse():
        shapes = [[], [0], [0, *value.shape[1:]], [*value.shape[:-1], 0], [*value.shape, 3], [*value.shape[:-1], 7]]
        yield from (paddle.ones(shape, value.dtype) for shape in shapes)
        yield from (value.astype(dtype) for dtype in ("bool", "uint8", "int64", "bfloat16", "complex64"))
        extremes = (np.nan, np.inf, -3e38) if value.is_floating_point() else (-9, 2**31 - 1, -(2**40), 2**40)
        yield from (paddle.full_like(value, extreme) for extreme in extremes)
    else:
        yield from (paddle.ones([0], "int64"), paddle.full([1], 2**40, "int64"), paddle.ones([2, 2]))


def attempt(function, parameters, values):
    positional, named = [], {}
    for p in parameters:
        value = values.get(p.name, () if p.kind is p.VAR_POSITIONAL else p.default)
        if p.kind is p.VAR_POSITIONAL:
            positional += value if isinstance(value, (list, tuple)) else [value]
        elif p.kind is p.KEYWORD_ONLY:
            named[p.name] = value
        else:
            positional.append(value)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        for use in uses(function(*map(differentiable, positional), **named)):
            try:
                use()
            except Exception as error:
                if type(error) is AssertionError:
                    raise
    except Overtime:
        return "hang", ""
    except Exception as error:
        # The engine's own invariants are plain assertions.
        kind = "broken" if type(error) is AssertionError else "unclear" if is_unclear(error) else "raised"
        return kind, f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "returned", ""


def sweep(path, function, pipe, folder):
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, interrupt)
    warnings.simplefilter("ignore")
    sys.stdout = io.StringIO()
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    function = on_sequences(function) if path.startswith("static.nn.sequence_") else function
    start = next(
        (s for s in starts(path, function, parameters) if attempt(function, parameters, s)[0] == "returned"), None
    )
    pipe.send(("started" if start is not None else "unstarted", ""))
    start = next(guesses(parameters)) if start is None else start
    for p in parameters:
        for value in () if p.name in UNBOUNDED else variants(start.get(p.name, p.default)):
            is_tensor = isinstance(value, paddle.Tensor)
            shown = f"{value._spec} of {value.numpy().flat[:1]}" if is_tensor else repr(value)[:40]
            pipe.send(("trying", f"{p.name}={shown}"))
            pipe.send(attempt(function, parameters, start | {p.name: value}))


def outcomes(path, function, folder):
    """Each outcome, with its arguments. The calls run in a process of their own, so that a crash is seen."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=sweep, args=(path, function, theirs, folder))
    child.start()
    theirs.close()
    trying = ""
    with contextlib.suppress(EOFError):
        while ours.poll(30 * SECONDS):
            kind, text = ours.recv()
            if kind == "trying":
                trying = text
            else:
                yield kind, f"{trying}  {text}"
        child.kill()
    child.join()
    if child.exitcode:
        yield "hang" if child.exitcode == -signal.SIGKILL else "crash", f"{trying}  exit status {child.exitcode}"


def public_callables():
    yield from ((f"jobs.{name}", getattr(working_jobs, name)) for name in working_jobs.__all__)
    for namespace in NAMESPACES:
        owner = paddle.Tensor if namespace == "Tensor" else importlib.import_module(f"paddle.{namespace}")
        own = [name for name, value in vars(owner).items() if name[0] != "_" or name.endswith("__")]
        for name in getattr(owner, "__all__", own):
            value = getattr(owner, name)
            is_ours = callable(value) and str(getattr(value, "__module__", "")).startswith(("paddle", "yuloh"))
            if is_ours and name not in LEFT_OUT:
                yield f"{namespace}.{name}", value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'nn.functional.*'")
    parser.add_argument(
        "--unclear",
        action="store_true",
        help="also list the errors that name no cause, and the functions that no call worked on",
    )
    parser.add_argument("--generated", action="store_true", help="run on generated kernels, however small the call")
    args = parser.parse_args()
    if args.generated:
        kernels._SMALL = planner.LEAST_ELEMENTS = planner._LEAST_PRODUCTS = 1
        paddle.ones([2]).exp()  # which loads LLVM
    for name in ("ml_dtypes", "scipy.linalg", "scipy.sparse", "scipy.special", "scipy.fft"):
        importlib.import_module(name)  # once, rather than in each child
    counts, seen = collections.Counter(), set()
    for path, function in [*public_callables()]:
        if any(fnmatch.fnmatch(path, pattern) for pattern in args.patterns) and function not in seen:
            seen.add(function)
            with tempfile.TemporaryDirectory() as folder:
                found = list(outcomes(path, function, folder))
            for kind, text in found:
                counts[kind] += 1
                if kind in ("crash", "hang", "broken") or (kind in ("unclear", "unstarted") and args.unclear):
                    print(f"{kind:10}{path}  {text}"[:200], flush=True)
    print(f"{len(seen)} functions and classes:", ", ".join(f"{count} {kind}" for kind, count in counts.items()))
    return int(bool(counts["crash"] + counts["hang"] + counts["broken"]))


if __name__ == "__main__":
    sys.exit(main())
