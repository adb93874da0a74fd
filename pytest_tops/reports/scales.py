"""Axes. Positions are percentages, so a chart fills any width and its text keeps its size."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Iterable, NamedTuple, Sequence

MAX_STEPS = 5


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    marks: Sequence[float]
    """Round values between the two."""
    transform: Callable[[float], float] = float

    @classmethod
    def linear(cls, values: Iterable[float], min_span: float) -> Scale:
        """`min_span` keeps tiny changes of a steady figure from looking large."""
        found = sorted(values)
        span = max(found[-1] - found[0], min_span, abs(found[-1]) * 1e-6)
        margin = (span - (found[-1] - found[0])) / 2
        decade = 10.0 ** math.floor(math.log10(span / MAX_STEPS))
        step = next(size * decade for size in (1, 2, 5, 10, 20) if size * decade * MAX_STEPS > span)
        steps = math.floor((found[0] - margin) / step), math.ceil((found[-1] + margin) / step)
        marks = [count * step for count in range(steps[0], steps[1] + 1)]
        return cls(marks[0], marks[-1], marks)

    @classmethod
    def logarithmic(cls, low: float, high: float) -> Scale:
        """The scale spans at least two powers of ten."""
        last = math.floor(math.log10(high))
        first = min(math.ceil(math.log10(low)), last - 1)
        powers = range(first, last + 1, math.ceil((last - first) / MAX_STEPS))
        marks = [10.0**power for power in powers]
        return cls(min(low, marks[0]), high, marks, math.log10)

    def across(self, value: float) -> float:
        low, high = self.transform(self.low), self.transform(self.high)
        return round(100 * (self.transform(value) - low) / (high - low), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)

    def ticks(self, label: Callable[[float], str]) -> list[Tick]:
        return [Tick(self.across(mark), label(mark)) for mark in self.marks]


def column_centre(index: int, count: int) -> float:
    """The middle of one of `count` equal columns."""
    return round(100 * (index + 0.5) / count, 2)
