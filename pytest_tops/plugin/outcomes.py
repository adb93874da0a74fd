"""Turns a test's verdicts, and our own errors, into the outcome of that very test.

Other plugins can repeat a test's phases, and can rewrite or drop its reports. So results go to
the reporter directly, and it reports any failure that has not reached pytest from here.
"""

from __future__ import annotations

import contextlib
from typing import Any, Generator, Iterator

import pytest

from pytest_tops.errors import TopsError
from pytest_tops.plugin import workers
from pytest_tops.plugin.attempt import Attempt
from pytest_tops.plugin.project import id_of
from pytest_tops.reports import junit
from pytest_tops.results.document import run_to_document
from pytest_tops.results.run import Run
from pytest_tops.session.measuring import TestMeasurements
from pytest_tops.text import printable_lines

XFAIL_IS_NO_EXCUSE = "xfail does not excuse a verdict or an error of the gate"
TEST_ID = pytest.StashKey[str]()
"""Every test that uses this plugin has one."""
_ATTEMPT = pytest.StashKey[Attempt]()
_PROPERTIES = pytest.StashKey["list[tuple[str, str | float]]"]()


class Outcomes:
    """A plugin that follows each attempt at a test from its setup to its reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._latest: dict[str, Attempt] = {}
        self._sent: dict[str, Run] = {}

    def attempt_of(self, item: pytest.Item) -> Attempt:
        return item.stash[_ATTEMPT] if _ATTEMPT in item.stash else self._begin(item)

    def send_all(self) -> None:
        """For the end of the run, since a thread can outlive its test."""
        for attempt in self._latest.values():
            self._send(attempt)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        if TEST_ID in item.stash:
            self._begin(item)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        """Fails the call itself, because pytest-retry makes a retry's report without any hook."""
        if TEST_ID not in item.stash:
            return (yield)
        attempt = self.attempt_of(item)
        try:
            with _calling(item, attempt):
                result = yield
        except BaseException as error:
            outcome = self._judge(item, "call", error)
            if outcome is error or outcome is None:
                raise
        else:
            outcome = self._judge(item, "call", None)
            if outcome is None:
                return result
        raise outcome from None

    @pytest.hookimpl(specname="pytest_runtest_makereport")
    def pytest_runtest_makereport_judge(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> None:
        """Not a wrapper, so that it runs after pytest has put a unittest's outcome in `call`."""
        error = call.excinfo.value if call.excinfo else None
        if TEST_ID in item.stash or isinstance(error, TopsError):
            outcome = self._judge(item, call.when, error)
            if outcome is not None and outcome is not error:
                try:
                    raise outcome from None
                except type(outcome):
                    call.excinfo = pytest.ExceptionInfo.from_current()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Undoes what `xfail` or another plugin has done to excuse a failure."""
        report = yield
        if TEST_ID not in item.stash:
            return report
        attempt = self.attempt_of(item)  # pytest-retry may have made new attempts meanwhile.
        # A failure from a subtest or a fixture is also shown when the test ends.
        goes_on = attempt.in_call or (report.when == "setup" and report.passed)
        failures = [] if goes_on else attempt.unreported()
        attempt.reported.update(failures)
        message = attempt.own_message
        if failures:
            _fail(report, "\n".join(failures))
        elif message is None:  # Another plugin may have ended it, as a strict xfail does.
            message = str(report.longrepr or "")
        if report.skipped and isinstance(report.longrepr, tuple):
            # The place of the test says more than the place in our code.
            line = (item.reportinfo()[1] or 0) + 1
            # pytest 7.0 writes the reason into its JUnit file without escaping it.
            report.longrepr = (str(item.path), line, "\n".join(printable_lines(report.longrepr[2])))
        # xdist passes on an attribute that holds built-in types.
        vars(report)["tops"] = {
            "test": attempt.test,
            "attempt": attempt.number,
            "message": message,  # None if the gate alone has failed the test.
        }
        return report

    def _begin(self, item: pytest.Item) -> Attempt:
        test = item.stash.setdefault(TEST_ID, id_of(item))
        item.stash[_ATTEMPT] = self._latest[test] = Attempt(test, self._latest.get(test))
        return self._latest[test]

    def _judge(
        self, item: pytest.Item, when: str, error: BaseException | None
    ) -> BaseException | None:
        attempt = self.attempt_of(item)
        outcome = attempt.judge(item, when, error)
        if not attempt.in_call:
            self._send(attempt)
            _set_properties(item, attempt)
        return outcome

    def _send(self, attempt: Attempt) -> None:
        results = attempt.results()
        if results != self._sent.get(attempt.test, Run()):
            self._sent[attempt.test] = results
            status = workers.WorkerStatus(results={attempt.test: run_to_document(results)})
            workers.send_status(self._config, status)


def measurements_of(item: pytest.Item) -> TestMeasurements | None:
    """The measurements of the latest attempt."""
    return item.stash[_ATTEMPT].measurements if _ATTEMPT in item.stash else None


def fatal_errors_of(item: pytest.Item) -> list[str]:
    """The errors of all attempts."""
    return item.stash[_ATTEMPT].fatal_errors() if _ATTEMPT in item.stash else []


@contextlib.contextmanager
def _calling(item: Any, attempt: Attempt) -> Iterator[None]:
    """During the call, any report is from a subtest, and does not end the measurements."""

    def add_expected_failure(case: object, raised: Any, *reason: object) -> None:
        if isinstance(raised, tuple) and isinstance(raised[1], TopsError):
            item.addError(case, raised)
        else:
            type(item).addExpectedFailure(item, case, raised, *reason)

    # The item is unittest's result object, and would drop what `expectedFailure` has caught.
    if hasattr(item, "addExpectedFailure"):
        item.addExpectedFailure = add_expected_failure
    attempt.in_call = True
    try:
        yield
    finally:
        attempt.in_call = False


def _fail(report: pytest.TestReport, failures: str) -> None:
    report.outcome = "failed"
    if vars(report).pop("wasxfail", None) is not None:
        report.sections.append(("pytest-tops", XFAIL_IS_NO_EXCUSE))
    if report.longrepr is None or isinstance(report.longrepr, tuple):
        report.longrepr = failures
    elif failures not in str(report.longrepr):
        report.sections.append(("pytest-tops", failures))


def _set_properties(item: pytest.Item, attempt: Attempt) -> None:
    """Puts the figures into `--junitxml`, in place of an earlier attempt's."""
    old = item.stash.get(_PROPERTIES, [])
    new = item.stash[_PROPERTIES] = [
        each for pair in attempt.judged().values() for each in junit.properties(*pair)
    ]
    item.user_properties[:] = [*(each for each in item.user_properties if each not in old), *new]
