"""One run of a test, and the reasons why it must fail. A retry plugin makes several."""

from __future__ import annotations

import pytest

from pytest_tops.errors import LaunchesBlock, NeedsReboot, NotApplicable, TopsError
from pytest_tops.results.run import (
    LAUNCH_BLOCKING,
    NEEDS_REBOOT,
    TEST_FAILED,
    Cause,
    Entry,
    Run,
    Verdict,
)
from pytest_tops.session.measuring import TestMeasurements
from pytest_tops.text import for_a_log

CAUSES: dict[type, Cause] = {NeedsReboot: NEEDS_REBOOT, LaunchesBlock: LAUNCH_BLOCKING}
NOTHING_MEASURED = (
    "the test has a tops marker, but measured nothing: call a method of the tops fixture"
)


class Attempt:
    """An attempt keeps no exception, since a traceback would keep the test's GPU memory alive."""

    def __init__(self, test: str, earlier: Attempt | None) -> None:
        self.test = test
        self.number: int = earlier.number + 1 if earlier else 1
        self.measurements: TestMeasurements | None = None
        self.in_call = False
        self.own_message: str | None = None
        """The exception with which the test itself ended its latest phase, if it did."""
        self.reported: set[str] = set()
        """The failures that one of this attempt's reports has shown."""
        self._earlier = earlier
        self._errors: dict[str, Cause] = {}
        """The cause of each of our errors that the test did not catch, by its message."""
        self._measured_nothing = False

    def judge(
        self, item: pytest.Item, when: str, error: BaseException | None
    ) -> BaseException | None:
        """Returns the exception that a phase must end with. It may be asked more than once."""
        if getattr(error, "from_the_gate", False):
            return error
        self.own_message = _message_of(error) if error is not None else None
        if isinstance(error, NotApplicable):
            error = pytest.skip.Exception(f"not applicable: {error}")
            self.own_message = str(error)
        elif isinstance(error, TopsError):
            self._errors[str(error)] = CAUSES.get(type(error), TEST_FAILED)
            error = pytest.fail.Exception(for_a_log(str(error)), pytrace=False)
        if self.in_call or (when == "setup" and error is None):
            return error  # The test can still take measurements, for example after a subtest.

        if self.measurements:
            self.measurements.close()
        if when == "call":
            measured = self.measurements and self.measurements.done
            marked = item.get_closest_marker("tops") is not None
            self._measured_nothing = (
                marked and error is None and not (measured or self.fatal_errors())
            )
        failures = self.unreported()
        if failures and (error is None or isinstance(error, pytest.skip.Exception)):
            self.own_message = None
            error = pytest.fail.Exception("\n".join(failures), pytrace=False)
            vars(error)["from_the_gate"] = True
        return error

    def unreported(self) -> list[str]:
        """The message of each failure that none of this attempt's reports has shown yet."""
        messages = [
            f"On {verdict.target}: {verdict.message}"
            if verdict.target and verdict.target.unit
            else verdict.message
            for _, verdict in self.judged().values()
            if verdict.failed
        ]
        shown = map(for_a_log, (*messages, *self.errors()))
        return [text for text in shown if text not in self.reported]

    def results(self) -> Run:
        judged, errors = self.judged().values(), self.errors()
        verdicts = [verdict for _, verdict in judged]
        if errors:
            cause = next(iter(errors.values()))
            verdicts.append(Verdict(self.test, "error", cause, "\n".join(errors)))
        return Run(tuple(entry for entry, _ in judged), tuple(verdicts))

    def judged(self) -> dict[str, tuple[Entry, Verdict]]:
        """By id. An earlier attempt's red verdict stands until the same id is measured again."""
        earlier = self._earlier.judged() if self._earlier else {}
        red = {identity: pair for identity, pair in earlier.items() if pair[1].failed}
        return {**red, **(self.measurements.judged if self.measurements else {})}

    def errors(self) -> dict[str, Cause]:
        """The cause of each failure that is not a measurement's verdict, by its message."""
        messages = [*self.fatal_errors(), *[NOTHING_MEASURED] * self._measured_nothing]
        return {**dict.fromkeys(messages, TEST_FAILED), **self._errors}

    def fatal_errors(self) -> list[str]:
        """Those of every attempt: work that is wrong only now and then is still wrong."""
        earlier = self._earlier.fatal_errors() if self._earlier else []
        return [*earlier, *(self.measurements.fatal_errors if self.measurements else ())]


def _message_of(error: BaseException) -> str:
    is_an_outcome = isinstance(error, (TopsError, pytest.fail.Exception, pytest.skip.Exception))
    return str(error) if is_an_outcome else f"{type(error).__name__}: {error}"
