"""Run docstring examples and write down what they print and the tensors they leave.

As a program, under real Paddle: read a request as JSON, and answer with sources and transcripts.
"""

import ast
import json
import random
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import api
import numpy as np
from forks import run_forked
from limits import refuse_network_and_processes, time_limit
from report import error_line

import paddle

SHOWN_VALUES = 100
SECONDS_PER_EXAMPLE = 120
SEED = 1
IS_REFERENCE = "yuloh" not in sys.modules


@dataclass
class Transcript:
    lines: list[tuple[str, str]] = field(default_factory=list)  # ("print" or a variable's name, text)
    error: str = ""
    is_random: bool = False


def sources() -> dict[str, str]:
    """Every example by id, as plain Python."""
    found = {}
    rows = [row for row in api.load() if row.out_of_scope == "-" and row.kind not in ("module", "value")]
    for row in rows:
        for number, block in enumerate((api.find(row).__doc__ or "").split(".. code-block::")[1:], 1):
            with suppress(SyntaxError):
                source = _source(block)
                if source:
                    found[f"{row.path}#{number}" if number > 1 else row.path] = source
    return found


def _source(block: str) -> str:
    """Strip the prompts, and print each expression that the docstring shows a result for."""
    code: list[str] = []
    echoed, in_code = set(), False
    for line in map(str.strip, block.splitlines()):
        was_code, in_code = in_code, line.startswith(">>>") or (in_code and line.startswith("..."))
        if in_code:
            code.append(line[4:])
        elif was_code and line:
            echoed.add(len(code))
    tree = ast.parse("\n".join(code))
    for node in tree.body:
        if isinstance(node, ast.Expr) and node.end_lineno in echoed:
            node.value = ast.Call(ast.Name("_echo"), [node.value], [])
    return ast.unparse(tree)


def transcribe_all(examples: dict[str, str], jobs: int) -> dict[str, Transcript]:
    def work(name: str) -> Iterator[Transcript]:
        if IS_REFERENCE:
            refuse_network_and_processes()
        yield _transcribe(examples[name])

    return {
        done.job: done.records[0] if done.records else Transcript(error=done.accident or "Crash: left early")
        for done in run_forked(deque(examples), work, jobs=jobs, timeout=SECONDS_PER_EXAMPLE + 5)
    }


def _transcribe(source: str) -> Transcript:
    transcript = Transcript()

    def show(*values: object, **_options: object) -> None:
        transcript.lines.append(("print", " ".join(map(str, values))))

    def echo(value: object) -> None:
        if value is not None:
            show(repr(value))

    # Only the example's own prints count, not the progress bars and logs of the library.
    scope: dict[str, Any] = {"__name__": "__main__", "print": show, "_echo": echo}
    path = Path("example.py").resolve()
    path.write_text(source)  # `to_static` reads the source of what it captures.
    try:
        with time_limit(SECONDS_PER_EXAMPLE):
            _seed()
            exec(compile(source, path, "exec"), scope)
            transcript.lines += _tensors(scope)
    except BaseException as error:
        transcript.error = error_line(error)
    with suppress(Exception):
        paddle.disable_static()
        after = _draw()
        _seed()
        transcript.is_random = after != _draw()
    return transcript


def _seed() -> None:
    random.seed(SEED)
    np.random.seed(SEED)
    paddle.seed(SEED)


def _draw() -> list[Any]:
    return [random.random(), np.random.random(), paddle.rand([2]).tolist()]


def _tensors(scope: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Describe the tensors and arrays in the example's variables, and in lists and tuples of them."""
    for name, value in scope.items():
        items = {f"{name}[{i}]": item for i, item in enumerate(value[:8])} if isinstance(value, list | tuple) else {}
        for label, item in (items or {name: value}).items():
            if isinstance(item, np.ndarray | paddle.Tensor):
                with suppress(Exception):  # A symbolic tensor has no values.
                    dtype = str(item.dtype).removeprefix("paddle.")
                    dense = item.to_dense() if getattr(item, "is_sparse", bool)() else item
                    wide = dense.astype("float32") if re.match("bfloat|float8", dtype) else dense
                    values = (wide if isinstance(wide, np.ndarray) else wide.numpy()).ravel()[:SHOWN_VALUES].tolist()
                    yield label, f"shape={list(item.shape)}, dtype={dtype}, {values}"


def main() -> None:
    request_file, answer_file = map(Path, sys.argv[1:])
    request = json.loads(request_file.read_text())
    if not IS_REFERENCE or paddle.__version__ != "3.3.1":
        sys.exit("the reference interpreter does not have paddlepaddle 3.3.1")
    examples = {name: text for name, text in sources().items() if name in request["ids"]}
    done = transcribe_all(examples, request["jobs"])
    answer_file.write_text(json.dumps({name: [examples[name], asdict(done[name])] for name in examples}))


if __name__ == "__main__":
    main()
