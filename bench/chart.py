#!/usr/bin/env python3
"""Draw docs/speed.svg, the README's chart, from the tables in docs/performance.md.

Each row of a table becomes a bar for the best peer's time over ours. The scale is
logarithmic and starts at one, so that a loss points to the left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIN, LOSS = "#0072b2", "#d55e00"
# In pixels: a column's width, where its names end and its bars start, a factor of ten, a row.
WIDTH, NAMES, ONE, DECADE, PITCH = 330, 104, 164, 58, 15


@dataclass
class Panel:
    title: str
    # How the headers of its tables start, and which of their columns has the ratio.
    header: str
    column: int


MESHES = "| kind | two cores | best peer |"
COLUMNS = [
    [
        Panel("Grids, H100: hypre or AMGX", "| workload | Sparsum | hypre |", -1),
        Panel(
            "Grids, two cores: AMGCL, hypre or GAMG",
            "| workload | Sparsum | AMGCL |",
            -2,
        ),
        Panel("OpenFOAM's systems and solvers, one core", "| system | Sparsum |", -1),
    ],
    [Panel("Real meshes, H100: cuDSS or hypre", MESHES, -1)],
    [Panel("Real meshes, two cores: the best peer", MESHES, 3)],
]


def ratios(page: str, panel: Panel) -> list[tuple[str, str]]:
    tables = [block for block in page.split("\n\n") if block.startswith(panel.header)]
    if not tables:
        raise SystemExit(f"performance.md has no table that starts `{panel.header}`")
    lines = (line for table in tables for line in table.splitlines()[2:])
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [(row[0], row[panel.column]) for row in rows if row[1] and row[panel.column]]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>'


def bar(left: int, y: int, name: str, ratio: str) -> list[str]:
    length = DECADE * math.log10(float(ratio))
    start, colour = left + ONE + min(length, 0), LOSS if length < 0 else WIN
    return [
        text(left + NAMES, y, name, 'text-anchor="end"'),
        box(start, y - 10, abs(length), PITCH - 3, colour),
        box(left + ONE, y - 12, 1, PITCH, "black"),
        text(left + ONE + max(length, 0) + 5, y, ratio),
    ]


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    title = "The best peer's time over Sparsum's, on a log scale: below 1, we lose"
    parts = [text(16, 26, title, 'font-size="15" font-weight="bold"')]
    width, height = WIDTH * len(COLUMNS), 0
    for place, panels in enumerate(COLUMNS):
        left, y = WIDTH * place, 26
        for panel in panels:
            y += 2 * PITCH
            parts.append(text(left + 16, y - 4, panel.title, 'font-weight="bold"'))
            for name, ratio in ratios(page, panel):
                y += PITCH
                parts += bar(left, y, name, ratio)
        height = max(height, y + PITCH)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = 'font-family="sans-serif" font-size="11"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    ground = box(0, 0, width, height, "white")
    (DOCS / "speed.svg").write_text("\n".join([opening, ground, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
