"""A graph as a picture."""

from __future__ import annotations

import html
import json
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from yuloh.cli.report import printable
from yuloh.core.spec import Spec
from yuloh.graph.ir import Graph

_WIDTH, _HEIGHT, _ACROSS, _DOWN, _LETTERS = 190, 38, 214, 62, 27


class _Box(NamedTuple):
    title: str
    detail: str
    sources: list[int]
    is_end: bool


def _shown(spec: Spec) -> str:
    return f"{spec.dtype.label} [{', '.join(str(x) if isinstance(x, int) else '?' for x in spec.shape)}]"


def _boxes(graph: Graph, outputs: Sequence[str]) -> list[_Box]:
    """The inputs, the ops that depend on them, and the outputs. Weights and constants are left out."""
    boxes = [_Box(printable(var.name or "input"), _shown(var.spec), [], True) for var in graph.inputs]
    made: dict[Any, int] = {var: index for index, var in enumerate(graph.inputs)}
    for node in graph.nodes:
        sources = [made[var] for var in node.inputs if var in made]
        if sources and node.outputs:
            made |= dict.fromkeys(node.outputs, len(boxes))
            boxes.append(_Box(node.op.name, _shown(node.outputs[0].spec), list(dict.fromkeys(sources)), False))
    ends = zip(outputs, graph.outputs)
    return boxes + [_Box(printable(name), _shown(x.spec), [made[x]] if x in made else [], True) for name, x in ends]


def _places(boxes: Sequence[_Box]) -> list[tuple[int, int]]:
    """Each box goes a row below its sources, in the free column nearest to theirs that no long edge runs down."""
    places: list[tuple[int, int]] = []
    taken: dict[int, set[int]] = defaultdict(set)
    for box in boxes:
        above = [places[source] for source in box.sources]
        row = 1 + max((row for _, row in above), default=-1)
        wanted = round(statistics.median_low([column for column, _ in above] or [0]))
        column = min(set(range(wanted + len(taken[row]) + 1)) - taken[row], key=lambda x: abs(x - wanted))
        taken[row].add(column)
        places.append((column, row))
    return places


def _svg(boxes: Sequence[_Box]) -> str:
    corners = [(50 + column * _ACROSS, 12 + row * _DOWN) for column, row in _places(boxes)]
    edges, shapes = [], []
    for box, (x, y) in zip(boxes, corners):
        for left, top in (corners[source] for source in box.sources):
            if y - top > _DOWN:  # around the boxes in between
                middle = top + _HEIGHT / 2
                path = f"M{left} {middle} H{left - 6} Q{left - 14} {middle} {left - 14} {top + _HEIGHT}"
                path += f" V{y - 22} Q{left - 14} {y - 12} {left} {y - 12} H{x + 20} V{y}"
            else:
                path = f"M{left + _WIDTH / 2} {top + _HEIGHT} L{x + _WIDTH / 2} {y}"
            edges.append(f'<path d="{path}"/>')
        title, detail = (html.escape(text if len(text) <= _LETTERS else f"{text[: _LETTERS - 1]}…") for text in box[:2])
        shapes.append(
            f'<g transform="translate({x} {y})"><title>{html.escape(box.title)}: {box.detail}</title>'
            f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="{"#ffe9c2" if box.is_end else "#dcebfa"}"/>'
            f'<text x="{_WIDTH / 2}" y="16" font-weight="bold">{title}</text>'
            f'<text x="{_WIDTH / 2}" y="31">{detail}</text></g>'
        )
    width, height = (max(sizes) + extra for sizes, extra in zip(zip(*corners), (_ACROSS, _DOWN)))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace" '
            'font-size="11" text-anchor="middle"><rect width="100%" height="100%" fill="white"/>',
            '<g fill="none" stroke="#667">',
            *edges,
            "</g>",
            *shapes,
            "</svg>\n",
        ]
    )


def _dot(boxes: Sequence[_Box]) -> str:
    labels = [json.dumps(f"{box.title}\n{box.detail}", ensure_ascii=False) for box in boxes]
    lines = [f"  {index} [label={label}];" for index, label in enumerate(labels)]
    lines += [f"  {source} -> {index};" for index, box in enumerate(boxes) for source in box.sources]
    return "\n".join(["digraph model {", "  node [shape=box];", *lines, "}\n"])


def draw(graph: Graph, outputs: Sequence[str], suffix: str) -> str:
    if suffix not in (".svg", ".dot", ".txt"):
        raise ValueError(f"a drawing's name must end in .svg, .dot or .txt, not in {suffix!r}")
    return f"{graph}\n" if suffix == ".txt" else (_svg if suffix == ".svg" else _dot)(_boxes(graph, outputs))
