"""Collects the outcomes of a target's tests, finds what is missing, and updates the baseline."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Collection, Iterable

from pytest_tops.gate.gaps import gaps_in
from pytest_tops.gate.judge import with_failed_tests
from pytest_tops.results.files import merge_entries
from pytest_tops.results.run import RUN_ID, TEST_FAILED, Entry, Key, Run, Target, Verdict, key_of
from pytest_tops.results.selection import Selection
from pytest_tops.results.update import Update
from pytest_tops.session.settings import Settings


@dataclass
class ResultCollector:
    target: Target | None
    """None where there is no device, or none that can be used."""
    selection: Selection | None = None
    """What the user asked for. None before the collection, and in a run that does not gate."""
    planned: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    _results: dict[str, Run] = field(default_factory=dict)
    _failures: dict[str, Verdict] = field(default_factory=dict)
    _finished: set[str] = field(default_factory=set)

    def begin(self, test: str) -> None:
        """A test that is run again replaces its earlier outcome."""
        self._results.setdefault(test, Run())
        self._failures.pop(test, None)
        self.skipped.pop(test, None)
        self._finished.discard(test)

    def add(self, test: str, result: Run) -> None:
        """Takes a test's final results. An error of the gate replaces the test's own failure."""
        verdicts = [replace(verdict, target=self.target) for verdict in result.verdicts]
        for verdict in verdicts:
            if verdict.of_a_failed_test:
                self._failures[test] = verdict
        if not self._results.get(test, Run()).failed:  # Two workers can run the same test.
            measured = tuple(each for each in verdicts if not each.of_a_failed_test)
            self._results[test] = Run(result.entries, measured)

    def fail(self, test: str, message: str) -> None:
        """For a test that failed by itself, and not only by its verdicts."""
        failure = Verdict(test, "error", TEST_FAILED, message, target=self.target)
        self._failures.setdefault(test, failure)

    def finish(self, test: str) -> None:
        self._finished.add(test)

    @property
    def unfinished(self) -> set[str]:
        return (self.planned | self._results.keys()) - self._finished

    def run(self) -> Run:
        """What the tests gave. Those that the run never finished count as left out."""
        results, selection = self._results.values(), self.selection
        failures = list(self._failures.values())
        verdicts = with_failed_tests((v for result in results for v in result.verdicts), failures)
        if selection:
            selection = replace(
                selection,
                selected=selection.selected - self.unfinished,
                deselected=selection.deselected | self.unfinished,
            )
        entries = tuple(entry for result in results for entry in result.entries)
        return Run(entries, tuple(verdicts), (), selection, dict(self.skipped))

    def gaps(self, stored: Iterable[Entry], must_measure: bool) -> Run:
        """Failures that belong to no test's own report, and the entries that were left out."""
        if self.selection is None:
            return Run()
        run = self.run()
        gaps = gaps_in([run], (entry for entry in stored if entry.target == self.target))
        if not must_measure or run.verdicts or gaps.verdicts or self.unfinished:
            return gaps
        reasons = sorted(set(self.skipped.values()))
        why = f"every test skipped ({'; '.join(reasons)})" if reasons else "no test did so"
        message = f"nothing was measured, though a device or a baseline is named: {why}"
        verdict = Verdict(RUN_ID, "missing", "nothing-measured", message, target=self.target)
        return replace(gaps, verdicts=(verdict,))

    def red_verdicts(self) -> dict[str, list[Verdict]]:
        """Returns the red verdicts of each test that has any."""
        red = {
            test: [verdict for verdict in result.verdicts if verdict.failed]
            for test, result in self._results.items()
            if result.failed
        }
        for test, failure in self._failures.items():
            red.setdefault(test, []).append(failure)
        return red

    def failed_tests(self) -> set[str]:
        return set(self.red_verdicts())


def update_baseline(
    path: Path, collectors: Iterable[ResultCollector], stored: Collection[Entry], settings: Settings
) -> Update:
    """`stored` is what the file held when the run began."""
    fit: list[Entry] = []
    unfit: list[tuple[Entry, str]] = []
    stale: list[Key] = []
    for collector in collectors:
        run, untouched = collector.run(), collector.failed_tests() | collector.unfinished
        verdicts = {verdict.id: verdict for verdict in reversed(run.verdicts)}
        for entry in run.entries:
            if entry.test in untouched:
                verdict = verdicts[entry.id]
                failed = (
                    f"it failed ({verdict.status})" if verdict.failed else "its test did not pass"
                )
                unfit.append((entry, entry.unfit or failed))
            else:
                fit.append(entry)
        # A run that measured nothing was probably started in the wrong place, so it prunes nothing.
        gaps = collector.gaps(stored, must_measure=False).verdicts if run.entries else ()
        gone = {key_of(gap.target, gap.id) for gap in gaps if gap.cause == "vanished"}
        untouched |= set(run.selection.maybe_present if run.selection else ())
        stale += [
            entry.key for entry in stored if entry.key in gone and entry.test not in untouched
        ]
    changes = merge_entries(path, fit, stale if settings.prune else ())
    return Update(path, changes, len(fit), tuple(unfit), 0 if settings.prune else len(stale))
