"""What the rewriters need to know about syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

PREFIX = "_capture_"  # of every name that a rewrite adds
RUNTIME = f"{PREFIX}runtime"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def in_scope(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all that they hold, except the insides of nested functions and classes."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from in_scope([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            yield from in_scope(list(ast.iter_child_nodes(node)))


def holds(nodes: Sequence[ast.AST], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in in_scope(nodes))


def bound_names(nodes: Sequence[ast.AST]) -> list[str]:
    """The variables that the nodes assign or delete."""
    names: list[str | None] = []
    for node in in_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.append(node.id)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.append(node.rest)
        elif isinstance(node, (*SCOPES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.append(getattr(node, "name", None))
    return [name for name in dict.fromkeys(names) if name]


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: Any) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value if isinstance(value, ast.expr) else ast.Constant(value))


def runtime(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(load(RUNTIME), function, ast.Load()), list(arguments), [])


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(parameters(), value)


def function(name: str, body: list[ast.stmt], *names: str) -> Any:
    """Parsed from a template, as its fields differ between Python versions."""
    made: Any = ast.parse("def f(): pass").body[0]
    made.name, made.args, made.body = name, parameters(*names), body or [ast.Pass()]
    for field in ("lineno", "col_offset", "end_lineno", "end_col_offset"):
        delattr(made, field)
    return made
