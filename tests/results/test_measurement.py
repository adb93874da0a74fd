from dataclasses import replace

import pytest

from pytest_tops.results import metrics
from pytest_tops.results.measurement import bound_of
from pytest_tops.results.timing import Estimate
from tests.results.made import (
    COMPUTE,
    HALF_OF_PEAK,
    MEMORY,
    UNCOUNTED,
    entry,
    power_limited,
    steady,
)


def test_sol_is_efficiency_times_the_clock_ratio():
    measurement = entry(steady(2, 0.5), sensors={"watts": 10.0}).measurement
    assert (measurement.sol, measurement.efficiency) == pytest.approx((0.25, 0.5))
    assert measurement.ops_per_joule == pytest.approx(HALF_OF_PEAK / 0.02)


@pytest.mark.parametrize(
    ("measured", "bound"),
    [
        (entry(), "compute"),
        (entry(workload=MEMORY), "memory"),
        (entry(workload=UNCOUNTED), "unknown"),
        (entry(workload=replace(COMPUTE, bytes=4e7)), "compute"),
        (entry(workload=replace(COMPUTE, bytes=6e7)), "memory"),
        (entry(workload=replace(MEMORY, ops=1e7), peak=None), "memory"),
        (entry(workload=replace(MEMORY, ops=1e9), peak=None), "unknown"),
        (entry(workload=replace(MEMORY, ops=1e12), peak=None), "compute"),
    ],
)
def test_the_bound_comes_from_the_roofline_or_else_from_a_clear_intensity(measured, bound):
    assert bound_of(measured.measurement) == bound


def test_drift_is_noise_and_an_outlier_is_not():
    assert Estimate.of([1.0] * 49 + [9.0]) == Estimate(1.0, 0.0)
    assert Estimate.of([1.0] * 30 + [1.1] * 20).noise == pytest.approx(0.049, abs=0.001)


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_a_wandering_clock_shows_how_much_of_the_work_waits_for_memory(share):
    wander = entry(power_limited(1, memory_share=share)).measurement.timing.wander
    assert wander.memory_share == pytest.approx(share, abs=0.03)
    assert wander.swing == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("metric", "before", "after", "change"),
    [
        (metrics.SECONDS, 1, 2, -0.5),
        (metrics.KERNELS, 1, 2, -0.5),
        (metrics.WALL, 1, 2, -1),
        (metrics.THROUGHPUT, 4, 1, -0.75),
        (metrics.THROUGHPUT, -4, -2, 0.5),
        (metrics.MEMORY, 0, 7, -1),
        (metrics.MEMORY, 0, 0, 0),
        (metrics.MEMORY, 1e-300, 1e30, -metrics.MAX_CHANGE),
    ],
)
def test_a_metrics_change_is_negative_for_a_loss_and_finite(metric, before, after, change):
    assert metric.change(before, after) == change
