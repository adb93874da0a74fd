import sys
from types import SimpleNamespace

import pytest

from pytest_tops.results.timing import Samples
from pytest_tops.workloads.backends import CpuBackend
from tests.plugin.project import Project


@pytest.fixture
def project(pytester, monkeypatch):
    return Project(pytester, monkeypatch)


@pytest.fixture
def fresh_retry_plugins(monkeypatch):
    """They keep a run's state in their modules, which another test may have imported."""
    for name in list(sys.modules):
        if name.partition(".")[0] in ("flaky", "pytest_rerunfailures", "pytest_retry"):
            monkeypatch.delitem(sys.modules, name)


@pytest.fixture
def virtual_time(project, monkeypatch):
    """A test's work takes time by adding to `virtual_time.now`, or with `virtual_time.sleep`."""
    time = SimpleNamespace(now=0.0, sleep=lambda seconds: setattr(time, "now", time.now + seconds))
    monkeypatch.setitem(sys.modules, "virtual_time", time)
    project.simulate(clock=lambda: time.now)


@pytest.fixture
def scripted(project):
    """Takes the milliseconds that each timing in turn gives, and returns those still unused.

    A tuple gives each sample of one timing. Single calls always take the same time.
    """
    left = []

    class Scripted(CpuBackend):
        def collect(self, timer, warm_up, stopping):
            given = left.pop(0)
            milliseconds = given if isinstance(given, tuple) else (given,) * 20
            return Samples(tuple(1e-3 * each for each in milliseconds))

    project.simulate(Scripted)
    project.tests("def test_one(tops): tops.measure(lambda: None)")

    def script(*times):
        left[:] = times
        return left

    return script
