# SPDX-License-Identifier: BSD-3-Clause
"""A small line chart. Its x values are evenly spaced steps, each with a name."""

import math
from html import escape

WIDTH, HEIGHT = 560, 340
LEFT, RIGHT, TOP, BOTTOM = 58, 34, 40, 84
INK, GRID = "#333333", "#dddddd"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777"]  # Okabe and Ito's, and grey

Lines = dict[str, list[float]]


def text(x: float, y: float, words: str, anchor: str = "middle", size: int = 12) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}" '
            f'fill="{INK}">{escape(words)}</text>')


def polyline(points: list[tuple[float, float]], colour: str, width: int) -> str:
    joined = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def ticks_for(values: list[float], logarithmic: bool) -> list[float]:
    if logarithmic:
        low = math.floor(math.log10(min(values)))
        return [10.0 ** power
                for power in range(low, max(math.ceil(math.log10(max(values))), low + 1) + 1)]
    decade = 10.0 ** math.floor(math.log10(max(values) / 5))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor * 6 >= max(values))
    return [step * index for index in range(math.ceil(max(values) / step) + 1)]


def line_chart(title: str, x_title: str, steps: list[str], lines: Lines, logarithmic: bool) -> str:
    ticks = ticks_for([value for line in lines.values() for value in line], logarithmic)
    floor = HEIGHT - BOTTOM

    def scale(value: float) -> float:
        return math.log10(value) if logarithmic else value

    def x_of(index: int) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * index / (len(steps) - 1)

    def y_of(value: float) -> float:
        share = (scale(value) - scale(ticks[0])) / (scale(ticks[-1]) - scale(ticks[0]))
        return floor - (floor - TOP) * share

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#ffffff"/>',
             text(LEFT, 22, title, "start", 14),
             text((LEFT + WIDTH - RIGHT) / 2, floor + 35, x_title)]
    for tick in ticks:
        parts += [polyline([(LEFT, y_of(tick)), (WIDTH - RIGHT, y_of(tick))], GRID, 1),
                  text(LEFT - 8, y_of(tick) + 4, f"{tick:g}", "end")]
    parts += [text(x_of(index), floor + 18, step) for index, step in enumerate(steps)]
    for number, (name, line) in enumerate(lines.items()):
        points = [(x_of(index), y_of(value)) for index, value in enumerate(line)]
        x, y = LEFT + number % 3 * 150, floor + 56 + number // 3 * 17
        parts += [polyline(points, COLOURS[number], 2), text(x + 22, y, name, "start"),
                  polyline([(x, y - 4), (x + 16, y - 4)], COLOURS[number], 3)]
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{COLOURS[number]}"/>'
                  for x, y in points]
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
            f'font-family="sans-serif" role="img">\n<title>{escape(title)}</title>\n'
            + "\n".join(parts) + "\n</svg>\n")
