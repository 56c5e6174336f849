"""A comparison as an SVG, with a panel of bars for each main result. It follows the dark theme."""

from collections.abc import Iterator
from html import escape

from bench import measures
from bench.comparison import Comparison
from bench.table import Metric

PANELS = {
    measures.LITERAL: ("Push and pop", "× floor, on the thread"),
    measures.RUN_TIME: ("Name built at run time", "× floor, on the thread"),
    measures.THREADS: ("Two threads at once", "× floor, on the threads"),
    measures.ALL_CPU: ("All CPU, to the closed file", "× floor"),
    measures.BYTES: ("File size", "bytes a pair"),
    measures.READING: ("Statistics from the file", "× floor"),
    measures.ONE_PAIR_MS: ("A program of one pair", "ms"),
    measures.REAL_CPU: ("Realistic load, 64 threads", "ns of CPU a pair"),
    measures.P999: ("Slow pushes", "ns at the 99.9th percentile"),
}
COLUMNS, MARGIN, WIDTH = 3, 20, 280
HEADING, ROW, GAP = 44, 19, 16
LONGEST_BAR, CHARACTER = 215, 7

STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --peer: #afb8c1; --ours: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --peer: #3d444d; --ours: #4493f8 }
}
text { font: 12px system-ui, sans-serif; fill: var(--faint) }
rect { fill: var(--peer) }
.paper { fill: var(--paper) }
.title { font-size: 14px }
.title, text.ours { font-weight: 600; fill: var(--ink) }
rect.ours { fill: var(--ours) }
"""


def text(x: float, y: float, words: str, kind: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{kind}">{escape(words)}</text>'


def panel(table: Comparison, metric: Metric, x: int, y: int) -> Iterator[str]:
    title, unit = PANELS[metric]
    yield text(x, y + 14, title, "title")
    yield text(x, y + 31, unit)
    results = table.results(metric)
    indent = CHARACTER * max(map(len, results)) + 8
    scale = (LONGEST_BAR - indent) / max(*results.values(), 1e-9)
    for row, (label, value) in enumerate(results.items()):
        top, length = y + HEADING + row * ROW, max(value * scale, 1.5)
        kind = "" if label in table.peers else "ours"
        digits = min(metric.digits, 0 if value >= 100 else 1 if value >= 10 else 2)
        yield text(x, top + 10, label, kind)
        yield f'<rect x="{x + indent}" y="{top}" width="{length:.1f}" height="12" class="{kind}"/>'
        yield text(x + indent + length + 5, top + 10, f"{value:,.{digits}f}", kind)


def svg(table: Comparison, machine: str) -> str:
    shown = [metric for metric in PANELS if table.results(metric)]
    step = HEADING + ROW * max((len(table.results(m)) for m in shown), default=0) + GAP
    width, bottom = 2 * MARGIN + COLUMNS * WIDTH, MARGIN + step * -(-len(shown) // COLUMNS)
    height = bottom + 10 + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        "<title>The cost of recording, for each tool</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="paper" width="{width}" height="{height}" rx="6"/>',
    ]
    for number, metric in enumerate(shown):
        row, column = divmod(number, COLUMNS)
        parts += panel(table, metric, MARGIN + column * WIDTH, MARGIN + row * step)
    caption = f"Medians; shorter is better. The floor is two reads of the clock. {machine}."
    return "\n".join([*parts, text(MARGIN, bottom + 10, caption), "</svg>\n"])
