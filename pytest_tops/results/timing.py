"""Timed samples, and the medians, noise and clock variation that summarise them."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from typing import Any, Iterable, Literal, Sequence

from pytest_tops.errors import TopsError, is_number

Method = Literal["graph", "eager", "drained", "end-to-end", "host", "recorded", "program", "soak"]
# Outside these limits, the product of two values would not fit in a baseline.
MIN_SAMPLE, MAX_SAMPLE = 1e-15, 1e15
BLOCKS = 10
PLATEAU_QUANTILE = 0.8
# Below this swing, or above this standard error, a fit would mostly describe noise.
MIN_SWING_TO_FIT = 0.005
MAX_FIT_ERROR = 0.1
NOISE_BLOCKS = 5
TAIL = 0.99
WALL = 0.01
MIN_RECORDED_FOR_A_TAIL = 100
MIN_CALLS_FOR_A_TAIL = 300
MIN_SAMPLES_FOR_PERCENTILES = 10


@dataclass(frozen=True)
class ClockVariation:
    plateau_hz: float
    """The clock between a power controller's dips, whatever share of the run they took."""
    swing: float
    """The range of the block medians, as a fraction of the clock."""
    memory_share: float | None
    """The share of a call's time that did not follow the clock, or None if it is unknown."""

    @classmethod
    def of(cls, clocks: Sequence[float], cycles: Sequence[float]) -> ClockVariation:
        plateau = sorted(clocks)[int(PLATEAU_QUANTILE * len(clocks))]
        levels = block_medians(clocks, BLOCKS)
        # Jitter around one level is an error of the reading, and not a change of the clock.
        steps = [abs(after - before) for before, after in zip(clocks, clocks[1:])]
        jitter = 2 * statistics.median(steps) if len(steps) >= BLOCKS else 0.0
        swing = max(0.0, max(levels) - min(levels) - jitter) / max(levels)
        if swing < MIN_SWING_TO_FIT:
            return cls(plateau, swing, None)
        return cls(plateau, swing, _slope(levels, block_medians(cycles, BLOCKS)))


def block_medians(values: Sequence[float], blocks: int) -> list[float]:
    """The medians of consecutive blocks of equal length. There is at most one per value."""
    blocks = min(blocks, len(values))
    edges = [len(values) * index // blocks for index in range(blocks + 1)]
    return [statistics.median(values[start:end]) for start, end in zip(edges, edges[1:])]


def _slope(clocks: Sequence[float], cycles: Sequence[float]) -> float | None:
    """The slope of log cycles on log clock: 0 for compute-bound work, and 1 for memory-bound."""
    if len(clocks) < BLOCKS:
        return None
    points = list(zip(_centred_logs(clocks), _centred_logs(cycles)))
    spread = sum(x * x for x, _ in points)
    slope = sum(x * y for x, y in points) / spread
    residual = sum((y - slope * x) ** 2 for x, y in points)
    error = math.sqrt(residual / (len(points) - 2) / spread)
    return min(1.0, max(0.0, slope)) if error <= MAX_FIT_ERROR else None


def _centred_logs(values: Sequence[float]) -> list[float]:
    logs = list(map(math.log, values))
    mean = statistics.fmean(logs)
    return [value - mean for value in logs]


@dataclass(frozen=True)
class Estimate:
    median: float
    noise: float
    """How far a rerun's median may lie from this one, as a fraction of it."""

    @classmethod
    def of(cls, values: Sequence[float]) -> Estimate:
        """Noise is two standard errors over the medians of consecutive blocks.

        Neighbouring samples are not independent, so the error over single samples would be far
        too small whenever the clock drifts.
        """
        median = statistics.median(values)
        levels = [level / median for level in block_medians(values, NOISE_BLOCKS)]
        if len(levels) == 1:
            return cls(median, 0.0)
        return cls(median, 2 * statistics.stdev(levels) / math.sqrt(len(levels)))


@dataclass(frozen=True)
class Samples:
    """One value per sample, in the order taken."""

    seconds: tuple[float, ...]
    """The time of one call."""
    clock_hz: tuple[float, ...] | None = None
    """The SM clock observed during each sample, or None where it could not be read."""


@dataclass(frozen=True)
class SlowPart:
    """The slower samples of a run. A median does not move until half of the samples are slow."""

    p65_seconds: float
    p80_seconds: float
    clock_hz: float | None
    """The median clock of the samples from the 65th percentile up."""

    @classmethod
    def of(cls, samples: Samples) -> SlowPart | None:
        count, times, clocks = len(samples.seconds), samples.seconds, samples.clock_hz
        if count < MIN_SAMPLES_FOR_PERCENTILES:
            return None
        order = sorted(range(count), key=times.__getitem__)
        p65, p80 = int(0.65 * count), int(0.8 * count)
        clock_hz = statistics.median(clocks[index] for index in order[p65:]) if clocks else None
        return cls(times[order[p65]], times[order[p80]], clock_hz)


@dataclass(frozen=True)
class Timing:
    """All that a baseline keeps of the samples."""

    method: Method
    sample_count: int
    seconds: Estimate
    clock_hz: Estimate | None
    cycles: Estimate | None
    wander: ClockVariation | None = None
    tail_seconds: float | None = None
    slow_part: SlowPart | None = None

    @classmethod
    def of(cls, samples: Samples, method: Method) -> Timing:
        count, clocks = len(samples.seconds), samples.clock_hz
        time, slow_part = Estimate.of(samples.seconds), SlowPart.of(samples)
        tail = None
        if method == "end-to-end" or (method == "recorded" and count >= MIN_RECORDED_FOR_A_TAIL):
            tail = tail_of(samples.seconds).median
        if clocks is None:
            return cls(method, count, time, None, None, None, tail, slow_part)
        cycles = [seconds * hz for seconds, hz in zip(samples.seconds, clocks)]
        clock, variation = Estimate.of(clocks), ClockVariation.of(clocks, cycles)
        return cls(method, count, time, clock, Estimate.of(cycles), variation, tail, slow_part)

    @property
    def noise_is_known(self) -> bool:
        """A program can give a single figure, with or without its deviation."""
        return self.sample_count != 1 or self.seconds.noise > 0


NO_TIMING = Timing("recorded", 0, Estimate(math.nan, 0.0), None, None)


def tail_of(seconds: Sequence[float]) -> Estimate:
    """The 99th percentile. Its noise is twice the step to the sample two standard errors below.

    So a few outliers, which any process can have, count as noise.
    """
    ordered, rank = sorted(seconds), math.ceil(TAIL * len(seconds)) - 1
    lower = max(0, rank - math.ceil(2 * math.sqrt((1 - TAIL) * len(seconds))))
    return Estimate(ordered[rank], 2 * (ordered[rank] / ordered[lower] - 1))


def slow_part_of(seconds: Sequence[float]) -> Estimate:
    """The 65th percentile. Its noise is the step to the 80th."""
    ordered = sorted(seconds)
    p65, p80 = (ordered[int(share * len(ordered))] for share in (0.65, 0.8))
    return Estimate(p65, p80 / p65 - 1)


def wall_of(seconds: Sequence[float]) -> Estimate:
    """The 1st percentile, since a busy host only adds time. Its noise is the step to the 25th."""
    ordered = sorted(seconds)
    low = ordered[int(WALL * len(ordered))]
    return Estimate(low, ordered[len(ordered) // 4] / low - 1)


def checked_series(what: str, values: Any) -> tuple[float, ...]:
    """Samples that come from the user."""
    is_scalar_array = getattr(values, "ndim", 1) == 0
    if is_scalar_array or isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise TopsError(f"{what} must be a list with one value per sample, not {values!r}")
    samples = tuple(values)
    if not samples:
        raise TopsError(f"{what} holds no samples")
    for index, value in enumerate(samples):
        if not is_number(value) or not MIN_SAMPLE <= value <= MAX_SAMPLE:
            raise TopsError(
                f"{what}[{index}] must be a number from {MIN_SAMPLE:g} to {MAX_SAMPLE:g}, "
                f"not {value!r}"
            )
    return tuple(map(float, samples))
