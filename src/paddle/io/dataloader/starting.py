"""How a loader's workers start: by a fork on Linux, and elsewhere as new interpreters, if the program allows that."""

from __future__ import annotations

import ast
import io
import linecache
import multiprocessing
import pickle
import sys
import threading
from multiprocessing.reduction import ForkingPickler
from typing import Any


class NoWorkersError(Exception):
    """Why the parent must do the reading itself."""


def start_method() -> str:
    """Linux forks unless the program chose otherwise, also where Python's own default is no longer to."""
    chosen, default = multiprocessing.get_start_method(allow_none=True), multiprocessing.get_all_start_methods()[0]
    return "fork" if sys.platform == "linux" and chosen in (None, default) else chosen or default


def _is_guard(node: ast.AST) -> bool:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and any(ast.unparse(node.test).partition(" and ")[0] == test for test in tests)


def _guarded_lines(path: str) -> set[int]:
    try:
        guards: Any = filter(_is_guard, ast.walk(ast.parse("".join(linecache.getlines(path)))))
    except (SyntaxError, ValueError):  # the file has changed since it was run
        return set()
    return {line for guard in guards for line in range(guard.body[0].lineno, guard.body[-1].end_lineno + 1)}


def check_main_script() -> None:
    """A new interpreter runs the main script again, which must then stop short of the line that it is at now."""
    main = sys.modules["__main__"]
    if getattr(sys, "frozen", False):
        raise NoWorkersError("the program is frozen")
    module = getattr(getattr(main, "__spec__", None), "name", "")
    if not hasattr(main, "__file__") or module.rpartition(".")[2] == "__main__":
        return  # neither a session nor a package's main module is run again
    frame, line = sys._current_frames().get(threading.main_thread().ident or 0), None
    while frame is not None:
        if frame.f_globals is vars(main) and frame.f_code.co_name == "<module>":
            line = frame.f_lineno
        frame = frame.f_back
    if line not in _guarded_lines(main.__file__ or ""):
        raise NoWorkersError('the main script does not guard its work by `if __name__ == "__main__"`')


class Sealed:
    """A value that a new interpreter opens when it is ready to report a failure.

    It is pickled as the process starts, since only then may locks and shared values be.
    """

    def __init__(self, value: Any) -> None:
        self.value, self.problem = value, ""

    def __getstate__(self) -> bytes:
        stream = io.BytesIO()
        try:
            ForkingPickler(stream).dump(self.value)
        except Exception as error:
            self.problem = f"the dataset or a function cannot be pickled ({error})"
        return pickle.dumps(None) if self.problem else stream.getvalue()

    def __setstate__(self, pickled: bytes) -> None:
        self.value = pickled

    def opened(self) -> Any:
        return pickle.loads(vars(self).pop("value"))
