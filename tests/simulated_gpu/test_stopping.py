"""How long the suite's tests sample, with the clocks and noise that a real H100 has shown."""

import pytest

from pytest_tops.timing import sampling
from pytest_tops.timing.sampling import Sample
from tests.timing.test_rules import STEP, at_clock, time_until


@pytest.fixture
def rules(monkeypatch):
    """The stopping rule of each measurement in turn."""
    found, collect = [], sampling.collect

    def recording(timer, warm_up, stopping, clock):
        found.append(stopping)
        return collect(timer, warm_up, stopping, clock)

    monkeypatch.setattr(sampling, "collect", recording)
    return found


def seconds_of(rules, sample_at):
    return [time_until(rule, sample_at)[0] for rule in rules]


def about(*seconds):
    return pytest.approx(seconds, abs=1.5 * STEP)


def test_only_the_library_shapes_stop_early_at_hoppers_tensor_clock(simulate, rules):
    tests = "test_mma[fp16] or test_cublas_shape[decode] or test_cudnn[1x1-fp16]"
    assert simulate("h100").suite("-k", tests).status == 0
    assert seconds_of(rules, lambda _: at_clock(1789e6)) == about(1, 0.2, 0.2)
    assert seconds_of(rules, lambda _: at_clock(0.9 * 1890e6)) == about(1, 1, 1)


def test_a_jetson_under_its_rated_clock_is_still_watched(simulate, rules):
    assert simulate().suite("-k", "test_cudnn[1x1-fp16]").status == 0
    assert seconds_of(rules, lambda _: at_clock(0.9 * 918e6)) == about(1)


def test_only_the_suites_transfer_stops_at_a_low_precision(simulate, rules):
    it = simulate("h100")
    ours = it.suite("-k", "host-to-device").entries["test_host_memory[host-to-device]"]
    theirs = it.run("def test(tops): tops.bandwidth('host-to-device')").entries["test"]
    assert ours["workload"] == theirs["workload"]

    def drifting(elapsed):
        return Sample(1e-3 * (1 + 0.1 * elapsed), 1980e6)

    assert seconds_of(rules, drifting) == about(0.2, 2)
