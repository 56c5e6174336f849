"""A table of tools side by side, with their targets and who leads."""

import math

from bench.loads import Tool
from bench.measures import CONTEXT, METRICS, SET_BY_BARE_RING
from bench.table import Metric, Table
from bench.tools import BARE

OVER_BARE_RING = 1.15


class Comparison(Table):
    def __init__(self, title: str, tools: list[Tool]) -> None:
        super().__init__(title, METRICS)
        self.tools = tools
        self.peers = {tool.label for tool in tools if tool.peer or not tool.reader}

    def results(self, metric: Metric) -> dict[str, float]:
        """Of the tools that write a file, from the best to the worst."""
        results = {
            tool.label: metric.summary(self.rows[tool.label][metric])
            for tool in self.tools
            if tool.reader and metric in self.rows[tool.label]
        }
        return dict(sorted(results.items(), key=lambda item: item[1]))

    def target(self, metric: Metric) -> float:
        if metric in SET_BY_BARE_RING:
            samples = self.rows.get(BARE, {}).get(metric)
            return OVER_BARE_RING * metric.summary(samples) if samples else math.inf
        if metric.target < math.inf or metric in CONTEXT:
            return metric.target
        of_peers = [value for label, value in self.results(metric).items() if label in self.peers]
        return min(of_peers, default=math.inf)

    def line(self, metric: Metric) -> list[str]:
        target, results = self.target(metric), self.results(metric)
        missed = any(value > target for label, value in results.items() if label not in self.peers)
        samples = [self.rows[tool.label].get(metric) for tool in self.tools]
        return [
            metric.heading,
            f"{target:,.{metric.digits}f}{' missed' * missed}" if target < math.inf else "",
            *(metric.show(some) if some else "" for some in samples),
            next(iter(results)) if len(results) > 1 and metric not in CONTEXT else "",
        ]

    def grid(self) -> list[list[str]]:
        measured = [m for m in self.metrics if any(m in cells for cells in self.rows.values())]
        heading = ["", "Target", *(tool.label for tool in self.tools), "Leads"]
        return [heading, *map(self.line, measured)]
