"""Write the stubs through which editors see what is attached or loaded at run time: `python tools/write_stubs.py`."""

import inspect
import pkgutil
import re
import types
from pathlib import Path

import paddle
from yuloh.core import lookup

SOURCE = Path(__file__).resolve().parents[1] / "src"
HEAD = """# Written by tools/write_stubs.py.
# ruff: noqa
# fmt: off
import builtins
from typing import Any

from yuloh.core.tensor import Tensor as Tensor
"""
# What these take or give depends on the mode.
LOOSE = {"shape", "size", "grad", "name", "data"}


def annotation(text: object) -> str:
    """Tensors and Python's own types, which `paddle.float` and the like would hide. Anything else is `Any`."""
    text = re.sub(r"\bName\b", "str | None", str(text))
    if not set(re.findall(r"[\w.]+", text)) <= {*"Tensor None Any bool int float str list tuple ...".split()}:
        return "Any"
    return re.sub(r"\b(bool|int|float|str|list|tuple)\b", r"builtins.\1", text)


def definition(name: str, function: object, method: bool) -> str:
    signature, words = inspect.signature(function), []
    for position, parameter in enumerate(signature.parameters.values()):
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        literal = "<" not in repr(parameter.default)
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}" if literal else " = ..."
        is_self = method and not position and not stars
        words.append("self" if is_self else f"{stars}{parameter.name}: {annotation(parameter.annotation)}{default}")
        if position == getattr(function, "spreads", None):
            words.append("*more: Any")
    while getattr(function, "__globals__", None) is vars(lookup):  # a wrapper that takes no further keywords
        function = function.__wrapped__
    if hasattr(function, "__wrapped__") and not any(word.startswith("**") for word in words):
        words.append("**aliases: Any")
    return f"def {name}({', '.join(words)}) -> {annotation(signature.return_annotation)}: {summary(function)}"


def summary(member: object) -> str:
    return repr(inspect.getdoc(member).splitlines()[0]) if member.__doc__ else "..."


def members() -> str:
    lines = [HEAD, "class Members:"]
    for name in sorted(vars(paddle.Tensor).keys() - {"dtype", "dims", "ndim", "spec", "is_symbolic", "stop_gradient"}):
        if name.startswith("_"):
            continue
        member = getattr(paddle.Tensor, name)
        if isinstance(member, types.FunctionType) and name not in LOOSE:
            lines.append(f"    {definition(name, member, True)}")
        else:
            lines.append(f"    {name}: Any")
    return "\n".join(lines) + "\n"


def top_level() -> str:
    lines = [HEAD]
    modules = [found.name for found in pkgutil.iter_modules(paddle.__path__) if not found.name.startswith("_")]
    lines += [f"from paddle import {name} as {name}" for name in modules]
    for name in sorted({*vars(paddle), *paddle.__getattr__.names, "__version__"} - {*modules, "Tensor"}):
        if name.startswith("_") and name != "__version__":
            continue
        value = getattr(paddle, name)
        home = getattr(value, "__module__", "")
        if isinstance(value, types.FunctionType):
            lines.append(definition(name, value, False))
        elif isinstance(value, type) and value.__name__ == name and not name.endswith("Tensor"):
            lines.append(f"from {home} import {name} as {name}")
        else:
            lines.append(f"{name}: Any")
    return "\n".join([*lines, "def __getattr__(name: builtins.str) -> Any: ..."]) + "\n"


def stubs() -> dict[Path, str]:
    return {SOURCE / "yuloh/core/members.pyi": members(), SOURCE / "paddle/__init__.pyi": top_level()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, "utf-8", newline="\n")
