"""From a function to its rewritten twin, which shares its variables and reports the same files and lines."""

from __future__ import annotations

import ast
import copy
import itertools
import linecache
import types
from functools import lru_cache
from typing import Any

from yuloh.capture import syntax
from yuloh.capture.rewrite import rewritten
from yuloh.core.locks import fork_safe_lock

# Held while syntax trees are made, which CPython 3.11 cannot do on two threads, and traces made or differentiated.
LOCK = fork_safe_lock()


@lru_cache(maxsize=32)
def _definitions(text: str) -> dict[int, list[Any]]:
    """The functions of a file, by the line on which each starts."""
    found: dict[int, list[Any]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            found.setdefault(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))), []).append(node)
    return found


def _start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", -1), getattr(node, "col_offset", -1)


def definition(code: types.CodeType) -> Any:
    """A copy of the syntax that `code` was compiled from, or None if that cannot be found."""
    try:
        candidates = _definitions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno, [])
    except SyntaxError:
        return None
    names = list(code.co_varnames[: code.co_argcount])
    candidates = [
        node
        for node in candidates
        if getattr(node, "name", "<lambda>") == code.co_name
        and [arg.arg for arg in node.args.posonlyargs + node.args.args] == names
    ]
    if len(candidates) > 1:  # lambdas on one line
        spans = {(line, column) for line, _, column, _ in code.co_positions()}
        candidates = [node for node in candidates if not spans.isdisjoint(map(_start, syntax.in_scope([node.body])))]
    return copy.deepcopy(candidates[0]) if candidates else None


def owning_class(code: types.CodeType) -> str:
    path = code.co_qualname.split(".")
    classes = [name for name, after in itertools.pairwise(path) if "<" not in name and after != "<locals>"]
    return classes[-1] if classes else ""


@lru_cache(maxsize=4096)
def _rewritten_code(code: types.CodeType, filename: str) -> types.CodeType | None:
    """Code objects from two files can be equal, so the name is part of the key."""
    node = definition(code)
    if node is None:
        return None
    owner = owning_class(code)
    node = rewritten(node, owner)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kw_defaults)
    if isinstance(node, ast.FunctionDef):
        node.name, node.decorator_list = f"{syntax.PREFIX}function", []
    inner = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    # It is compiled inside a function whose parameters are its free variables, and a class for its private names.
    module: Any = ast.parse(f"class {owner or '_'}: pass")
    module.body[0].body = [syntax.function("enclosing", [inner], syntax.RUNTIME, *code.co_freevars)]
    made = compile(_located(module), filename, "exec", dont_inherit=True, flags=annotations.compiler_flag)
    for _ in range(3):
        made = [constant for constant in made.co_consts if isinstance(constant, types.CodeType)][-1]
    return _renamed(made, code)


def _located(module: ast.Module) -> ast.Module:
    ast.fix_missing_locations(module)
    for node in ast.walk(module):
        if hasattr(node, "lineno") and (node.end_lineno, node.end_col_offset) < (node.lineno, node.col_offset):  # type: ignore[attr-defined]
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset  # type: ignore[attr-defined]
    return module


def _renamed(made: types.CodeType, code: types.CodeType) -> types.CodeType:
    """Tracebacks show the user's name for the function and for each block that was moved out of it."""
    constants = tuple(_renamed(x, code) if isinstance(x, types.CodeType) else x for x in made.co_consts)
    name = code.co_name if made.co_name.startswith(syntax.PREFIX) else made.co_name
    return made.replace(co_consts=constants, co_name=name)


def rewrite_function(function: types.FunctionType, runtime: types.ModuleType) -> types.FunctionType:
    """`function` itself, if it has no source or was already rewritten."""
    old = function.__code__
    with LOCK:
        code = None if syntax.RUNTIME in old.co_freevars else _rewritten_code(old, old.co_filename)
    if code is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or ())) | {syntax.RUNTIME: types.CellType(runtime)}
    return with_parts(function, code, tuple(cells[name] for name in code.co_freevars))


def with_parts(function: types.FunctionType, code: types.CodeType, closure: tuple[Any, ...]) -> types.FunctionType:
    twin = types.FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
    return twin
