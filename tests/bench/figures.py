"""Samples, their statistics, and how they are printed."""

import math
import statistics
from dataclasses import dataclass

# A sample maps figures, each named with its unit, to values. A section may name its own.
Sample = dict[str, float]
Results = dict[str, list[Sample]]

WALL = "wall ms"
CPU = "CPU ms"
MEMORY = "peak MiB"


@dataclass(frozen=True)
class Target:
    """The median of `figure` for `subject`, over that for `peer`, should be `at_most` this."""

    figure: str
    peer: str
    at_most: float
    subject: str = "runcage"

    def ratio(self, results: Results) -> float:
        return ratio(results[self.subject], results[self.peer], self.figure)

    def is_met(self, results: Results) -> bool:
        return self.ratio(results) <= self.at_most

    def describe(self, results: Results) -> str:
        verdict = "met" if self.is_met(results) else "MISSED"
        return (f"{verdict}: {self.figure}, {self.subject} / {self.peer} = "
                f"{self.ratio(results):.2f}; the target is at most {self.at_most:g}")


def median(samples: list[Sample], figure: str) -> float:
    return statistics.median(sample[figure] for sample in samples)


def p99(samples: list[Sample], figure: str) -> float:
    """By nearest rank, so it is the largest of fewer than 100 samples."""
    return sorted(sample[figure] for sample in samples)[math.ceil(len(samples) * 0.99) - 1]


def ratio(samples: list[Sample], others: list[Sample], figure: str) -> float:
    base = median(others, figure)
    return median(samples, figure) / base if base else math.inf


def table(results: Results, baseline: str) -> list[str]:
    """A row for each contender. Its ratios are of medians, to the baseline's."""
    figures = list(dict.fromkeys(name for samples in results.values() for name in samples[0]))
    width = max(map(len, results))

    def cells(samples: list[Sample], figure: str) -> str:
        if figure not in samples[0]:
            return f"{'-':>10}{'-':>9}{'-':>7}"
        comparable = figure in results[baseline][0]
        relative = f"{ratio(samples, results[baseline], figure):.2f}" if comparable else "-"
        return f"{median(samples, figure):10.2f}{p99(samples, figure):9.2f}{relative:>7}"

    return [" " * width + "".join(f"{figure:>26}" for figure in figures),
            " " * width + f"{'median':>10}{'p99':>9}{'ratio':>7}" * len(figures),
            *(name.ljust(width) + "".join(cells(samples, figure) for figure in figures)
              for name, samples in results.items())]
