"""Samples, their targets, and the table that shows both."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    heading: str
    digits: int
    target: float = math.inf  # at most
    summary: Callable[[list[float]], float] = statistics.median
    spread: bool = True

    def show(self, samples: list[float]) -> str:
        middle, low, high = (
            f"{pick(samples):,.{self.digits}f}" for pick in (self.summary, min, max)
        )
        return f"{middle} ({low}-{high})" if self.spread and len(samples) > 1 else middle


def markdown(grid: list[list[str]]) -> list[str]:
    """The lines of a table that also lines up in a terminal. The first row is its heading."""
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    ruled = [grid[0], ["-" * width for width in widths], *grid[1:]]
    return [f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in ruled]


class Table:
    def __init__(self, title: str, metrics: Sequence[Metric]) -> None:
        self.title, self.metrics = title, metrics
        self.rows: dict[str, dict[Metric, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.peers: set[str] = set()  # rows that have no targets
        self.exempt: set[tuple[str, Metric]] = set()  # cells that have none
        self.notes: list[str] = []

    def add(self, row: str, metric: Metric, sample: float) -> None:
        self.rows[row][metric].append(sample)

    def target(self, metric: Metric) -> float:
        return metric.target

    @property
    def misses(self) -> list[str]:
        return [
            f"Missed: {row}: {metric.heading} is "
            f"{metric.summary(samples):.{metric.digits + 1}f}, over {self.target(metric):.4g}"
            for row, cells in self.rows.items()
            for metric, samples in cells.items()
            if row not in self.peers
            and (row, metric) not in self.exempt
            and metric.summary(samples) > self.target(metric)
        ]

    def cell(self, row: str, metric: Metric) -> str:
        samples = self.rows[row].get(metric)
        return metric.show(samples) if samples else "unknown"

    def grid(self) -> list[list[str]]:
        return [
            ["", *(metric.heading for metric in self.metrics)],
            ["target", *(f"{m.target:g}" if m.target < math.inf else "" for m in self.metrics)],
            *([row, *(self.cell(row, metric) for metric in self.metrics)] for row in self.rows),
        ]

    def __str__(self) -> str:
        judged = self.rows.keys() - self.peers
        verdict = self.misses or (["Every target is met."] if judged else [])
        return "\n".join([self.title, "", *markdown(self.grid()), "", *self.notes, *verdict])
