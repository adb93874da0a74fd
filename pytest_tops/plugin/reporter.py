"""Gathers every test's results, fails what is missing, and has the reports written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, NoReturn, Sequence

import pytest

from pytest_tops.errors import TopsError
from pytest_tops.plugin import options, report_files, resolved, summary, workers
from pytest_tops.plugin.exit_status import GREEN
from pytest_tops.reports.terminal import notable_changes
from pytest_tops.results.document import run_from_document
from pytest_tops.results.run import RUN_ID, TEST_FAILED, Run, Target, Verdict, joined, refusal
from pytest_tops.results.update import Update
from pytest_tops.session.collector import ResultCollector, update_baseline
from pytest_tops.text import for_a_log, printable

ABORTED = (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR)
OTHER_TESTS_FAILED = Verdict(RUN_ID, "error", TEST_FAILED, "a test that measures nothing failed")
NOT_COLLECTED = Verdict(RUN_ID, "error", "not-collected", "some tests could not be collected")
NOT_JUDGED = Verdict(
    RUN_ID, "error", "not-judged", "--tops-once times and judges nothing, so its run is never green"
)
LOST = "its worker was lost before the rounds were taken"


class Reporter:
    """Under xdist, only the controller has one."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._statuses = workers.statuses_of(config)
        self._collectors: dict[Target | None, ResultCollector] = {}
        self._attempts: dict[tuple[Target | None, str], int] = {}
        self._reports: dict[tuple[Target | None, str], list[pytest.TestReport]] = {}
        """The reports of each test's latest attempt. Other plugins can still change them."""
        self._reporting = False
        self._finishing = self._finished = False
        self._refusal: str | None = None
        self._interrupted = False
        self._collection_failed = False
        self._lost: dict[str, Verdict] = {}
        self._run = Run()
        self._update: Update | None = None
        self._write_error: Verdict | None = None

    def start_reporting(self) -> None:
        """Writes red reports, which stay in place unless the run reaches its end."""
        settings = resolved.usable_settings(self._config)
        wanted = resolved.must_measure(self._config) or settings.reports or settings.once
        if wanted and not self._reporting and not options.is_a_dry_run(self._config):
            self._reporting = True
            fault = report_files.write_red_reports(self._config)
            if fault:
                self.refuse(fault.message)

    def is_red(self) -> bool:
        """The reports of a run that has not reached its end are red."""
        return self._run.failed or (self._reporting and not self._finished)

    def refuse(self, reason: str) -> NoReturn:
        self._refusal = reason
        raise pytest.UsageError(for_a_log(f"pytest-tops: {reason}")) from None

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._collection_failed |= report.failed

    def check_workers(self) -> None:
        alive = {name: each for name, each in self._statuses.items() if name not in self._lost}
        reason = workers.refusal_among(alive, options.is_a_fleet(self._config))
        if reason:
            self.refuse(reason)
        if any(alive.values()):
            self.start_reporting()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        name = node.gateway.id
        if error and (self._reporting or self._statuses[name] or options.is_a_fleet(self._config)):
            self._lost[name] = workers.lost_worker_verdict(name, self._statuses[name], error)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = getattr(report, "tops", None)
        if data is None:
            return
        node = getattr(report, "node", None)
        status = self._statuses.get(node.gateway.id if node else workers.LOCAL, {})
        collector, test = self._collector_for(status), data["test"]
        key = (collector.target, test)
        if self._attempts.get(key) != data["attempt"]:
            self._attempts[key], self._reports[key] = data["attempt"], []
            collector.begin(test)
        self._reports[key].append(report)
        _note_failure(collector, report)
        if report.skipped:
            collector.skipped[test] = data["message"] or ""
        if report.when == "teardown":
            collector.finish(test)

    def finish(self, session: pytest.Session) -> None:
        """Judges the run as a whole, updates the baseline and writes the reports, once."""
        if self._finishing or options.is_a_dry_run(self._config):
            return
        self._finishing = True
        self._interrupted |= session.exitstatus in ABORTED
        for (target, _), reports in self._reports.items():
            for report in reports:
                _note_failure(self._collectors[target], report)
        self._read_statuses()
        tests = joined([collector.run() for collector in self._collectors.values()])
        gaps = self._gaps()
        run_level = [
            *gaps.verdicts,
            *self._run_level_errors(session, tests.failed),
            *self._update_baseline(),
        ]
        self._run = replace(tests, verdicts=(*tests.verdicts, *run_level), left_out=gaps.left_out)
        if self._update:
            self._run = replace(self._run, update=notable_changes(self._update))
        if self._reporting and session.testsfailed and not self._run.failed:
            # pytest has reported those tests, but our own reports must not say "passed".
            self._run = replace(self._run, verdicts=(*self._run.verdicts, OTHER_TESTS_FAILED))
        if self._run.verdicts or self._reporting:
            run_level += self._publish()
        report_run_level(session, [*self._unreported(), *run_level], len(self._run.targets) > 1)
        if self._run.failed and session.exitstatus in GREEN:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._finished = True

    @pytest.hookimpl(trylast=True)  # If another plugin's hook crashes, our reports stay red.
    def pytest_tops_results(self, config: pytest.Config, run: Run) -> None:
        self._write_error = report_files.write_reports(config, run)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run.verdicts and not self._refusal:
            summary.show(terminalreporter, self._run, self._update)

    def _collector_for(self, status: workers.WorkerStatus) -> ResultCollector:
        target = workers.target_of(status)
        return self._collectors.setdefault(target, ResultCollector(target))

    def _read_statuses(self) -> None:
        for name, status in self._statuses.items():
            cut_short = status.get("awaiting_rounds", ()) if name in self._lost else ()
            # This copies, because after Ctrl-C a worker may still be sending.
            for test, document in dict(status.get("results", {})).items():
                collector, run = self._collector_for(status), run_from_document(document)
                # One round, of unknown noise, must not replace an entry that has several.
                if test in cut_short and test not in collector.failed_tests():
                    collector.begin(test)
                    run = replace(run, entries=tuple(replace(e, unfit=LOST) for e in run.entries))
                collector.add(test, run)
            if "asked" in status and not self._refusal:
                collector, asked = self._collector_for(status), run_from_document(status["asked"])
                collector.planned.update(status["planned"])
                collector.selection = asked.selection
                collector.skipped.update(asked.skipped)

    def _unreported(self) -> Iterator[Verdict]:
        """The red verdicts of tests whose failed reports another plugin has changed or dropped."""
        for target, collector in self._collectors.items():
            for test, verdicts in collector.red_verdicts().items():
                reports = self._reports.get((target, test), ())
                if not any(each.failed and not hasattr(each, "wasxfail") for each in reports):
                    yield from verdicts

    def _gaps(self) -> Run:
        settings = resolved.usable_settings(self._config)
        if self._refusal or settings.once or not self._collectors:
            return Run()
        stored = workers.entries_for(self._config, self._collectors) if settings.compares else ()
        must_measure = resolved.must_measure(self._config) and not self._interrupted
        return joined(
            [collector.gaps(stored, must_measure) for collector in self._collectors.values()]
        )

    def _run_level_errors(self, session: pytest.Session, already_red: bool) -> list[Verdict]:
        faults = [
            Verdict(f"{RUN_ID}::clocks", "error", "not-restored", failure, None, target)
            for status in self._statuses.values()
            for failure, target in [(status.get("restore_error"), workers.target_of(status))]
            if failure
        ]
        if self._refusal:
            return [refusal(self._refusal), *faults]
        faults += self._lost.values()
        if not self._reporting:
            return faults
        if self._collection_failed:
            return [*faults, NOT_COLLECTED]
        if self._stopped_early(session, already_red or bool(self._lost)):
            return [*faults, report_files.INTERRUPTED]
        return [*faults, NOT_JUDGED] if resolved.usable_settings(self._config).once else faults

    def _stopped_early(self, session: pytest.Session, already_red: bool) -> bool:
        """A stop by -x needs no verdict of its own if another verdict is red."""
        by_maxfail = 0 < (self._config.getoption("maxfail") or 0) <= session.testsfailed
        if self._interrupted and not by_maxfail:
            return True
        return not already_red and any(
            collector.unfinished for collector in self._collectors.values()
        )

    def _update_baseline(self) -> list[Verdict]:
        settings = resolved.usable_settings(self._config)
        if self._refusal or not (settings.update and settings.baseline and self._collectors):
            return []
        # The tests under a conftest.py that cannot be imported would look as if they had vanished.
        stored = () if self._collection_failed else workers.stored_entries(self._config)
        try:
            collectors = self._collectors.values()
            self._update = update_baseline(settings.baseline, collectors, stored, settings)
        except TopsError as error:
            return [Verdict(f"{RUN_ID}::baseline", "error", "not-written", str(error))]
        return []

    def _publish(self) -> list[Verdict]:
        """Returns the failure, if a report of ours or of another plugin could not be written."""
        try:
            self._config.hook.pytest_tops_results(config=self._config, run=self._run)
        except TopsError as error:
            self._write_error = report_files.not_written(error)
            report_files.write_reports(
                self._config, joined([self._run, Run((), (self._write_error,))])
            )
        faults = [self._write_error] if self._write_error and not self._refusal else []
        self._run = replace(self._run, verdicts=(*self._run.verdicts, *faults))
        return faults


def _note_failure(collector: ResultCollector, report: pytest.TestReport) -> None:
    data = vars(report)["tops"]
    if report.failed and data["message"] is not None:
        collector.fail(data["test"], data["message"] or str(report.longrepr))


def report_run_level(
    session: pytest.Session, verdicts: Sequence[Verdict], name_the_target: bool
) -> None:
    """Reports failures that no test's report shows, so that JUnit and the summary count them."""
    manager = session.config.pluginmanager
    terminal: Any = manager.get_plugin("terminalreporter")
    # The progress line is complete by now, and --last-failed could never rerun these.
    left_out = {terminal, manager.get_plugin("lfplugin")}
    plugins = manager.get_plugins()
    pytests_own = {each for each in plugins if type(each).__module__.startswith("_pytest.")}
    # Each group gets its own reports, so that no other plugin can change what pytest sees.
    for others in (plugins - pytests_own, pytests_own):
        log = manager.subset_hook_caller("pytest_runtest_logreport", others | left_out)
        for verdict in verdicts:
            for report in _reports_of(verdict, name_the_target):
                log(report=report)
    if terminal and verdicts and session.exitstatus != pytest.ExitCode.USAGE_ERROR:
        failures = [_reports_of(verdict, name_the_target)[0] for verdict in verdicts]
        terminal.stats.setdefault("failed", []).extend(failures)


def _reports_of(verdict: Verdict, name_the_target: bool) -> list[pytest.TestReport]:
    """A failed call and its teardown, as if the verdict were a test."""
    node_id = verdict.id if "::" in verdict.id else f"{verdict.id}::{verdict.cause}"
    message = verdict.message
    if name_the_target and verdict.target:
        node_id, message = f"{node_id}@{verdict.target}", f"On {verdict.target}: {message}"
    node_id, message = for_a_log(printable(node_id)), for_a_log(message)
    location = (printable(verdict.id), None, node_id)
    properties = [("tops.status", verdict.status), ("tops.cause", verdict.cause)]
    return [
        pytest.TestReport(node_id, location, {}, "failed", message, "call"),
        pytest.TestReport(
            node_id, location, {}, "passed", None, "teardown", user_properties=properties
        ),
    ]
