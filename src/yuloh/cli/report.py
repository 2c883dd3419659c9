"""What a subcommand has to say."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Report(NamedTuple):
    data: dict[str, Any]  # for `--json`
    lines: list[str]
    status: int = 0


def printable(line: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def table(title: str, rows: Iterable[Sequence[Any]]) -> list[str]:
    """Rows in columns, with numbers aligned on the right."""
    listed = list(rows)
    cells = [
        [f"{x:,.3f}" if isinstance(x, float) else f"{x:,}" if isinstance(x, int) else str(x) for x in row]
        for row in listed
    ]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = [
        "  ".join(
            cell.rjust(width) if isinstance(x, (int, float)) else cell.ljust(width)
            for x, cell, width in zip(row, texts, widths)
        )
        for row, texts in zip(listed, cells)
    ]
    return [title, *[f"  {line}".rstrip() for line in lines]] if lines else []
