"""Measures an outside program. A round is one more run of it, so all are taken at once."""

from __future__ import annotations

import functools
import itertools
import statistics
from dataclasses import replace
from typing import Collection, Mapping, NamedTuple

from pytest_tops.boards.software import cuda_variables
from pytest_tops.errors import TopsError
from pytest_tops.gate.wording import format_duration
from pytest_tops.programs.report import SOLE_NAME, Benchmark, Report
from pytest_tops.results.measurement import Measurement
from pytest_tops.results.metrics import MEMORY, RESIDENT
from pytest_tops.results.run import Round
from pytest_tops.session.board_session import SensorLog
from pytest_tops.session.execution import Execution, execute
from pytest_tops.session.measuring import ATTEMPTS, Judged, TestMeasurements, Untimed
from pytest_tops.session.rounds import RoundResult, TestRounds
from pytest_tops.timing.memory import release_cached_memory
from pytest_tops.workloads.job import JobContext
from pytest_tops.workloads.program import Program, measurement_of

MAX_FAILURES_SHOWN = 10
PROGRESS_SECONDS = 60.0
NO_PLACEMENT = "its log does not list the DLA's layers, so their fallback to the GPU is not gated"


class _Run(NamedTuple):
    judged: dict[str, Judged]
    """By the name of the benchmark."""
    seconds: float


class ProgramMeasurements:
    def __init__(self, test: TestMeasurements, context: JobContext, program: Program) -> None:
        self._test, self._run, self._context, self._program = test, test.run, context, program
        self._attempt = functools.lru_cache(maxsize=None)(lambda n: self._measure(ATTEMPTS[n]))
        """One run is an attempt for all of its benchmarks."""

    def measure_and_judge(self) -> dict[str, Measurement]:
        test, context = self._test, self._context
        with test.measuring(context.id), test.recording_failures(context.id):
            if context.once:
                names = self._read(execute(self._program, lambda: None)).benchmarks
                test.done.update(map(self._new_id, names))
                return {name: Untimed() for name in names}
            first = self._attempt(0)
            entries = {
                name: test.best_of_three(functools.partial(self._attempt_of, name))
                for name in first.judged
            }
            for name, entry in entries.items():
                test.done.add(self._new_id(name))
                on_a_dla = entry.measurement.workload.parameters.get("on") == "dla"
                unseen = on_a_dla and entry.measurement.placement is None
                test.revise(entry, NO_PLACEMENT if unseen else None)
            if not self._run.is_a_round:
                self._take_rounds([entry.id for entry in entries.values()], first.seconds)
        return {name: entry.measurement for name, entry in entries.items()}

    def _new_id(self, name: str) -> str:
        self._test.require_measurable(self._id_of(name))
        return self._id_of(name)

    def _attempt_of(self, name: str, number: int) -> Judged:
        return self._attempt(number).judged.get(name) or self._attempt(0).judged[name]

    def _take_rounds(self, ids: Collection[str], seconds: float) -> None:
        rounds, settings = TestRounds(self._test, seconds, ids), self._run.settings
        if not settings.may_be_compared:
            return
        for number in itertools.count(2):
            wanted = rounds.in_doubt() if settings.compares else rounds.incomplete()
            if not wanted:
                break
            if number == 2 and settings.compares:
                self._run.progress.say(f"running the program of {self._context.id} again")
            entries = [entry for entry, _ in self._measure(f"round {number}").judged.values()]
            # A short disturbance in one round must not stop an update from storing the entry.
            if settings.update and any(entry.unfit for entry in entries):
                entries = [entry for entry, _ in self._measure(f"round {number}").judged.values()]
            rounds.add(wanted, RoundResult(tuple(entries)))
        if not settings.compares:
            rounds.finish_saving()

    def _measure(self, step: str) -> _Run:
        run, program = self._run, self._program
        with run.progress.step(step):
            release_cached_memory()
            run.free_memory()
            run.session.get_ready()
            execution, sensors, memory = self._execute_and_watch()
        under_load = sensors.under_load().telemetry()
        telemetry = replace(
            sensors.telemetry(),
            gpu_clock_hz=under_load.gpu_clock_hz,
            memory_clock_hz=under_load.memory_clock_hz,
            watts=under_load.watts,
        )
        # A reader times only the work. Without one, the program's idle time counts too.
        readings = sensors.watts()
        whole = statistics.fmean(readings) if readings else None
        watts = under_load.watts if program.reader else whole
        stack = {
            **run.stack(run.host),
            **cuda_variables(program.variables),
            "command": str(program),
        }
        judged = {}
        for name, benchmark in self._read(execution).benchmarks.items():
            identity = self._id_of(name)
            stored = run.baseline[identity].measurement if identity in run.baseline else None
            # A card's power sensor does not cover the host.
            has_a_sensor = run.device.kind == "jetson" or benchmark.options.get("on") != "cpu"
            measurement = measurement_of(
                program, benchmark, telemetry, watts if has_a_sensor else None, memory, stored
            )
            # Each run is a process of its own, so its round has no history.
            judged[name] = self._test.judge_new(
                identity,
                Round(measurement),
                {**stack, **benchmark.facts},
                run.device.kind == "jetson",
            )
        return _Run(judged, execution.ending.seconds)

    def _id_of(self, name: str) -> str:
        return f"{self._context.id}::{name}"

    def _execute_and_watch(self) -> tuple[Execution, SensorLog, Mapping[str, float]]:
        run, session, clock = self._run, self._run.session, self._run.host.clock
        peak = before = session.memory_in_use()
        start = last_report = clock()

        def tick() -> None:
            nonlocal peak, last_report
            peak = peak and max(peak, session.memory_in_use() or 0)
            session.send_heartbeat()
            if clock() - last_report >= PROGRESS_SECONDS:
                last_report = clock()
                run.progress.say(
                    f"{self._context.id} has run for {format_duration(last_report - start)}"
                )

        with session.sampling_sensors(run.host) as sensors:
            execution = execute(self._program, tick)
        if run.device.kind == "cpu":
            return execution, sensors, {MEMORY.name: execution.ending.peak_bytes}
        added = {MEMORY.name: peak - before} if peak and before else {}
        return execution, sensors, {**added, RESIDENT.name: execution.ending.peak_bytes}

    def _read(self, execution: Execution) -> Report:
        """A benchmark that failed makes the test red, and the others are still judged."""
        program, (ending, text, errors, last_lines) = self._program, execution
        if ending.failure:
            raise TopsError(f"{program} {ending.failure}{last_lines}")
        if program.reader is None:
            return Report({SOLE_NAME: Benchmark(SOLE_NAME, (ending.seconds,))})
        try:
            report = program.reader(text, errors)
        except TopsError as error:
            raise TopsError(f"cannot use the output of {program}: {error}{last_lines}") from None
        failures = "; ".join(report.failures[:MAX_FAILURES_SHOWN])
        failures += "; and more" * (len(report.failures) > MAX_FAILURES_SHOWN)
        message = f"{program} ended with status 0, but failed in {failures}"
        if not report.benchmarks:
            raise TopsError((message if failures else f"{program} timed nothing") + last_lines)
        if failures and message not in self._test.fatal_errors:
            self._test.fatal_errors.append(message)
        return report
