"""The measurements of one test: take each, judge it, and take it again if it looks bad."""

from __future__ import annotations

import contextlib
import os
import threading
from dataclasses import replace
from typing import Callable, Iterator, Mapping, Tuple

from pytest_tops.errors import NotApplicable, TopsError
from pytest_tops.gate.editions import edition_stack
from pytest_tops.gate.expectation import Expectation, Requirements, metric_tolerance
from pytest_tops.gate.judge import judge, next_round, without_entry
from pytest_tops.gate.start_up import total_costs, usual_costs
from pytest_tops.gate.storing import NOT_STORED, for_an_update, is_far_past_the_noise, why_unfit
from pytest_tops.gate.wording import paragraph
from pytest_tops.results.measurement import VALUE, Measurement
from pytest_tops.results.metrics import ALLOCATED, MEMORY, RESIDENT
from pytest_tops.results.run import SLOWER, Entry, Round, Verdict
from pytest_tops.results.suite import group_of, times_built_in_work
from pytest_tops.results.timing import Samples
from pytest_tops.session.context import RunContext
from pytest_tops.session.figures import Figures
from pytest_tops.workloads.job import Job, JobContext

WORTH_MEASURING_AGAIN = (*SLOWER, "inconclusive")
# Another attempt would not change these.
SETTLED_CAUSES = ("output", "memory", "first-call", "fallback")
ATTEMPTS = ("measuring", "measuring again", "measuring a third time")
Judged = Tuple[Entry, Verdict]


class Untimed(Measurement):
    """What --tops-once returns. A test that reads a figure ends there, as a skip."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> object:
        if name in self.__dataclass_fields__:
            raise NotApplicable("the test reads a figure, and --tops-once times nothing")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return "Untimed()"


class TestMeasurements:
    __test__ = False  # The name would make pytest collect it.

    def __init__(
        self,
        run: RunContext,
        test: str,
        file: str | None,
        history: str,
        expectation: Callable[[], Expectation],
    ) -> None:
        """`expectation` is read at each measurement, since a test can add markers while it runs."""
        self.run = run
        self.test, self._file, self._history = test, file, history
        self._expectation = expectation
        self._defaults = run.suite_defaults if times_built_in_work(test) else run.user_defaults
        self.judged: dict[str, Judged] = {}
        self.done: set[str] = set()
        """The ids of the jobs that have run."""
        self.fatal_errors: list[str] = []
        """Each fails the test even if its exception is caught, or is lost in a thread."""
        self.rounds_asked: dict[str, int | None] = {}
        """The number of rounds that the user set for each id, if any."""
        self._notes: dict[str, list[str]] = {}
        # A round also runs the tests that only prepare its process.
        is_timed = not run.is_a_round or any(each.test == test for each in run.baseline.values())
        self._once = run.settings.once or not is_timed
        self._running: set[str] = set()
        self._closed = False
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def close(self) -> None:
        """Ends the test's measurements, so that it can be judged."""
        with self._lock:
            if not self._closed:
                self.fatal_errors += [
                    f"{identity} was still being measured when its test ended: join its thread"
                    for identity in sorted(self._running)
                ]
            self._closed = True

    def new_context(self, name: str | None) -> JobContext:
        """Gives the next measurement its id, and what its workload needs to prepare a job."""
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise TopsError(f"name must be text that is not empty, not {name!r}")
        identity = self.test if name is None else f"{self.test}::{name}"
        self.require_measurable(identity)
        run, stored = self.run, self.run.baseline.get(identity)
        return JobContext(
            id=identity,
            device=run.device,
            stored=stored.measurement if stored else None,
            once=self._once,
            host=run.host,
            open_backend=run.ready_backend,
            progress=run.progress.step,
        )

    def measure_and_judge(self, context: JobContext, job: Job) -> Measurement:
        """Runs any job."""
        with self.measuring(context.id):
            watch = self.recording_failures(context.id)
            checked = replace(job, check=job.check and watch(job.check), verify=watch(job.verify))
            return self._run_job(context, checked)

    @contextlib.contextmanager
    def measuring(self, identity: str) -> Iterator[None]:
        with self._lock:
            self.require_measurable(identity)
            self._running.add(identity)
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(identity)

    def judge_value(self, context: JobContext, measurement: Measurement, tolerance: object) -> None:
        """For a number from `tops.metric`. The marker's floors and metrics are for timed work."""
        own = self._requirements()._replace(floors={}, gate={}, limits={})
        if tolerance is not None:
            own = own._replace(gate={VALUE: metric_tolerance(VALUE, "tolerance", tolerance)})
        with self._lock:
            self.require_measurable(context.id)
            self.done.add(context.id)
        if not context.once:
            first = self.first_round(context.id, measurement, {})
            self.revise(self._entry(context.id, first, self.run.stack(self.run.host), own))

    def revise(self, entry: Entry, note: str | None = None) -> None:
        """Judges an entry, for example with one more round. A note stays on its verdict."""
        notes = self._notes.setdefault(entry.id, [])
        notes += [paragraph(f"{entry.id}: {note}")] if note else []
        entry, verdict = self._judge(entry)
        if verdict.status == "regressed" and not self.round_needed(entry, verdict):
            notes = [*notes, *self._count_in_its_group(entry, verdict)]
        message = "\n".join(filter(None, (verdict.message, *notes)))
        self.judged[entry.id] = entry, replace(verdict, message=message)

    def round_needed(self, entry: Entry, verdict: Verdict) -> str | None:
        """The kind of round that a gated run takes next, as `next_round` names it."""
        baseline = self.run.baseline.get(entry.id)
        if not self.run.settings.compares or baseline is None or self.rounds_asked[entry.id] == 1:
            return None
        # Every round is a process, so a loss in many tests would take minutes to confirm.
        expected = verdict.status == "regressed" and group_of(entry.test) in self.run.red_groups
        if expected and (len(entry.rounds) > 1 or is_far_past_the_noise(verdict, baseline)):
            return None
        return next_round(entry, baseline, verdict)

    def _count_in_its_group(self, entry: Entry, verdict: Verdict) -> Iterator[str]:
        """For a regression that gets no more rounds. Yields a note if its group is the reason."""
        group, baseline = group_of(entry.test), self.run.baseline.get(entry.id)
        if group is None or group == "programs" or baseline is None:
            return
        if next_round(entry, baseline, verdict) is None:
            if len(entry.rounds) > 1:
                self.run.red_groups.setdefault(group, entry.id)
        elif earlier := self.run.red_groups.get(group):
            yield paragraph(f"{entry.id}: its rounds ended early, since {earlier} is already red")

    def require_measurable(self, identity: str) -> None:
        if os.getpid() != self._pid:
            raise TopsError(f"{identity} would get no verdict: do not measure in a forked process")
        if self._closed:
            message = f"{identity} comes after the verdict: measure in the test, not in a teardown"
            self.fatal_errors.append(message)
            raise TopsError(message)
        if identity in self.done or identity in self._running:
            raise TopsError(f"{identity} is measured twice: give each measurement its own name=")

    @contextlib.contextmanager
    def recording_failures(self, identity: str) -> Iterator[None]:
        """Wraps a check of the answer, which fails if it raises anything, even pytest's skip."""
        try:
            yield
        except (KeyboardInterrupt, NotApplicable):
            raise
        except TopsError as error:
            self.fatal_errors.append(str(error))
            raise
        except BaseException as error:
            self.fatal_errors.append(
                f"{identity} failed its check: {type(error).__name__}: {error}"
            )
            raise

    def _run_job(self, context: JobContext, job: Job) -> Measurement:
        own = self._requirements()
        off = {name for name, tolerance in own.gate.items() if tolerance is False}
        figures = Figures(self.run, context, job, {*own.gate.keys() - off, *own.limits}, off)
        figures.call_first()
        if context.once:
            job.verify()
            self.done.add(context.id)
            return Untimed()

        def attempt(number: int) -> Judged:
            measurement = figures.measure(ATTEMPTS[number])
            stack = {**self.run.stack(job.backend), **job.stack}
            first = self.first_round(context.id, measurement, figures.lasting_costs)
            return self.judge_new(context.id, first, stack, figures.memory_is_the_boards)

        if isinstance(job.work, Samples) or job.soak_seconds:
            entry = attempt(0)[0]
        else:
            entry = self.best_of_three(attempt)
            if job.check:  # Work can go wrong only when it is hot, or after many calls.
                job.check(figures.call_once(job.work))
        self._count_as_paid(context.id, figures.lasting_costs)
        self.done.add(context.id)
        self.revise(entry)
        return entry.measurement

    def best_of_three(self, attempt: Callable[[int], Judged]) -> Entry:
        """A good first result is kept. After a bad one, the majority of three decides."""
        entry, first = attempt(0)
        if not self._worth_measuring_again(entry, first):
            return entry
        entry, second = attempt(1)
        if second.status == first.status != "inconclusive":
            return entry
        last, third = attempt(2)
        return last if third.failed or not second.failed else entry

    def _worth_measuring_again(self, entry: Entry, verdict: Verdict) -> bool:
        if self.run.is_a_round:
            # A short disturbance in one round must not stop an update from storing the entry.
            return self.run.settings.update and bool(entry.unfit)
        if verdict.cause in SETTLED_CAUSES:
            return False
        if self.round_needed(entry, verdict):  # Fresh processes are the better judge of a change.
            return any(each.status == "below-floor" for each in verdict.findings)
        return verdict.status in WORTH_MEASURING_AGAIN or verdict.cause == NOT_STORED

    def _count_as_paid(self, identity: str, costs: Mapping[str, float]) -> None:
        """Counts at most the baseline's cost. Any more is this test's own loss."""
        stored = self.run.baseline.get(identity) if self.run.settings.compares else None
        usual = usual_costs(stored) if stored else {}
        self.run.paid_costs[identity] = {k: min(v, usual.get(k, v)) for k, v in costs.items()}

    def first_round(
        self, identity: str, measurement: Measurement, own_costs: Mapping[str, float]
    ) -> Round:
        """A round in this process, with what earlier tests and measurements have done in it."""
        paid = [costs for other, costs in self.run.paid_costs.items() if other != identity]
        return Round(measurement, self._history, total_costs(paid), own_costs, len(paid))

    def judge_new(
        self, identity: str, first: Round, stack: Mapping[str, str], memory_is_the_boards: bool
    ) -> Judged:
        """Makes an entry with one round, and judges it. Neither is kept yet."""
        settings, measurement, own = self.run.settings, first.measurement, self._requirements()
        parts = [each.name for each in (ALLOCATED, RESIDENT) if each.name in measurement.metrics]
        if parts:
            named = {part: own.gate[MEMORY.name] for part in parts if MEMORY.name in own.gate}
            # Other processes move a Jetson's figure, so it is gated only if the test names it.
            off = {MEMORY.name: False} if memory_is_the_boards else {}
            own = own._replace(gate={**off, **named, **own.gate})
        allow_heat = settings.allow_heat or measurement.workload.kind == "soak"
        unfit = why_unfit(measurement.telemetry, settings.allow_load, allow_heat)
        return self._judge(replace(self._entry(identity, first, stack, own), unfit=unfit))

    def _requirements(self) -> Requirements:
        return self._expectation().on(self.run.device).over(self._defaults)

    def _entry(
        self, identity: str, first: Round, stack: Mapping[str, str], own: Requirements
    ) -> Entry:
        run = self.run
        self.rounds_asked[identity] = own.rounds
        return Entry(
            *(run.target, identity, self.test, run.device.name),
            {**stack, **edition_stack(identity)},
            first.measurement,
            floors=own.floors,
            test_tolerance=own.tolerance,
            run_tolerance=self._defaults.tolerance,
            gate=own.gate,
            limits=own.limits,
            file=self._file,
            rounds=(first,),
        )

    def _judge(self, entry: Entry) -> Judged:
        if self.run.is_a_round:  # The process that started this one judges it.
            return entry, Verdict(entry.id, "pass", target=entry.target)
        settings, baseline = self.run.settings, self.run.baseline.get(entry.id)
        verdict = judge(entry, baseline)
        if settings.update:
            return entry, for_an_update(entry, verdict, self.run.device)
        if settings.compares and baseline is None:
            return entry, without_entry(verdict, settings.strict, self.run.baseline.values())
        return entry, verdict
