"""Run the cases of one upstream test file, inside a forked child."""

import copy
import importlib
import random
import re
import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
from baseline import Cases
from limits import Timeout, time_limit
from report import error_line

import paddle

SECONDS_PER_CASE = 60

_file_state: dict[str, Any] = {}  # What importing the child's one test file left set.


@dataclass
class Started:
    case: str


@dataclass
class Outcome:
    case: str
    cause: str  # Empty for a pass.


class Result(unittest.TestResult):
    """Keeps the first reason why a case did not pass."""

    cause = ""

    def addError(self, test: object, err: Any) -> None:
        self.cause = self.cause or error_line(err[1])

    addFailure = addExpectedFailure = addError

    def addSubTest(self, test: object, subtest: object, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: object, reason: str) -> None:
        self.cause = self.cause or f"Skipped: {reason}"


def run(path: Path, wanted: Cases) -> Iterator[Started | Outcome]:
    try:
        found, absent = _load(path), "the file no longer defines this case"
    except BaseException as error:
        found, absent = {}, f"on import: {error_line(error)}"
    for name, static in wanted.items():
        yield Started(name)
        cause = _run(found[name](), static) if name in found else absent
        yield Outcome(name, cause)


def _load(path: Path) -> dict[str, Callable[[], unittest.TestCase]]:
    harness.enter_folder(path.parent)
    _seed()
    with harness.lenient_imports(path.parent.parent):
        module = importlib.import_module(path.stem)
    _file_state["dtype"] = paddle.get_default_dtype()
    load_tests = getattr(module, "load_tests", lambda *_: None)
    suite = list(load_tests(unittest.TestLoader(), unittest.TestSuite(), None) or [])
    found: dict[str, Callable[[], unittest.TestCase]] = {
        f"{type(case).__name__}.loaded_{number}": partial(copy.copy, case) for number, case in enumerate(suite)
    }
    for owner, cls in sorted(vars(module).items()):
        if not (isinstance(cls, type) and issubclass(cls, unittest.TestCase)) or cls in map(type, suite):
            continue
        if cls.__module__ != path.stem and cls.__module__.rpartition(".")[2].startswith("test_"):
            continue
        for method in unittest.defaultTestLoader.getTestCaseNames(cls):
            found[".".join(re.sub(r"\W", "_", part) for part in (owner, method))] = partial(cls, method)
    return found


def _seed() -> None:
    random.seed(124)
    np.random.seed(123)
    paddle.seed(123)


def _run(case: unittest.TestCase, static: bool) -> str:
    """Run one case from a fixed state, so that its result does not hang on those before it."""
    result = Result()
    try:
        paddle.enable_static()
        with (
            time_limit(SECONDS_PER_CASE),
            paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()),
        ):
            paddle.set_default_dtype(_file_state["dtype"])
            if not static:
                paddle.disable_static()
                paddle.set_grad_enabled(True)
            _seed()
            unittest.TestSuite([case]).run(result)
    except (Exception, Timeout) as error:
        return result.cause or error_line(error)
    return result.cause
