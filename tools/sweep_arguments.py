"""Call the functions that compute with empty, negative, huge, mistyped and out-of-range arguments, one at a time.

python tools/sweep_arguments.py [--unclear] [--generated] [PATTERN ...]

Each call must return or raise, within the caps on time and memory. It starts from a call that works: that of the
docstring's example, or else a guess. Functions that touch files, the network or global settings are left out.
"""

import argparse
import collections
import contextlib
import doctest
import fnmatch
import importlib
import inspect
import io
import itertools
import multiprocessing
import resource
import signal
import sys
import warnings

import numpy as np

import paddle
from yuloh.runtime import eager, planner

NAMESPACES = """
    tensor fft signal sparse sparse.nn sparse.nn.functional distribution compat compat.nn compat.nn.functional nn
    nn.functional nn.initializer optimizer.lr metric geometric vision.ops audio.functional incubate.nn.functional
""".split()
LEFT_OUT = {"MmapStorage", "set_printoptions", "set_global_initializer", "read_file", "register_kl", "seed"}
# Any name will do, and as many iterations or layers as are asked for.
UNBOUNDED = {"name", "niter", "power_iters", "num_layers", "num_encoder_layers", "num_decoder_layers"}
SECONDS, MEMORY = 2, 2 << 30  # of processor time, so that a busy machine does not count
ODD = [None, -1, 0, -(2**40), 2**31, 2**40, 2**70, 1.5, np.nan, "x", [], [-7, 0], [2**40] * 2, [[1], 2], object()]
# Exceptions that Python raised on the way, which tell the user little.
UNCLEAR = (KeyError, ZeroDivisionError, RecursionError, UnboundLocalError, StopIteration)


class Overtime(BaseException):
    pass


def interrupt(*_):
    raise Overtime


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


def from_example(function):
    """The arguments with which the docstring calls it."""
    inner, found = inspect.unwrap(function.__init__ if inspect.isclass(function) else function), []

    def watch(frame, event, _):
        if event == "call" and frame.f_code is getattr(inner, "__code__", None) and not found:
            found.append(dict(frame.f_locals))

    names = {"paddle": paddle, "np": np}
    sys.setprofile(watch)
    with contextlib.suppress(Exception):
        exec("".join(each.source for each in doctest.DocTestParser().get_examples(function.__doc__ or "")), names)
    sys.setprofile(None)
    return found


def guesses(required):
    for rank, index_type in itertools.product((2, 4, 3, 5, 1), ("float32", "int64")):
        tensors = itertools.chain([paddle.rand([2] * rank)], itertools.repeat(paddle.ones([2] * rank, index_type)))
        yield {p.name: next(tensors) if "Tensor" in str(p.annotation) else 2 for p in required}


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
        function(*positional, **named)
    except Overtime:
        return "hang", ""
    except Exception as error:
        # The engine's own invariants are plain assertions.
        kind = "broken" if type(error) is AssertionError else "unclear" if isinstance(error, UNCLEAR) else "raised"
        return kind, f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "returned", ""


def sweep(function, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, interrupt)
    warnings.simplefilter("ignore")
    sys.stdout = io.StringIO()
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    required = [p for p in parameters if p.default is p.empty]
    starts = [*from_example(function), *guesses(required)]
    start = next((s for s in starts if attempt(function, parameters, s)[0] == "returned"), None)
    pipe.send(("started" if start is not None else "unstarted", ""))
    start = starts[0] if start is None else start
    for p in parameters:
        for value in () if p.name in UNBOUNDED else variants(start.get(p.name, p.default)):
            shown = (
                f"{value._spec} of {value.numpy().flat[:1]}" if isinstance(value, paddle.Tensor) else repr(value)[:40]
            )
            pipe.send(("trying", f"{p.name}={shown}"))
            pipe.send(attempt(function, parameters, start | {p.name: value}))


def outcomes(function):
    """Each outcome, with its arguments. The calls run in a process of their own, so that a crash is seen."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=sweep, args=(function, theirs))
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'nn.functional.*'")
    parser.add_argument("--unclear", action="store_true", help="also list the errors that name no cause")
    parser.add_argument("--generated", action="store_true", help="run on generated kernels, however small the call")
    args = parser.parse_args()
    if args.generated:
        eager._SMALL = planner.LEAST_ELEMENTS = planner._LEAST_PRODUCTS = 1
        paddle.ones([2]).exp()  # which loads LLVM
    for name in ("ml_dtypes", "scipy.linalg", "scipy.sparse", "scipy.special", "scipy.fft"):
        importlib.import_module(name)  # once, rather than in each child
    counts, seen = collections.Counter(), set()
    for namespace in NAMESPACES:
        module = importlib.import_module(f"paddle.{namespace}")
        for name in module.__all__:
            function, path = getattr(module, name), f"{namespace}.{name}"
            wanted = any(fnmatch.fnmatch(path, pattern) for pattern in args.patterns)
            if wanted and callable(function) and name not in LEFT_OUT and function not in seen:
                seen.add(function)
                for kind, text in outcomes(function):
                    counts[kind] += 1
                    if kind in ("crash", "hang", "broken") or (kind == "unclear" and args.unclear):
                        print(f"{kind:8}{path}  {text}"[:200], flush=True)
    print(f"{len(seen)} functions and classes:", ", ".join(f"{count} {kind}" for kind, count in counts.items()))
    return int(bool(counts["crash"] + counts["hang"] + counts["broken"]))


if __name__ == "__main__":
    sys.exit(main())
