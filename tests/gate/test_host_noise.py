"""Built-in tests that the host limits are judged by the noise of their baseline's rounds."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tops.gate.judge import judge
from pytest_tops.gate.storing import why_too_noisy
from pytest_tops.results.timing import SlowPart
from tests.gate.rounds import JITTER, gated, of, taken

OURS = {"id": "builtin::test_host_memory[cpu-read-pinned]", "test_tolerance": 0.3}
JETSON, SERVER = {"l4t": "36.4.0"}, {}
TWO_LEVELS = (1.0, 1.6, 1.62, 0.99, 1.01)


def baseline(times=JITTER, stack=SERVER, method="host"):
    return of(*(taken(time, method=method) for time in times), stack=stack, **OURS)


def outcome(old, *times, **fields):
    method = old.measurement.timing.method
    rounds = (taken(time, method=method) for time in times)
    verdict, kinds = gated(old, *rounds, **{**OURS, **fields})
    return verdict.status, len(kinds)


@pytest.mark.parametrize(
    ("old", "passes", "fails"),
    [
        (baseline(stack=JETSON), 1.14, 1.16),
        (baseline(), 1.42, 1.44),
        (baseline(method="eager"), 1.14, 1.16),
        (baseline(TWO_LEVELS), 1.67, 1.69),
        (baseline(TWO_LEVELS, JETSON), 1.67, 1.69),
        (baseline((1, 1, 3, 1, 1), JETSON), 1.14, 1.16),
        (baseline((1, 1, 3, 1), JETSON), 1.14, 1.16),
        (baseline((1, 1, 1.6), JETSON), 1.67, 1.69),
        (baseline((1, 50, 50, 1, 1)), 1.89, 1.91),
    ],
)
def test_the_limit_follows_the_noise(old, passes, fails):
    assert outcome(old, passes) == ("pass", 0)
    assert outcome(old, fails) == ("regressed", 8)


def test_a_level_that_only_samples_have_reached_is_noise_too():
    def with_slow_samples(each):
        timing = replace(each.measurement.timing, slow_part=SlowPart(1.7e-3, 1.7e-3, None))
        return replace(each, measurement=replace(each.measurement, timing=timing))

    old = of(*map(with_slow_samples, baseline().rounds), **OURS)
    assert [outcome(old, time)[0] for time in (1.7, 1.9)] == ["pass", "regressed"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ((3,), ("regressed", 1)),
        ((2.2,), ("regressed", 3)),
        ((1.5, 9), ("regressed", 8)),
        ((9, 1.2), ("pass", 1)),
        ((*[2] * 8, 1.2), ("pass", 8)),
        ((0.6,), ("improved", 0)),
    ],
)
def test_one_good_round_clears_a_test_and_a_large_loss_ends_early(times, expected):
    assert outcome(baseline(), *times) == expected


def test_only_a_shared_host_keeps_a_tests_wide_tolerance():
    assert outcome(baseline(), 3.3, test_tolerance=0.7) == ("pass", 0)
    assert outcome(baseline(), 3.4, test_tolerance=0.7)[0] == "regressed"
    assert outcome(baseline(stack=JETSON), 1.2, test_tolerance=0.7)[0] == "regressed"


def test_a_larger_tolerance_of_the_run_is_kept():
    assert outcome(baseline(), 1.9, run_tolerance=0.5) == ("pass", 0)
    assert outcome(baseline(), 2.1, run_tolerance=0.5)[0] == "regressed"


@pytest.mark.parametrize(
    ("saved_times", "run_tolerance"), [(JITTER[:1], None), (JITTER[:1], 0.6), (JITTER, None)]
)
@pytest.mark.parametrize(("time", "status"), [(1.42, "pass"), (1.44, "regressed")])
def test_one_round_is_judged_by_the_tolerance(saved_times, run_tolerance, time, status):
    new = of(taken(time, method="host"), **OURS, run_tolerance=run_tolerance)
    assert judge(new, baseline(saved_times, JETSON)).status == status


@pytest.mark.parametrize("identity", ["m::test_host_memory", "builtin::test_program[a]::program"])
def test_a_tolerance_that_the_user_set_is_never_replaced(identity):
    fields = {**OURS, "id": identity}
    old = of(*baseline().rounds, stack=JETSON, **fields)
    assert gated(old, 1.3, **fields)[0].status == "pass"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(0.1, 10), min_size=2, max_size=7), st.sampled_from([JETSON, SERVER]))
def test_any_baseline_is_stored_passes_its_own_speed_and_sees_a_large_fault(times, stack):
    old, middle = baseline(times, stack), sorted(times)[len(times) // 2]
    assert why_too_noisy(old) is None
    assert outcome(old, middle) == ("pass", 0)
    assert outcome(old, 2 * middle)[0] == "regressed"
