"""Helpers for tests in which something tries to hide a failure, or to invent one."""

import importlib.util
import textwrap

import pytest

from tests.plugin.project import BASELINE, REPORTS

GATE = ("--tops-device=orin", *REPORTS)
UPDATE = (*GATE, BASELINE, "--tops-update")
# `record` reaches half of the peak, and `slow` a quarter. `attempt` counts its own calls.
PRELUDE = """
import contextlib, itertools, threading, unittest
from pytest_tops import TopsError

attempt = itertools.count(1).__next__
floor = pytest.mark.tops(sol=0.4)

def slow(tops, **more):
    seconds, clock = [2e6 / 918e6] * 20, [918e6] * 20
    return tops.record(seconds, clock_hz=clock, ops=4 * 4096e6, dtype="int8", **more)

def wrong(tops, check=lambda: False):
    tops.measure(int, check=check, name="wrong")

def in_a_thread(function, *arguments):
    def run():
        with contextlib.suppress(BaseException):
            function(*arguments)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()

class Case(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def _tops(self, tops):
        self.tops = tops

def test_healthy(tops): record(tops)
"""
SLOW, BROKEN = "efficiency", "test-failed"
OUTERMOST = "@pytest.hookimpl(wrapper=True, tryfirst=True)"
# A skipped set-up stays skipped, since its test would otherwise run with no fixtures and fail.
EXCUSE = "if report.failed: report.outcome, report.longrepr = 'passed', None"
# Each is a conftest.py that tries to make a red run green.
CONFTESTS = {
    "status": "def pytest_sessionfinish(session): session.exitstatus = 0",
    "late-status": f"{OUTERMOST}\ndef pytest_sessionfinish(session): yield; session.exitstatus = 0",
    "exit": "def pytest_sessionfinish(): pytest.exit('done', 0)",
    "main": f"{OUTERMOST}\ndef pytest_cmdline_main(): yield; return 0",
    "count": f"{OUTERMOST}\ndef pytest_runtestloop(session): yield; session.testsfailed = 0",
    "swallow": f"{OUTERMOST}\ndef pytest_runtest_call():\n try: yield\n except BaseException: pass",
    "report": f"{OUTERMOST}\ndef pytest_runtest_makereport():\n"
    f" report = yield\n {EXCUSE}\n return report",
    "xfail": f"{OUTERMOST}\ndef pytest_runtest_makereport():\n report = yield\n"
    " if report.failed: report.outcome, report.wasxfail = 'skipped', 'known'\n return report",
    "log": f"@pytest.hookimpl(tryfirst=True)\ndef pytest_runtest_logreport(report):\n {EXCUSE}",
}


def needs(module):
    return pytest.mark.skipif(
        importlib.util.find_spec(module) is None, reason=f"{module} is not installed"
    )


# Each runs a test up to three times.
RETRY_PLUGINS = [
    pytest.param(("-ppytest-retry", "--retries=2"), marks=needs("pytest_retry"), id="retry"),
    pytest.param(
        ("-prerunfailures", "--reruns=2"), marks=needs("pytest_rerunfailures"), id="rerun"
    ),
    pytest.param(("-pflaky", "--force-flaky", "--max-runs=3"), marks=needs("flaky"), id="flaky"),
]


def write(project, tests):
    project.tests(PRELUDE + textwrap.dedent(tests))


def causes_of_an_update(project, *options):
    """The red causes, once all reports agree and only what passed is seen to be stored."""
    causes = project.red_causes(project.run(*UPDATE, *options))
    results = project.document("run.json")
    test_of = {entry["id"]: entry["test"] for entry in results["entries"]}
    red = {
        test_of.get(verdict["id"], verdict["id"])
        for verdict in results["verdicts"]
        if verdict["status"] != "pass"
    }
    stored = {entry["id"] for entry in project.document()["entries"]}
    assert stored == {identity for identity, test in test_of.items() if test not in red}
    return causes
