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
    """The median of `figure` for `subject`, over that for `peer`, should be within one bound.

    Without a peer, the bound is on the median itself.
    """

    figure: str
    peer: str | None = None
    at_most: float | None = None
    subject: str = "runcage"
    at_least: float | None = None

    def __post_init__(self) -> None:
        assert (self.at_most is None) != (self.at_least is None), "a target has one bound"

    def value(self, results: Results) -> float:
        if self.peer is None:
            return median(results[self.subject], self.figure)
        return ratio(results[self.subject], results[self.peer], self.figure)

    def is_met(self, results: Results) -> bool:
        value = self.value(results)
        return ((self.at_most is None or value <= self.at_most)
                and (self.at_least is None or value >= self.at_least))

    def describe(self, results: Results) -> str:
        verdict = "met" if self.is_met(results) else "MISSED"
        what = self.subject if self.peer is None else f"{self.subject} / {self.peer}"
        bound = (f"at most {self.at_most:g}" if self.at_least is None
                 else f"at least {self.at_least:g}")
        return (f"{verdict}: {self.figure}, {what} = {self.value(results):.4g}; "
                f"the target is {bound}")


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
