"""Turn the figures that `compare.py --save` wrote into a Markdown table, and a chart in SVG."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from xml.sax.saxutils import escape

Row = dict[str, dict[str, float]]  # by contender

COLOURS = ("#1f6f8b", "#e0913a")
LEFT, UNIT, HEIGHT = 170, 150, 30


def fastest_peer(row: Row) -> str:
    return min((name for name in row if name != "candidate"), key=lambda name: row[name]["ms"])


def ratio(row: Row) -> float:
    return row[fastest_peer(row)]["ms"] / row["candidate"]["ms"]


def table(runs: dict[str, dict[str, Row]]) -> str:
    """Times and ratios for each thread count. The peaks are those of the first."""
    head = "".join(f" yuloh, ms ({threads}) | Fastest peer, ms | Ratio |" for threads in runs)
    lines = [f"| Row |{head} Peak MB: yuloh, peer |", "| --- |" + " ---: | --- | ---: |" * len(runs) + " --- |"]
    for workload in sorted(next(iter(runs.values())), key=lambda name: name.partition("/")[0]):
        cells, rows = [f"`{workload}`"], [run.get(workload) for run in runs.values()]
        for row in rows:
            peer = row and fastest_peer(row)
            cells += [f"{row['candidate']['ms']:.3g}", f"{peer} {row[peer]['ms']:.4g}"] if row else ["-", "-"]
            cells.append(f"{ratio(row):.2f}x" if row else "-")
        cells.append(", ".join(str(rows[0][name]["peak_mb"]) for name in ("candidate", fastest_peer(rows[0]))))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(runs: dict[str, dict[str, Row]]) -> str:
    workloads = list(dict.fromkeys(workload for rows in runs.values() for workload in rows))
    widest = max(ratio(row) for rows in runs.values() for row in rows.values())
    width, bottom = max(LEFT + widest * UNIT + 50, 620), 30 + len(workloads) * HEIGHT
    parts = ['<rect width="100%" height="100%" fill="white"/><text x="8" y="18">Speed against the fastest peer</text>']
    for i, (threads, rows) in enumerate(runs.items()):
        colour = COLOURS[i % len(COLOURS)]
        parts.append(f'<text x="{LEFT + 190 + i * 100}" y="18" fill="{colour}">■ threads: {escape(threads)}</text>')
        for workload, row in rows.items():
            top, length = 32 + workloads.index(workload) * HEIGHT + i * 12, ratio(row) * UNIT
            parts.append(f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="11" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + length + 4:.0f}" y="{top + 10}" font-size="11">{ratio(row):.2f}x</text>')
    parts += [f'<text x="8" y="{48 + i * HEIGHT}">{escape(name)}</text>' for i, name in enumerate(workloads)]
    parts.append(f'<path d="M{LEFT + UNIT} 26V{bottom}" stroke="black" stroke-dasharray="3"/>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{bottom + 8}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()
    runs = json.loads(args.figures.read_text())
    print(table(runs))
    args.chart.write_text(chart(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
