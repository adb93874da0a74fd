"""The metrics of a measurement. One row here stores, gates and reports a metric."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Callable, Mapping, Sequence

from pytest_tops.results.measurement import VALUE, Better, Measurement, MetricValue, is_timed
from pytest_tops.results.run import Cause
from pytest_tops.results.timing import (
    MIN_CALLS_FOR_A_TAIL,
    MIN_RECORDED_FOR_A_TAIL,
    Estimate,
    tail_of,
)

SPEED_UNITS = ("s", "qps")
MAX_CHANGE = 1e30  # A file cannot hold infinity.


@dataclass(frozen=True)
class Metric:
    name: str
    """Its key in result files, JUnit and findings. The name ends in the unit."""
    title: str
    """What messages call it, as in "its 99th percentile went from 2 ms to 3 ms"."""
    unit: str
    """Any text, such as "W". With "s" or "qps", a larger tolerance of the test applies too."""
    better: Better = "lower"
    read: Callable[[Measurement], Estimate | float | None] = lambda measurement: None
    """Derives the value from a new measurement, which still has its samples.

    A metric that needs calls of its own is taken in `session/figures.py` instead.
    """
    tolerance: float | None = None
    """The smallest change for the worse that fails, as a fraction of the baseline's value.

    With None, the metric is gated only if a test's `gate` names it.
    """
    min_change: float = 0.0
    """A smaller change never fails, whatever its fraction. This is in the metric's own unit."""
    cause: Cause = "unknown"
    """The cause of a verdict that this metric decides."""
    needs: str = "work that `measure` calls"
    """What the user must do to get a value."""
    start_up: bool = False
    """Whether it includes costs that a process pays only once, such as loading a library."""

    def worse_by(self, before: float, after: float) -> float:
        """The loss in the metric's own unit. It is negative for a gain."""
        return after - before if self.better == "lower" else before - after

    def change(self, before: float, after: float) -> float:
        """The relative change as a verdict gives it. It is negative for a loss.

        For the GPU's two times it is a change of speed. Any change from zero counts as 100%.
        """
        gain = -self.worse_by(before, after) or 0.0  # This is never -0.0.
        base = abs(after if self in (SECONDS, KERNELS) else before)
        if not base:
            return gain and math.copysign(1, gain)
        return max(-MAX_CHANGE, min(gain / base, MAX_CHANGE))


def _tail_of_the_samples(measurement: Measurement) -> Estimate | None:
    timing = measurement.timing
    enough = timing.method == "recorded" or timing.sample_count >= MIN_CALLS_FOR_A_TAIL
    return tail_of(measurement.samples.seconds) if timing.tail_seconds and enough else None


SECONDS = Metric("seconds", "time", "s", read=lambda measurement: measurement.seconds)
"""The gate judges this row on the whole `Timing`, with its clock and noise."""
# CUPTI's timestamps step by 32 ns.
KERNELS = Metric(
    "kernel_seconds", "kernel time", "s", tolerance=0, min_change=1e-7, needs="a GPU, and CUPTI"
)
WALL = Metric("wall_seconds", "wall time", "s", tolerance=0.1, min_change=1e-6, cause="host")
SLOW_WALL = replace(
    WALL, name="slow_wall_seconds", title="65th percentile", tolerance=0.5, min_change=20e-6
)
"""It catches a stall in most calls of slow work, for which no tail is measured."""
MEMORY = Metric(
    "memory_bytes", "memory", "B", tolerance=0.1, min_change=32 << 20, cause="memory", start_up=True
)
ALLOCATED = replace(
    MEMORY, name="allocated_bytes", title="allocated memory", needs="GPU work on a Jetson"
)
"""The part of `MEMORY` that the frameworks count. A Jetson's whole figure is the board's."""
RESIDENT = replace(
    MEMORY, name="resident_bytes", title="host memory", needs="a program on a machine with a GPU"
)
"""The peak memory of a program's largest process. On the cpu device, `MEMORY` holds it."""
FIRST_CALL = Metric(
    "first_call_seconds",
    "first call",
    "s",
    tolerance=1.0,
    min_change=0.5,
    cause="first-call",
    start_up=True,
)
TAIL = Metric(
    "tail_seconds",
    "99th percentile",
    "s",
    read=_tail_of_the_samples,
    tolerance=0.25,
    min_change=20e-6,  # An interrupt can add this much to any call.
    cause="tail",
    needs=(
        f"{MIN_CALLS_FOR_A_TAIL} calls within two minutes, or {MIN_RECORDED_FOR_A_TAIL} recorded "
        "samples"
    ),
)
THROUGHPUT = Metric(
    "queries_per_second",
    "throughput",
    "qps",
    "higher",
    tolerance=0.1,
    cause="throughput",
    needs="a trtexec log",
)
"""It shows slower transfers or a slower host, even if the GPU computes as fast as before."""
ENERGY = Metric("joules", "energy", "J", cause="energy", needs="live work, and a power sensor")

# If several metrics regress, the first one here gives the verdict its cause.
METRICS = [
    SECONDS,
    KERNELS,
    WALL,
    SLOW_WALL,
    THROUGHPUT,
    MEMORY,
    ALLOCATED,
    RESIDENT,
    FIRST_CALL,
    TAIL,
    ENERGY,
]


def metrics_of(measurement: Measurement) -> Sequence[Metric]:
    """The rows that apply. A number from `tops.metric` has a row of its own."""
    if is_timed(measurement):
        return METRICS
    _, unit, better = measurement.metrics[VALUE]
    return [Metric(VALUE, VALUE, unit, better, cause="metric")]


def stored_metrics(measurement: Measurement) -> Mapping[str, MetricValue]:
    """The metrics by name. A version 1 entry has only its time, and sometimes a tail."""
    if measurement.metrics:
        return measurement.metrics
    values = ((SECONDS, measurement.seconds), (TAIL, measurement.tail_seconds))
    return {
        metric.name: MetricValue(value, metric.unit, metric.better)
        for metric, value in values
        if value is not None
    }


def with_metrics(
    measurement: Measurement, taken: Mapping[str, Estimate | float | None] | None = None
) -> Measurement:
    """`taken` holds the values that needed calls of their own."""
    values, noise = {}, {}
    for metric in METRICS:
        found = (taken or {}).get(metric.name, metric.read(measurement))
        if isinstance(found, Estimate):
            noise[metric.name], found = found.noise, found.median
        if found is not None:
            values[metric.name] = MetricValue(found, metric.unit, metric.better)
    return replace(measurement, metrics=values, noise=noise)
