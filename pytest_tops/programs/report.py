"""The results that a reader finds in a program's output, and the checks that readers share."""

from __future__ import annotations

import json
import math
import re
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, Sequence, TypeVar

from pytest_tops.errors import TopsError, is_number
from pytest_tops.results.measurement import KernelTime, Placement
from pytest_tops.results.timing import MAX_SAMPLE, MIN_SAMPLE, Estimate

T = TypeVar("T")

SOLE_NAME = "program"
MAX_QUOTE_LENGTH = 200
_JSON_START = re.compile(r'^[ \t]*(?=\{\s*(?:"|\Z)|\[\s*(?:\{|\Z))', re.MULTILINE)


@dataclass(frozen=True)
class Benchmark:
    name: str
    samples: tuple[float, ...]
    """The time of one call, for each sample that the program prints."""
    summary: Estimate | None = None
    """The program's own figure, if it is not the median of the samples."""
    metrics: Mapping[str, Estimate | float] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    """What defines the work. "on" says where it ran: "gpu", "dla" or "cpu"."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Versions and settings for the stack. Unlike `options`, they may differ in a comparison."""
    layers: tuple[KernelTime, ...] = ()
    placement: Placement | None = None


@dataclass
class Report:
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """The name of each benchmark that failed, with the reason."""
    _counts: Counter[str] = field(default_factory=Counter)

    def name_for(self, name: str) -> str:
        """Call it once for each result, even a failed one, so that the others keep their names."""
        while True:
            self._counts[name] += 1
            unique = name if self._counts[name] == 1 else f"{name}#{self._counts[name]}"
            if unique not in self.benchmarks:
                return unique

    def add(self, benchmark: Benchmark) -> None:
        self.benchmarks[benchmark.name] = benchmark

    def fail(self, name: str, reason: object) -> None:
        self.failures.append(f"{name}: {shortened(reason)}")


def json_documents(text: str) -> Iterator[Any]:
    """Each JSON object or list of objects that begins a line. Programs print other text too."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _JSON_START.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.end())
        except (ValueError, RecursionError) as error:
            raise TopsError(f"its JSON is cut short, or has other text in it ({error})") from None
        yield document


def member(parent: object, key: str, kind: type[T]) -> T:
    value = parent.get(key) if isinstance(parent, dict) else None
    if not isinstance(value, kind):
        raise TopsError(f'its JSON lacks "{key}", or has a value of another type there')
    return value


def number(value: Any) -> float:
    """Reads a number or its text. Anything else is NaN."""
    try:
        return float(value) if is_number(value) or isinstance(value, str) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def positive(what: str, value: object, scale: float = 1.0) -> float:
    found = number(value) * scale
    if not MIN_SAMPLE <= found <= MAX_SAMPLE:
        raise TopsError(f"its {what} is {shortened(repr(value))}, and not a number above 0")
    return found


def mean_estimate(mean: float, relative_deviation: float, count: float) -> Estimate:
    """The noise is two standard errors. It is 0 if the program gave no usable deviation."""
    known = 0 <= relative_deviation <= MAX_SAMPLE and count > 1
    return Estimate(mean, 2 * relative_deviation / math.sqrt(count) if known else 0.0)


def relative_deviation(values: Sequence[float]) -> float:
    return statistics.stdev(values) / statistics.fmean(values) if len(values) > 1 else math.nan


def texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: shortened(value) for name, value in values.items() if value not in (None, "")}


def shortened(value: object) -> str:
    text = str(value)
    return text if len(text) <= MAX_QUOTE_LENGTH else f"{text[:MAX_QUOTE_LENGTH]}..."
