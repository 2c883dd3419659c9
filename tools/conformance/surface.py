"""Score the importable `paddle` on the names and signatures of Paddle 3.3.1's public API."""

import ast
import sys
from inspect import Parameter
from typing import Any

import api
from report import Score, command_line, error_line


def fault(row: api.Row) -> str:
    """Why the row does not count, or nothing."""
    holder, name = api.owner(row), row.name.rpartition(".")[2]
    if not hasattr(holder, name):
        return "" if row.kind.startswith("property") and is_instance_attribute(holder, name) else "missing"
    target = getattr(holder, name)
    if isinstance(holder, type) and target is getattr(object, name, None):
        return "missing"
    if row.kind.startswith(("class", "function", "method")) and not callable(target):
        return "not callable"
    if not row.kind.endswith("?") and api.is_hollow(target):
        return "hollow body"
    return "" if row.signature == "-" else mismatch(row.signature, api.parameters(holder, name))


def is_instance_attribute(cls: type, name: str) -> bool:
    for base in cls.__mro__:
        code = getattr(vars(base).get("__init__"), "__code__", None)
        if name in getattr(base, "__annotations__", {}) or (code and name in code.co_names):
            return True
    return False


def mismatch(signature: str, found: list[Parameter]) -> str:
    """Whether every call that fits `signature` fits `found`. More optional parameters are welcome."""
    wanted = parse(signature)
    by_name = {each.name: each for each in found if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    by_place = [each for each in found if each.kind < each.VAR_POSITIONAL]
    left = list(found)
    for place, want in enumerate(wanted):
        if want.kind in (want.VAR_POSITIONAL, want.VAR_KEYWORD):
            # Spelling out what Paddle takes as `*args` or `**kwargs` is as good.
            if not any(each.kind == want.kind or each.name not in {p.name for p in wanted} for each in left):
                return f"takes no {want}"
            continue
        at_place = by_place[place] if place < len(by_place) else None
        got = at_place if want.kind == want.POSITIONAL_ONLY else by_name.get(want.name)
        if got is None:
            return f"no parameter {want.name}"
        if want.kind != want.KEYWORD_ONLY and got is not at_place:
            return f"parameter {want.name} is out of place"
        if not same_default(want.default, got.default):
            return f"parameter {got} should be {want}"
        left.remove(got)
    required = [each for each in left if each.default is each.empty and not str(each).startswith("*")]
    return f"requires {required[0].name}" if required else ""


def parse(signature: str) -> list[Parameter]:
    node: Any = ast.parse(f"def f{signature}: pass").body[0]
    spec = node.args
    kinds = [Parameter.POSITIONAL_ONLY] * len(spec.posonlyargs) + [Parameter.POSITIONAL_OR_KEYWORD] * len(spec.args)
    defaults = [None] * (len(kinds) - len(spec.defaults)) + spec.defaults
    entries: list[Any] = [
        *zip(spec.posonlyargs + spec.args, kinds, defaults),
        (spec.vararg, Parameter.VAR_POSITIONAL, None),
        *((arg, Parameter.KEYWORD_ONLY, default) for arg, default in zip(spec.kwonlyargs, spec.kw_defaults)),
        (spec.kwarg, Parameter.VAR_KEYWORD, None),
    ]
    return [
        Parameter(arg.arg, kind, default=ast.literal_eval(default) if default else Parameter.empty)
        for arg, kind, default in entries
        if arg
    ]


def same_default(want: Any, got: Any) -> bool:
    if want is Parameter.empty:
        return True
    if want is ... or (got is None and isinstance(want, list | dict)):  # None may replace a mutable default.
        return got is not Parameter.empty
    if isinstance(want, list | tuple) and isinstance(got, list | tuple):
        return list(want) == list(got)
    return bool(want == got)


def main() -> int:
    parser = command_line(__doc__, "namespaces (paddle, Tensor, nn, ...) or name patterns", "--missing")
    api.add_without(parser)
    parser.add_argument("--all", action="store_true", help="also score the names marked out of scope")
    args = parser.parse_intermixed_args()
    sheet = Score()
    for row in api.load():
        if api.chosen(args, row.path) and (args.all or row.out_of_scope == "-"):
            try:
                cause = fault(row)
            except Exception as error:
                cause = error_line(error)
            sheet.add(row.namespace, row.path, cause)
    return sheet.finish(args)


if __name__ == "__main__":
    sys.exit(main())
