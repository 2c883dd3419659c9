"""The statements of an `aoa_config`, such as `q^T, k^T -> qk, axis=1`."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

FUSIONS = ("fused_qkv", "fused_qkv_old", "fused_ffn")
_OPTIONS = ("axis", "permute", "dtype", "src_dtype", "dst_dtype", "num_heads", "num_key_value_groups")
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|[^,])+""")
_PLACEHOLDER = re.compile(r"(\$[A-Z][A-Z_]*[A-Z])")


@dataclass(frozen=True, eq=False)
class Statement:
    """A name that ends in `^T` is transposed: when it is read on the left, or before it is stored on the right."""

    text: str
    left: tuple[str, ...]
    right: tuple[str, ...]
    options: dict[str, Any]

    def inverse(self) -> Statement:
        options = dict(self.options)
        if options.get("permute"):
            options["permute"] = sorted(range(len(options["permute"])), key=options["permute"].__getitem__)
        options["src_dtype"], options["dst_dtype"] = options.get("dst_dtype"), options.get("src_dtype")
        return Statement(self.text, self.right, self.left, options)


def bare(name: str) -> str:
    return name.removesuffix("^T")


def _value(text: str) -> Any:
    text = text.strip().strip("\"'")
    return ast.literal_eval(text) if re.fullmatch(r"-?\d+|\[[\d,\s]*\]", text) else text


def parse(text: str) -> Statement:
    before, arrow, after = text.partition("->")
    left, right, options = [name.strip() for name in before.split(",")], [], {}
    for item in filter(None, map(str.strip, _ITEM.findall(after))):
        key, equals, value = (part.strip() for part in item.partition("="))
        if key in FUSIONS:
            options["fusion"] = key
        elif equals and key in _OPTIONS:
            options[key] = _value(value)
        elif equals:
            raise ValueError(f"aoa_config: {text!r} has the unknown option {key!r}")
        else:
            right.append(item)
    if not (arrow and right and all(left)) or "_OFFSET" in text:
        raise ValueError(f"aoa_config: {text!r} is not of the form 'a, b -> c, option=value'")
    return Statement(text, tuple(left), tuple(right), options)


def _matches(pattern: str, names: Collection[str]) -> list[re.Match[str]]:
    """The names that fit, in the order of the numbers that stand for the placeholders and stars."""
    parts = re.split(rf"{_PLACEHOLDER.pattern}|(\*)", bare(pattern))
    expression = "".join(r"(\d+)" if i % 3 else re.escape(part) for i, part in enumerate(parts) if part is not None)
    found = filter(None, map(re.compile(expression).fullmatch, names))
    return sorted(found, key=lambda match: tuple(map(int, match.groups())))


def expand(statement: Statement, sources: Collection[str], targets: Collection[str]) -> list[Statement]:
    """A statement for each value of `$LAYER_ID` and its like, in which a name with `*` is all those that fit it."""
    patterns = [(name, sources) for name in statement.left] + [(name, targets) for name in statement.right]
    for pattern, names in patterns:
        if holes := re.findall(rf"{_PLACEHOLDER.pattern}|\*", pattern):
            if not any(holes):
                continue
            found = dict.fromkeys(
                tuple(x for x in zip(holes, match.groups()) if x[0]) for match in _matches(pattern, names)
            )
            return [x for values in found for x in expand(_filled(statement, dict(values)), sources, targets)]

    def listed(side: tuple[str, ...], names: Collection[str]) -> tuple[str, ...]:
        found = [
            [x[0] + name[len(bare(name)) :] for x in _matches(name, names)] if "*" in name else [] for name in side
        ]
        return tuple(x for name, fitting in zip(side, found) for x in fitting or [name])

    return [replace(statement, left=listed(statement.left, sources), right=listed(statement.right, targets))]


def _filled(statement: Statement, values: dict[str, str]) -> Statement:
    left, right = (
        tuple(_PLACEHOLDER.sub(lambda hole: values.get(hole[0], hole[0]), name) for name in side)
        for side in (statement.left, statement.right)
    )
    return replace(statement, left=left, right=right)
