"""Turning `break`, `continue` and early `return` into flags, since a graph's branches and loops have one exit."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from yuloh.capture.syntax import PREFIX, SCOPES, assign, holds, in_scope, load, runtime

RESULT = f"{PREFIX}result"
_RETURNED = f"{PREFIX}returned"
_LOOPS = (ast.For, ast.While)


def _blocks(statement: ast.AST) -> Iterator[tuple[Any, str]]:
    """The lists of statements directly inside a statement, each as its owner and field."""
    if not isinstance(statement, SCOPES):
        for owner in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
            yield from ((owner, field) for field in ("body", "orelse", "finalbody") if getattr(owner, field, None))


def _always_leaves(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, (ast.Return, ast.Break, ast.Continue))


def _none_of(flags: set[str]) -> ast.expr:
    return runtime("none_of", *map(load, sorted(flags)))


class _Flags:
    def __init__(self, returns: bool) -> None:
        self.returns = returns
        self.serials = itertools.count()

    def block(self, block: list[ast.stmt], loop: tuple[str, str] | None) -> tuple[list[ast.stmt], set[str]]:
        """The statements without jumps, and the flags that they may raise. `loop` names the loop's own two."""
        done: list[ast.stmt] = []
        for position, statement in enumerate(block):
            rest = block[position + 1 :]
            if isinstance(statement, ast.If) and _always_leaves(statement.body) != _always_leaves(statement.orelse):
                # What follows belongs to the branch that stays, so the two never have to agree on their variables.
                (statement.orelse if _always_leaves(statement.body) else statement.body).extend(rest)
                rest = []
            converted, flags = self.statement(statement, loop)
            done += [node if node is statement else ast.copy_location(node, statement) for node in converted]
            if flags or not rest:
                following, more = self.block(rest, loop)
                guarded = [ast.copy_location(ast.If(_none_of(flags), following, []), rest[0])] if following else []
                return done + guarded, flags | more
        return done, set()

    def statement(self, node: Any, loop: tuple[str, str] | None) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Return) and self.returns:
            return [assign(RESULT, node.value), assign(_RETURNED, True)], {_RETURNED}
        if isinstance(node, (ast.Break, ast.Continue)) and loop:
            flag = loop[isinstance(node, ast.Continue)]
            return [assign(flag, True)], {flag}
        if isinstance(node, _LOOPS):
            return self.loop(node, loop)
        flags: set[str] = set()
        for owner, field in _blocks(node):
            block, raised = self.block(getattr(owner, field), loop)
            if field == "orelse" and isinstance(node, ast.Try) and flags:
                block = [ast.copy_location(ast.If(_none_of(flags), block, []), block[0])]
            setattr(owner, field, block)
            flags |= raised
        return [node], flags

    def loop(self, node: Any, outer: tuple[str, str] | None) -> tuple[list[ast.stmt], set[str]]:
        """The loop gets an attribute `stops`: the flags that end it."""
        serial = next(self.serials)
        broke, continued = f"{PREFIX}broke_{serial}", f"{PREFIX}continued_{serial}"
        node.body, flags = self.block(node.body, (broke, continued))
        if continued in flags:
            node.body.insert(0, ast.copy_location(assign(continued, False), node))
        node.stops = sorted(flags - {continued})
        otherwise, raised = self.block(node.orelse, outer)
        node.orelse = []
        if otherwise and node.stops:
            otherwise = [ast.If(_none_of(set(node.stops)), otherwise, [])]
        start = [assign(broke, False)] if broke in flags else []
        return [*start, node, *otherwise], flags - {broke, continued} | raised


def without_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    returns = any(isinstance(node, (ast.If, *_LOOPS)) and holds([node], ast.Return) for node in in_scope(body))
    if not returns:
        return _Flags(False).block(body, None)[0]
    last = body[-1]
    if not _always_leaves(body):
        body = [*body, ast.copy_location(ast.Return(None), last)]
    return [
        ast.copy_location(assign(_RETURNED, False), body[0]),
        *_Flags(True).block(body, None)[0],
        ast.copy_location(ast.Return(load(RESULT)), last),
    ]
