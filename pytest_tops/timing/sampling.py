"""Takes samples: the rules for warm-up and stopping, and a timer that uses the host's clock."""

from __future__ import annotations

import statistics
import time
from collections import deque
from dataclasses import dataclass
from typing import Callable, NamedTuple, Sequence

from pytest_tops.results.timing import MIN_CALLS_FOR_A_TAIL, Estimate, Method, Samples

Clock = Callable[[], float]
"""Reads the time in seconds, as `time.perf_counter` does."""


class Sample(NamedTuple):
    seconds: float
    """The time of one call."""
    clock_hz: float | None


@dataclass(frozen=True)
class WarmUp:
    """A warm-up is over when the latest third of the samples agrees with the third before it."""

    min_seconds: float = 0.1
    max_seconds: float = 1.5
    drift: float = 0.005
    clock_drift: float = 0.02
    """This is wider than `drift`, since a power limit never holds the clock still."""
    min_samples: int = 9

    def is_over(self, samples: Sequence[Sample], elapsed: float) -> bool:
        if elapsed >= self.max_seconds:
            return True
        if elapsed < self.min_seconds or len(samples) < self.min_samples:
            return False
        third = len(samples) // 3
        before, latest = _levels(samples[-2 * third : -third]), _levels(samples[-third:])
        return len(before) == len(latest) and all(
            abs(new / old - 1) <= limit
            for old, new, limit in zip(before, latest, (self.drift, self.clock_drift))
        )


@dataclass(frozen=True)
class Stopping:
    """Stops at the precision asked for, or at the time cap with whatever noise is left."""

    expected_clock_hz: float | None = None
    """The baseline's clock, or else the job's, or else the rated one."""
    precision: float = 0.002
    min_seconds: float = 0.2
    # A power-limited GPU's clock dips by a tenth about once per second. A shorter measurement
    # could fall entirely inside the dip, so it is accepted only at the expected clock.
    power_period_seconds: float = 1.0
    max_seconds: float = 2.0
    min_samples: int = 20
    min_samples_at_the_cap: int = 5
    max_seconds_for_min_samples: float = 0.0
    """A later cap, which applies while there are fewer than `min_samples`."""

    def is_over(self, samples: Sequence[Sample], elapsed: float) -> bool:
        waits = len(samples) < self.min_samples and elapsed < self.max_seconds_for_min_samples
        if elapsed >= self.max_seconds and not waits:
            return len(samples) >= self.min_samples_at_the_cap
        if elapsed < self.min_seconds or len(samples) < self.min_samples:
            return False
        clocks = [hz for _, hz in samples if hz is not None]
        if elapsed < self.power_period_seconds and not self._as_expected(clocks):
            return False
        times = [sample.seconds for sample in samples]
        cycles = [seconds * hz for seconds, hz in samples if hz is not None]
        figures = [times, cycles] if len(cycles) >= self.min_samples else [times]
        return any(Estimate.of(values).noise <= self.precision for values in figures)

    def _as_expected(self, clocks: Sequence[float]) -> bool:
        if not clocks or self.expected_clock_hz is None:
            return False
        return statistics.median(clocks) >= (1 - WarmUp.clock_drift) * self.expected_clock_hz


def _levels(samples: Sequence[Sample]) -> tuple[float, ...]:
    """Returns the median cycles and clock, or the median time where no sample has a clock."""
    clocked = [(seconds * hz, hz) for seconds, hz in samples if hz is not None]
    if not clocked:
        return (statistics.median(sample.seconds for sample in samples),)
    return tuple(statistics.median(values) for values in zip(*clocked))


# A batch is much longer than a timer's step or a launch, and shorter than a change of the clock.
BATCH_SECONDS = 0.004
MIN_SHARE_WITH_A_CLOCK = 0.75
MAX_SINGLE_CALLS = 100_000
# A 99th percentile needs a few samples beyond it.
TAIL_STOPPING = Stopping(
    precision=0.01, min_samples=MIN_CALLS_FOR_A_TAIL, max_seconds_for_min_samples=10.0
)


@dataclass(frozen=True)
class Timer:
    method: Method
    take: Callable[[], Sample]


def run_until(rule: WarmUp | Stopping, timer: Timer, clock: Clock) -> list[Sample]:
    samples: list[Sample] = []
    start = clock()
    while not rule.is_over(samples, clock() - start):
        # The rule reads every sample, and the GPU idles meanwhile, so it is checked less and less.
        samples += [timer.take() for _ in range(1 + len(samples) // 16)]
    return samples


def collect(timer: Timer, warm_up: WarmUp, stopping: Stopping, clock: Clock) -> Samples:
    run_until(warm_up, timer, clock)
    rule = TAIL_STOPPING if timer.method == "end-to-end" else stopping
    return to_samples(run_until(rule, timer, clock))


def to_samples(samples: list[Sample]) -> Samples:
    """Drops a few samples that have no clock reading. If many have none, it keeps only times."""
    clocked = [(seconds, hz) for seconds, hz in samples if hz is not None]
    if len(clocked) < MIN_SHARE_WITH_A_CLOCK * len(samples):
        return Samples(tuple(sample.seconds for sample in samples))
    return Samples(tuple(seconds for seconds, _ in clocked), tuple(hz for _, hz in clocked))


def single_calls(
    take: Callable[[], float], clock: Clock, seconds: float, count: int, max_seconds: float
) -> list[float]:
    """Times calls for `seconds`, and goes on until there are `count`, or `max_seconds` are over."""
    times: deque[float] = deque(maxlen=MAX_SINGLE_CALLS)
    start, elapsed = clock(), 0.0
    while not times or elapsed < (seconds if len(times) >= count else max(seconds, max_seconds)):
        times.append(take())
        elapsed = clock() - start
    return list(times)


def repeated(call: Callable[[], object], count: int) -> Callable[[], None]:
    def batch() -> None:
        for _ in range(count):
            call()

    return batch


def pacer(period_seconds: float, clock: Clock) -> Callable[[], None]:
    """The function that it returns waits for the next period. It never hurries to catch up."""
    due = clock()

    def wait() -> None:
        nonlocal due
        now = clock()
        due = max(due + period_seconds, now)
        time.sleep(due - now)

    return wait


def host_timer(
    call: Callable[[], object],
    before: Callable[[], object] | None,
    clock: Clock,
    *,
    end_to_end: bool = False,
) -> Timer:
    """Calls are batched, unless each needs `before` or is timed alone for its tail latency."""

    def seconds_for(count: int) -> float:
        batch = repeated(call, count)
        if before:
            before()
        start = clock()
        batch()
        return clock() - start

    seconds_for(1)  # The first call may import or compile, and would make the batch too small.
    count = 1
    while not (before or end_to_end) and seconds_for(count) < BATCH_SECONDS / 2:
        count *= 2
    method: Method = "end-to-end" if end_to_end else "host"
    return Timer(method, lambda: Sample(seconds_for(count) / count, None))
