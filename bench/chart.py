#!/usr/bin/env python3
"""Draw docs/speed.svg, the README's chart, from the tables in docs/performance.md.

Each table whose first columns are `workload` and `Sparsum` becomes a panel, titled by
the first words of its section. Its cells of the form `setup + solve` become bars.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
TABLE = re.compile(r"^\| workload \| Sparsum \|.*\n(?:\|.*\n)+", re.MULTILINE)
TIMES = re.compile(r"([\d.]+(?:e[-+]\d+)?) \+ ([\d.]+(?:e[-+]\d+)?)")
COLOURS = ["#0072b2", "#e69f00", "#999999", "#009e73"]
# In pixels: a panel's width, the room for names and for times, and the rows' extent.
PANEL, NAMES, LABELS, TOP, ROWS = 430, 100, 90, 92, 300


@dataclass
class Panel:
    title: str
    solvers: list[str]
    # For each workload, the seconds of each solver that has a figure.
    seconds: dict[str, dict[str, float]]


def read_panel(page: str, table: re.Match[str]) -> Panel:
    section = page[: table.start()].rsplit("\n## ", 1)[1]
    title = re.split(r";| with |\.\s", section.split("\n\n")[1])[0]
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in table[0].splitlines()
    )
    seconds = {}
    for row in rows:
        cells = zip(header, map(TIMES.match, row), strict=True)
        found = {name: float(m[1]) + float(m[2]) for name, m in cells if m}
        if len(found) > 1:
            seconds[row[0]] = found
    solvers = [name for name in header if any(name in row for row in seconds.values())]
    return Panel(title, solvers, seconds)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>'


def draw(panel: Panel, left: int, unit: float) -> list[str]:
    """`unit` is the length of Sparsum's bars."""
    parts = [text(left + 16, 54, panel.title, 'font-weight="bold"')]
    x = left + 16
    for solver, colour in zip(panel.solvers, COLOURS, strict=False):
        parts += [box(x, 65, 10, 10, colour), text(x + 15, 74, solver)]
        x += 35 + 7 * len(solver)
    pitch = ROWS / len(panel.seconds)
    bar = min(16, (pitch - 8) / len(panel.solvers))
    for row, (workload, seconds) in enumerate(panel.seconds.items()):
        top, x = TOP + row * pitch, left + NAMES
        middle = top + bar * len(seconds) / 2 + 4
        parts.append(text(x - 8, middle, workload, 'text-anchor="end"'))
        for place, (solver, time) in enumerate(seconds.items()):
            y, ratio = top + place * bar, time / seconds["Sparsum"]
            colour = COLOURS[panel.solvers.index(solver)]
            label = (
                f"{time:#.2g}".rstrip(".")
                + " s"
                + (f" ({ratio:.1f}x)" if place else "")
            )
            parts.append(box(x, y, unit * ratio, bar - 1, colour))
            end = x + unit * ratio + 5
            parts.append(text(end, y + bar / 2 + 3, label, 'font-size="10"'))
    return parts


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    panels = [read_panel(page, table) for table in TABLE.finditer(page)]
    if not panels:
        raise SystemExit("performance.md has no table that starts `workload | Sparsum`")
    rows = [row for panel in panels for row in panel.seconds.values()]
    slowest = max(max(row.values()) / row["Sparsum"] for row in rows)
    width, height = PANEL * len(panels), TOP + ROWS + 6
    title = "Setup and solve to 1e-8, relative to Sparsum: shorter is better"
    parts = [
        box(0, 0, width, height, "white"),
        text(16, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for place, panel in enumerate(panels):
        parts += draw(panel, PANEL * place, (PANEL - NAMES - LABELS) / slowest)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    (DOCS / "speed.svg").write_text("\n".join([opening, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
