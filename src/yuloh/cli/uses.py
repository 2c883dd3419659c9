"""The names of Paddle that a piece of source uses, found without running it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

_CATCHES = re.compile(r"\b(Exception|BaseException|ImportError|ModuleNotFoundError|AttributeError)\b")


class Use(NamedTuple):
    name: str
    line: int
    keywords: tuple[str, ...]  # if it is called
    guarded: bool  # whether the code seems ready for it to be absent
    at_import: bool  # whether it is evaluated as the module loads


class _Finder(ast.NodeVisitor):
    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self.uses: list[Use] = []
        self.assigned: set[str] = set()
        self.guarded, self.at_import = False, True
        self.defers_annotations = False

    def dotted(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute):
            return (base := self.dotted(node.value)) and f"{base}.{node.attr}"
        return self.aliases.get(node.id) if isinstance(node, ast.Name) else None

    def _bind(self, local: str, meaning: str, used: str, line: int) -> None:
        if used.partition(".")[0] == "paddle":
            self.aliases[local] = meaning
            self.uses.append(Use(used, line, (), self.guarded, self.at_import))
        else:
            self.aliases.pop(local, None)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, alias.name if alias.asname else top, alias.name, node.lineno)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.defers_annotations |= node.module == "__future__" and any(x.name == "annotations" for x in node.names)
        for alias in node.names:
            name = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
            self._bind(alias.asname or alias.name, name, name, node.lineno)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.aliases.pop(node.id, None)

    def visit_Assign(self, node: ast.Assign) -> None:
        for part in (node.value, *node.targets):
            self.visit(part)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> None:
        outer = self.aliases
        hidden = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        defaults = [*node.args.defaults, *node.args.kw_defaults, *getattr(node, "decorator_list", ())]
        annotations = [getattr(x, "annotation", None) for x in ast.walk(node.args)] + [getattr(node, "returns", None)]
        for part in filter(None, defaults if self.defers_annotations else defaults + annotations):
            self.visit(part)
        self.aliases = {local: name for local, name in outer.items() if local not in hidden}
        at_import, self.at_import = self.at_import, False
        for part in node.body if isinstance(node.body, list) else [node.body]:
            self.visit(part)
        self.aliases, self.at_import = outer, at_import

    visit_Lambda = visit_AsyncFunctionDef = visit_FunctionDef  # type: ignore[assignment]

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self.dotted(node)
        if name is None:
            self.generic_visit(node)
        elif isinstance(node.ctx, ast.Load):
            self.uses.append(Use(name, node.lineno, (), self.guarded, self.at_import))
        else:
            self.assigned.add(name)

    def visit_Call(self, node: ast.Call) -> None:
        name, keywords = self.dotted(node.func), tuple(x.arg for x in node.keywords if x.arg)
        if name is not None and keywords:
            self.uses.append(Use(name, node.lineno, keywords, self.guarded, self.at_import))
        self.generic_visit(node)

    def _under(self, node: ast.AST, guards: bool) -> None:
        before, self.guarded = self.guarded, self.guarded or guards
        self.generic_visit(node)
        self.guarded = before

    def visit_Try(self, node: ast.Try) -> None:
        self._under(node, any(x.type is None or _CATCHES.search(ast.unparse(x.type)) for x in node.handlers))

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self._under(node, re.search(r"hasattr\(|TYPE_CHECKING", ast.unparse(node.test)) is not None)

    visit_IfExp = visit_If


def uses_in(source: str | bytes) -> list[Use]:
    """In order, but for names that the source itself adds to Paddle."""
    finder = _Finder()
    finder.visit(ast.parse(source))
    return [use for use in finder.uses if use.name not in finder.assigned]
