"""Chooses how a piece of GPU work can be timed, by trying it.

graph       a CUDA graph of many calls, with no launch gaps between them
eager       ordinary calls, all queued while a kernel holds the GPU, which hides the host's time
drained     ordinary calls, then a wait for the whole device: for work that synchronises or uses
            other streams. The GPU may idle meanwhile, so there is no clock reading
end-to-end  single calls by the host's clock, each until the whole device is idle
"""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Callable, Optional, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.results.timing import Method
from pytest_tops.timing.event_timer import BatchTiming, EventTimer, checked_clock
from pytest_tops.timing.sampling import BATCH_SECONDS, Clock, Sample, Timer, host_timer, repeated

ReportedClock = Callable[[], Optional[float]]
Call = Callable[[], object]
TimeBatch = Callable[[Call, float], BatchTiming]

MAX_CALLS = 200
# More launches could fill the driver's queue, which blocks the host like a synchronisation.
MAX_QUEUEING_SECONDS = 0.002
HOLD_MARGIN_SECONDS = 300e-6
PROBE_BATCHES = 5
PROBE_SECONDS = 0.25
MIN_WORK_SECONDS = 0.4e-6  # Even an empty kernel takes twice this.
OTHER_STREAMS_SECONDS = 30e-6
# Launch gaps can make up two thirds of the eager time of tiny kernels, but no more.
MIN_GRAPH_TO_EAGER_RATIO = 0.25
AUTOTUNE_CALLS, AUTOTUNE_ROUNDS, AUTOTUNE_SECONDS = 20, 7, 2.0


@dataclass(frozen=True)
class Probe:
    """The medians of a few trial batches."""

    host_seconds: float
    queued_in_time: bool
    stream_seconds: float
    tail_seconds: float
    """The minimum time for which the device seemed busy after the stream."""


class GpuTimers:
    def __init__(self, events: EventTimer, reported_clock_hz: ReportedClock, clock: Clock) -> None:
        self._clock = clock
        self._events = events
        self._reported_clock_hz = reported_clock_hz

    def timer_for(
        self, call: Call, method: Method, before: Call | None = None, *, single_stream: bool = False
    ) -> Timer:
        """Changes "eager" to "drained" if the work needs it. With `before`, a batch is one call.

        `single_stream` says that the work is known to use one stream and never to wait.
        """

        def prepare() -> None:
            if before:
                before()
            self._events.synchronize()

        def time_batch(batch: Call, hold_seconds: float) -> BatchTiming:
            prepare()
            return self._events.time_batch(batch, hold_seconds)

        def call_and_wait() -> None:
            call()
            self._events.synchronize()

        time_batch(call, 0.0)  # No hold, since the first call may compile, load and synchronise.
        single = _probe(time_batch, call, 0.0)
        limit = 1 if before else MAX_CALLS
        count = _calls_within(BATCH_SECONDS, single.stream_seconds + single.tail_seconds, limit)
        overhead = _probe(self._events.time_batch, lambda: None, 0.0).host_seconds
        queueing = max(0.0, single.host_seconds - overhead)
        held_count = _calls_within(MAX_QUEUEING_SECONDS, queueing, count)
        batch, hold = repeated(call, held_count), 2 * _hold_for(overhead + held_count * queueing)
        held = _probe(time_batch, batch, hold)
        # The empty batch waits as long, since a host that has slept longer wakes more slowly.
        wait = hold + min(held.stream_seconds, BATCH_SECONDS)
        empty = _probe(self._events.time_batch, lambda: None, wait)

        on_the_stream = (held.stream_seconds - empty.stream_seconds) / held_count
        elsewhere = held.tail_seconds > 2 * empty.tail_seconds + OTHER_STREAMS_SECONDS
        can_queue_ahead = single_stream or (held.queued_in_time and not elsewhere)
        if can_queue_ahead and not single_stream and on_the_stream < MIN_WORK_SECONDS:
            raise TopsError(
                'the callable launched no work on the GPU; to time host code, pass on="cpu"'
            )
        if method == "end-to-end":
            return host_timer(call_and_wait, prepare, self._clock, end_to_end=True)
        if method == "graph":
            if not can_queue_ahead:
                reason = "uses other streams" if elsewhere else "waits for the GPU"
                raise TopsError(f"the work cannot be captured in a graph, since it {reason}")
            return self._graph_timer(time_batch, call, on_the_stream, limit)
        if method == "eager" and can_queue_ahead:
            return self._held_timer("eager", time_batch, batch, held_count, held.host_seconds)
        batch = repeated(call, count)
        return Timer("drained", lambda: Sample(time_batch(batch, 0.0).device_seconds / count, None))

    def fastest_of(self, calls: Sequence[Call]) -> int:
        """Returns an index. The calls take turns, so that a drifting clock affects all alike."""
        time_batch = self._events.time_batch

        def time_without_hold(call: Call) -> BatchTiming:
            """The quicker of two timings, since the host may stall in one."""
            timings = [time_batch(call, 0.0) for _ in range(2)]
            return min(timings, key=lambda each: each.host_seconds + each.stream_seconds)

        slowest = max(time_without_hold(call).stream_seconds for call in calls)
        count = _calls_within(BATCH_SECONDS, slowest, AUTOTUNE_CALLS)
        batches = [repeated(call, count) for call in calls]
        # Without a long enough hold, short kernels would all seem as slow as the host.
        hold = _hold_for(time_without_hold(batches[0]).host_seconds)
        round_seconds = len(calls) * (hold + count * slowest)
        rounds = _calls_within(AUTOTUNE_SECONDS, round_seconds, AUTOTUNE_ROUNDS)
        timings = [[time_batch(b, hold).stream_seconds for b in batches] for _ in range(rounds)]
        medians = [statistics.median(seconds) for seconds in zip(*timings)]
        return medians.index(min(medians))

    def _graph_timer(
        self, time_batch: TimeBatch, call: Call, eager_seconds: float, limit: int
    ) -> Timer:
        count = _calls_within(BATCH_SECONDS, eager_seconds, limit)
        launch = self._events.capture(repeated(call, count))
        time_batch(launch, 0.0)  # The first launch uploads the graph.
        probe = _probe(time_batch, launch, 0.0)
        if probe.stream_seconds / count < MIN_GRAPH_TO_EAGER_RATIO * eager_seconds:
            raise TopsError("the graph missed the work, which must go to CuPy's current stream")
        return self._held_timer("graph", time_batch, launch, count, probe.host_seconds)

    def _held_timer(
        self, method: Method, time_batch: TimeBatch, batch: Call, count: int, host_seconds: float
    ) -> Timer:
        hold = _hold_for(host_seconds)
        longest_hold = 4 * hold

        def take() -> Sample:
            nonlocal hold
            timing = time_batch(batch, hold)
            if not timing.queued_in_time:  # The host has slowed down.
                hold = min(1.25 * hold, longest_hold)
            return Sample(
                timing.stream_seconds / count, checked_clock(timing, self._reported_clock_hz())
            )

        return Timer(method, take)


def _probe(time_batch: TimeBatch, batch: Call, hold_seconds: float) -> Probe:
    timings: list[BatchTiming] = []
    spent = 0.0
    # Slow work gets fewer timings, but one late start alone must not decide how it is timed.
    while len(timings) < PROBE_BATCHES and (
        spent < PROBE_SECONDS or (len(timings) == 1 and not timings[0].queued_in_time)
    ):
        timings.append(time_batch(batch, hold_seconds))
        spent += hold_seconds + timings[-1].device_seconds
    in_time = [timing for timing in timings if timing.queued_in_time]
    usually_in_time = 2 * len(in_time) >= len(timings)
    usable = in_time if usually_in_time else timings
    return Probe(
        statistics.median(timing.host_seconds for timing in usable),
        usually_in_time,
        statistics.median(timing.stream_seconds for timing in usable),
        min(timing.device_seconds - timing.stream_seconds for timing in usable),
    )


def _calls_within(seconds: float, seconds_per_call: float, limit: int) -> int:
    return max(1, min(limit, int(seconds / max(seconds_per_call, 1e-9))))


def _hold_for(host_seconds: float) -> float:
    return 1.5 * host_seconds + HOLD_MARGIN_SECONDS
