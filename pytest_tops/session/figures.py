"""Takes the figures of one job: its first call, its samples, and each metric that needs more."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from typing import Collection

from pytest_tops.kernels.gpu import Launch
from pytest_tops.results.fingerprint import Fingerprint
from pytest_tops.results.measurement import Measurement, Telemetry
from pytest_tops.results.metrics import (
    ALLOCATED,
    ENERGY,
    FIRST_CALL,
    KERNELS,
    MEMORY,
    METRICS,
    SLOW_WALL,
    TAIL,
    WALL,
    with_metrics,
)
from pytest_tops.results.timing import (
    MIN_CALLS_FOR_A_TAIL,
    Estimate,
    Samples,
    Timing,
    slow_part_of,
    tail_of,
    wall_of,
)
from pytest_tops.session.board_session import polling
from pytest_tops.session.context import RunContext
from pytest_tops.session.energy import joules_per_call
from pytest_tops.session.soak import soak
from pytest_tops.timing.cupti import CannotTrace, Trace
from pytest_tops.timing.memory import MemoryWatch, resident_bytes
from pytest_tops.timing.sampling import Timer, WarmUp
from pytest_tops.workloads.job import Job, JobContext

MEMORY_CALLS, MEMORY_SECONDS, MEMORY_INTERVAL_SECONDS = 24, 0.2, 0.005
# A framework can run at a steady but lower speed while it tunes or compiles. Only time shows that.
SLOW_START_SECONDS = 1.5
MAX_SECOND_WARM_UP_SECONDS = 0.4
MIN_WALL_CALLS = 3
MIN_TAIL_SECONDS, USUAL_TAIL_SECONDS, MAX_TAIL_SECONDS = 0.25, 2.0, 120.0


class Figures:
    def __init__(
        self,
        run: RunContext,
        context: JobContext,
        job: Job,
        named: Collection[str],
        off: Collection[str],
    ) -> None:
        """The test gates or limits the metrics in `named`, and has turned off those in `off`."""
        self._run, self._context, self._job = run, context, job
        self._on_the_host = job.backend is run.host or run.device.kind == "cpu"
        self.memory_is_the_boards = run.device.kind == "jetson" and not self._on_the_host
        self._required = {metric for metric in METRICS if metric.name in named}
        self._wanted = {*job.metrics, *self._required}
        stored = context.stored.metrics if context.stored else None
        if stored and TAIL.name in stored and TAIL.name not in off:
            self._required.add(TAIL)
        # An old CUPTI stays attached, so a run must not trace if its baseline did not.
        untraced = KERNELS.name in off or (stored is not None and KERNELS.name not in stored)
        if untraced and KERNELS not in self._required:
            self._wanted.discard(KERNELS)
        if run.is_a_round and ENERGY not in self._required:
            self._wanted.discard(ENERGY)
        self._timer: Timer | None = None
        self._memory: MemoryWatch | None = None
        self._start_up: dict[str, float] = {}
        self._output: Fingerprint | None = None
        self.lasting_costs: dict[str, float] = {}
        """The start-up costs that later measurements in this process need not pay again."""

    def call_first(self) -> None:
        """Makes the first call, and checks its result."""
        job, backend = self._job, self._job.backend
        if isinstance(job.work, Samples):
            return
        if self._context.once or self._wanted.isdisjoint((FIRST_CALL, MEMORY, ALLOCATED)):
            if job.check or job.fingerprint or self._context.once:
                self._inspect(self.call_once(job.work))
            return
        self._trace(None)  # Every test is timed with CUPTI in the same state.
        gauge = resident_bytes if self._on_the_host else self._run.session.memory_in_use
        poll = functools.partial(polling, interval_seconds=MEMORY_INTERVAL_SECONDS)
        memory = self._memory = MemoryWatch(backend.allocators, gauge, poll)
        backend.run_and_wait(job.before)
        backend.synchronize()
        with memory.counting():
            start = backend.clock()
            result = backend.run_and_wait(job.work)
            seconds = backend.clock() - start
        self._inspect(result)
        with memory.counting():
            del result
            later = backend.single_calls(job.work, job.before, 0, MEMORY_CALLS, MEMORY_SECONDS)
        self._start_up = {FIRST_CALL.name: seconds, **self._memory_figures(memory)}
        self.lasting_costs = dict.fromkeys(self._start_up, memory.kept)
        self.lasting_costs[FIRST_CALL.name] = max(0, seconds - min(later))

    def call_once(self, work: Launch) -> object:
        if self._job.before:
            self._job.before()
        return self._job.backend.run_and_wait(work)

    def measure(self, step: str) -> Measurement:
        job = self._job
        if isinstance(job.work, Samples):  # The board's sensors saw none of that work.
            job.verify()
            timing = Timing.of(job.work, job.method)
            return with_metrics(self._measurement(job.work, timing), job.taken)
        with self._context.progress(step):
            self._run.session.get_ready(job.backend, cool=not job.soak_seconds)
            if job.soak_seconds:
                measurement = self._soak(job.work, job.soak_seconds)
            elif job.sampler:
                with self._run.session.sampling_sensors(job.backend) as sensors:
                    samples = job.sampler()
                timing = Timing.of(samples, job.method)
                measurement = with_metrics(self._measurement(samples, timing, sensors.telemetry()))
            else:
                measurement = self._measure(job.work)
        job.verify()  # The GPU idles during this, so the sensors must have stopped.
        return measurement

    def _measure(self, work: Launch) -> Measurement:
        job, backend, session = self._job, self._job.backend, self._run.session
        calls, tail_fits = self._warm_up_with_single_calls(work)
        if self._timer is None:
            self._timer = backend.timer(work, job.method, job.before, job.single_stream)
        stored = self._context.stored
        usual_hz = job.stopping.expected_clock_hz or self._context.device.clock_hz
        stopping = replace(job.stopping, expected_clock_hz=(stored and stored.clock_hz) or usual_hz)
        delay = max(WarmUp.min_seconds, session.response_seconds or 0)
        warm_up = WarmUp(delay, delay + MAX_SECOND_WARM_UP_SECONDS) if calls else WarmUp(delay)
        with session.sampling_sensors(backend) as sensors:
            samples = backend.collect(self._timer, warm_up, stopping)
        timing = Timing.of(samples, self._timer.method)
        measurement = self._measurement(samples, timing, sensors.telemetry())

        taken: dict[str, Estimate | float | None] = {**self._start_up}
        if calls:
            taken.update(self._single_call_figures(work, calls, tail_fits, measurement))
        if ENERGY in self._wanted:
            taken[ENERGY.name] = self._joules(work, measurement.seconds)
        if trace := self._trace(work):
            taken[KERNELS.name] = trace.seconds
            measurement = replace(measurement, kernels=trace.kernels)
        return with_metrics(measurement, taken)

    def _soak(self, work: Launch, seconds: float) -> Measurement:
        samples, timing, sensors, summary = soak(
            self._run, self._context.id, self._job, work, seconds
        )
        measurement = replace(self._measurement(samples, timing, sensors), soak=summary)
        joules = sensors.watts and sensors.watts * measurement.seconds
        return with_metrics(measurement, {**self._start_up, ENERGY.name: joules})

    def _warm_up_with_single_calls(self, work: Launch) -> tuple[list[float], bool]:
        """Returns their times, and whether the calls for a tail would fit in the usual time."""
        if self._wanted.isdisjoint((WALL, SLOW_WALL, TAIL)):
            return [], False
        backend, seconds = self._job.backend, SLOW_START_SECONDS
        memory, self._memory = self._memory, None  # A second attempt must not count a leak again.
        with memory.counting_leaks() if memory else contextlib.nullcontext():
            start = backend.clock()
            calls = backend.single_calls(
                work, self._job.before, seconds, MIN_WALL_CALLS, 4 * seconds
            )
            seconds = backend.clock() - start
        self._start_up.update(self._memory_figures(memory) if memory else {})
        return calls, len(calls) * USUAL_TAIL_SECONDS >= MIN_CALLS_FOR_A_TAIL * seconds

    def _single_call_figures(
        self, work: Launch, early: list[float], tail_fits: bool, measurement: Measurement
    ) -> dict[str, Estimate]:
        """The sensors' thread would lengthen the tail, so these calls are made without it."""
        job, needs_a_tail = self._job, TAIL in self._required
        is_end_to_end = measurement.timing.method == "end-to-end"
        count, max_seconds = MIN_WALL_CALLS, USUAL_TAIL_SECONDS
        if tail_fits or (needs_a_tail and not is_end_to_end):
            count, max_seconds = MIN_CALLS_FOR_A_TAIL, MAX_TAIL_SECONDS
        warm = job.backend.single_calls(work, job.before, MIN_TAIL_SECONDS, count, max_seconds)
        if min(early + warm) <= 0:
            return {}
        # A slow start does not move a low percentile, so the early calls count there.
        found = {WALL.name: wall_of(early + warm), SLOW_WALL.name: slow_part_of(warm)}
        if len(warm) >= MIN_CALLS_FOR_A_TAIL:
            found[TAIL.name] = tail_of(warm)
        elif needs_a_tail and is_end_to_end:
            found[TAIL.name] = tail_of(measurement.samples.seconds)
        return found

    def _memory_figures(self, memory: MemoryWatch) -> dict[str, float]:
        allocated = {ALLOCATED.name: memory.peak_allocated} if self.memory_is_the_boards else {}
        return {MEMORY.name: memory.peak, **allocated}

    def _measurement(
        self, samples: Samples, timing: Timing, telemetry: Telemetry | None = None
    ) -> Measurement:
        job = self._job
        peaks = job.peak, job.peak_bytes_per_second
        return Measurement(
            samples, job.workload, timing, *peaks, telemetry or Telemetry(), output=self._output
        )

    def _inspect(self, result: object) -> None:
        if self._job.check:
            self._job.check(result)
        if self._job.fingerprint:
            self._output = self._job.fingerprint(result)

    def _trace(self, work: Launch | None) -> Trace | None:
        if KERNELS not in self._wanted:
            return None
        try:
            return self._job.backend.trace(work, self._job.before)
        except CannotTrace as refusal:
            self._run.say_once(f"kernels are not traced, since {refusal}")
            return None

    def _joules(self, work: Launch, seconds: float) -> float | None:
        if self._on_the_host and self._run.device.kind != "jetson":  # A card's sensor omits it.
            return None
        return joules_per_call(
            self._run.session, self._job, work, seconds, ENERGY in self._required
        )
