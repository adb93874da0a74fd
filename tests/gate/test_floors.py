from dataclasses import replace

import pytest

from pytest_tops.gate.judge import judge
from pytest_tops.gate.storing import why_unfit
from tests.results.made import COMPUTE, MEMORY, ORIN, PEAK, UNCOUNTED, entry, steady


def verdict_on(measured, baseline=None, **floors):
    return judge(replace(measured, floors=floors), baseline)


@pytest.mark.parametrize(
    ("measured", "floors", "status", "cause"),
    [
        (entry(), {"sol": 0.5, "efficiency": 0.5, "roof": 0.5}, "pass", None),
        (entry(), {"sol": 0.501}, "below-floor", "efficiency"),
        (entry(steady(2, 0.5)), {"sol": 0.4}, "below-floor", "clock"),
        (entry(steady(2, 0.5)), {"efficiency": 0.4}, "pass", None),
        (entry(steady(2, None)), {"sol": 0.4}, "below-floor", "unknown"),
        (
            entry(steady(2, None), sensors={"gpu_clock_hz": 5e8}),
            {"sol": 0.4},
            "below-floor",
            "clock",
        ),
        (entry(workload=MEMORY), {"sol": 0.6}, "below-floor", "efficiency"),
        (entry(workload=replace(COMPUTE, bytes=9e7)), {"roof": 0.85}, "pass", None),
        (entry(workload=UNCOUNTED), {"sol": 0}, "pass", None),
        (entry(steady(0.4)), {}, "error", "above-peak"),
        (entry(workload=replace(COMPUTE, bytes=3e8)), {"roof": 0.85}, "error", "above-peak"),
        (entry(workload=replace(COMPUTE, bytes=3e8)), {"sol": 0.4}, "pass", None),
        (entry(steady(0.4), peak=replace(PEAK, unit="cpu")), {}, "pass", None),
    ],
)
def test_a_measurement_is_held_to_its_floors_and_its_peak(measured, floors, status, cause):
    verdict = verdict_on(measured, **floors)
    assert (verdict.status, verdict.cause, verdict.target) == (status, cause, ORIN)


@pytest.mark.parametrize(
    ("measured", "floor", "advice"),
    [
        (entry(workload=UNCOUNTED), "sol", "give `ops` and `dtype`"),
        (entry(workload=replace(COMPUTE, dtype=None), peak=None), "sol", "needs a `dtype`"),
        (entry(peak=None), "sol", "the peak is unknown"),
        (entry(steady(1, None)), "efficiency", "no clock reading"),
    ],
)
def test_a_floor_on_an_unknown_figure_is_an_error_with_its_remedy(measured, floor, advice):
    verdict = verdict_on(measured, **{floor: 0.1})
    assert verdict.status == "error"
    assert advice in verdict.message


def test_a_missed_floor_shows_the_arithmetic_the_split_and_the_state_of_the_board():
    sensors = {"throttling": ("power",), "watts": 14.8, "over_current_events": 4}
    measured = entry(steady(2, 0.5), stack={"power_mode": "15W"}, sensors=sensors)
    message = verdict_on(measured, sol=0.4).message
    for words in (
        "sol is 25.0% of peak, and 40.0% is required",
        "8 SMs x 8192 ops/clock x 1000 MHz = 65.54 TOPS",
        "efficiency  50.0%",
        "clock       25.0%",
        "power mode  15W",
        "the power limit (drawing 14.8 W), over-current events (4)",
    ):
        assert words in message


def test_a_regression_that_also_misses_its_floor_says_both():
    verdict = verdict_on(entry(steady(2)), entry(), sol=0.4)
    assert verdict.status == "regressed"
    assert "below its floor" in verdict.message


@pytest.mark.parametrize(
    ("throttling", "reason"),
    [
        ((), None),
        (("power",), None),
        (("heat",), "it was held back by heat"),
        (("hardware",), "it was held back by a hardware slowdown"),
    ],
)
def test_what_overheated_is_unfit_to_store(throttling, reason):
    sensors = entry(sensors={"throttling": throttling}).measurement.telemetry
    assert why_unfit(sensors, allow_load=False, allow_heat=False) == reason


@pytest.mark.parametrize(("value", "advice"), [("1", "unset CUDA_LAUNCH"), ("0", "declare `sol`")])
def test_blocking_launches_are_named_if_there_is_no_clock_reading(value, advice):
    stack = {"CUDA_LAUNCH_BLOCKING": value}
    verdict = judge(entry(steady(clock=None), floors={"efficiency": 0.1}, stack=stack), None)
    assert verdict.cause == "unknown-figure"
    assert advice in verdict.headline
