"""Rewriting a function so that its branches, loops, logic and calls go through `yuloh.capture.statements`."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Sequence
from typing import Any

from yuloh.capture import syntax
from yuloh.capture.jumps import without_jumps
from yuloh.capture.syntax import PREFIX, bound_names, holds, in_scope, load, runtime, thunk

_MUTATORS = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault", "popitem", "reverse"}
_READS_ITS_FRAME = {"locals", "globals", "vars", "dir", "eval", "exec", "super"}
_UNDEFERRABLE = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)  # cannot move into a lambda


def rewritten(node: Any, owner: str) -> Any:
    """A `def` or a `lambda`, rewritten in place. `owner` is the class whose private names it uses."""
    body = node.body if isinstance(node.body, list) else [node.body]
    if isinstance(node, ast.AsyncFunctionDef) or holds(body, ast.Yield, ast.YieldFrom):
        return node
    return _Rewriter(node, owner).rewrite()


def _root(node: ast.expr) -> str | None:
    """The variable at the start of `a.b.c`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: Any, owner: str) -> None:
        self.function = function
        self.owner = owner
        self.serials = itertools.count()
        self.globals: list[str] = []
        self.own: list[str] = []

    def rewrite(self) -> Any:
        function = self.function
        if isinstance(function, ast.Lambda):
            function.body = self.visit(function.body)
            return function
        nodes = list(in_scope(function.body))
        self.globals = [name for node in nodes if isinstance(node, ast.Global) for name in node.names]
        shared = [name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names]
        body = without_jumps(function.body)
        # Assignments move into nested functions, so an annotation keeps each variable local to this one.
        self.own = [name for name in bound_names(body) if name not in self.globals + shared]
        declared = [ast.AnnAssign(ast.Name(name, ast.Store()), load("object"), None, 1) for name in self.own]
        function.body = [*self.declarations(shared), *declared, *self.statements(body)]
        return function

    def declarations(self, shared: Sequence[str]) -> list[ast.stmt]:
        return [*[ast.Global(self.globals)] * bool(self.globals), *[ast.Nonlocal(list(shared))] * bool(shared)]

    def statements(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        visited = [self.visit(statement) for statement in block]
        return [node for each in visited for node in (each if isinstance(each, list) else [each])]

    def deferred(self, block: list[ast.stmt], at: ast.AST, *parameters: str) -> Any:
        """A function that runs `block` on the variables of this one."""
        shared = [name for name in bound_names(block) if name not in self.globals]
        body = [*self.declarations(shared), *self.statements(block)]
        return ast.copy_location(syntax.function(f"{PREFIX}{next(self.serials)}", body, *parameters), at)

    def places(self, block: Sequence[ast.AST]) -> ast.expr:
        """What `block` may change: variables, attributes, and the lists and dicts that those hold."""
        names = bound_names(block)
        found: dict[str, tuple[ast.expr, bool]] = {name: (load(name), True) for name in names}
        for node in in_scope(block):
            stored = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            if isinstance(node, ast.Attribute) and stored:
                found[ast.unparse(node)] = (ast.Attribute(node.value, node.attr, ast.Load()), True)
            elif (isinstance(node, ast.Subscript) and stored) or (
                isinstance(node, ast.Attribute) and node.attr in _MUTATORS
            ):
                holder = node.value
                while isinstance(holder, ast.Subscript):
                    holder = holder.value
                found.setdefault(ast.unparse(holder), (holder, False))
        places = []
        for node, is_assigned in copy.deepcopy(list(found.values())):
            if isinstance(node, ast.Name):
                places.append(runtime("Variable", thunk(node), ast.Constant(is_assigned)))
            elif isinstance(node, ast.Attribute) and _root(node) not in (None, *names):
                name = ast.Constant(self.mangled(node.attr))
                places.append(runtime("Attribute", thunk(node.value), name, ast.Constant(is_assigned)))
        return ast.List(list(places), ast.Load())

    def mangled(self, name: str) -> str:
        private = self.owner and name.startswith("__") and not name.endswith("__")
        return f"_{self.owner.lstrip('_')}{name}" if private else name

    def compound(self, node: ast.stmt, name: str, functions: list[Any], *arguments: ast.expr) -> list[ast.stmt]:
        call = runtime(name, *[load(function.name) for function in functions], *arguments)
        statement = ast.Expr(call)
        statement.lineno = statement.end_lineno = node.lineno
        statement.col_offset = statement.end_col_offset = node.col_offset
        return [*functions, statement]

    def visit_If(self, node: ast.If) -> Any:
        places = self.places(node.body + node.orelse)
        branches = [self.deferred(block, node) for block in (node.body, node.orelse)]
        return self.compound(node, "if_", branches, self.condition(node.test), places)

    def visit_While(self, node: Any) -> Any:
        places = self.places([node.test, *node.body])
        going = [runtime("none_of", *map(load, node.stops))] if node.stops else []
        test = ast.BoolOp(ast.And(), [*going, node.test]) if going else node.test
        functions = [self.deferred([ast.Expr(test)], node), self.deferred(node.body, node)]
        functions[0].body[-1] = ast.Return(runtime("truth", functions[0].body[-1].value))
        return self.compound(node, "while_", functions, places)

    def visit_For(self, node: Any) -> Any:
        body = [ast.copy_location(ast.Assign([node.target], load(f"{PREFIX}item")), node.target), *node.body]
        places, going = self.places(body), thunk(runtime("none_of", *map(load, node.stops)))
        return self.compound(
            node, "for_", [self.deferred(body, node, f"{PREFIX}item")], self.visit(node.iter), going, places
        )

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and not holds([node], *_UNDEFERRABLE):
            return self.logic(node, [self.condition(value) for value in node.values])
        return ast.copy_location(runtime("truth", self.visit(node)), node)

    def logic(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        return ast.copy_location(runtime(name, values[0], *map(thunk, values[1:])), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        if holds([node], *_UNDEFERRABLE):
            return self.generic_visit(node)
        return self.logic(node, [self.visit(value) for value in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return ast.copy_location(runtime("none_of", self.condition(node.operand)), node)
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if holds([node], *_UNDEFERRABLE):
            return self.generic_visit(node)
        branches = [thunk(self.visit(value)) for value in (node.body, node.orelse)]
        return ast.copy_location(runtime("choose", self.condition(node.test), *branches), node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) > 1 and not holds([node], *_UNDEFERRABLE):
            tests = [
                ast.Lambda(syntax.parameters("a", "b"), ast.Compare(load("a"), [op], [load("b")])) for op in node.ops
            ]
            links = [ast.Tuple([test, thunk(right)], ast.Load()) for test, right in zip(tests, node.comparators)]
            return ast.copy_location(runtime("chained", node.left, *links), node)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Eq, ast.NotEq)):
            name = "equal" if isinstance(node.ops[0], ast.Eq) else "not_equal"
            return ast.copy_location(runtime(name, node.left, node.comparators[0]), node)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            if isinstance(other := node.comparators[0], ast.Constant) and other.value is None:
                name = "is_none" if isinstance(node.ops[0], ast.Is) else "is_not_none"
                return ast.copy_location(runtime(name, node.left), node)
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        message = thunk(self.visit(node.msg)) if node.msg else ast.Constant(None)
        text = ast.Constant(f"line {node.lineno}: assert {ast.unparse(node.test)}")
        return ast.copy_location(ast.Expr(runtime("assert_", self.condition(node.test), message, text)), node)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and _root(node.func) == syntax.RUNTIME:
            return node
        if not isinstance(node.func, ast.Name) or node.func.id not in _READS_ITS_FRAME:
            node.func = ast.copy_location(runtime("converted", node.func), node.func)
        elif (
            node.func.id == "super"
            and not node.args
            and (own := self.function.args.posonlyargs + self.function.args.args)
        ):
            node.args = [] if "super" in self.own else [load("__class__"), load(own[0].arg)]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = runtime("before_setting", node.value, ast.Constant(self.mangled(node.attr)))
        elif node.attr in _MUTATORS:
            node.value = runtime("before_changing", node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = runtime("before_changing", node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        """A variable that is declared `nonlocal` may not be annotated."""
        return ast.copy_location(self.visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass(), node)

    def visit_Global(self, node: ast.stmt) -> Any:
        return ast.copy_location(ast.Pass(), node)

    def visit_FunctionDef(self, node: Any) -> Any:
        return rewritten(node, self.owner)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        """Its methods are rewritten when they are called."""
        return node

    visit_Nonlocal = visit_Global
    visit_Lambda = visit_AsyncFunctionDef = visit_FunctionDef
