"""Decides which measurements may enter a baseline, and which of those need a warning."""

from __future__ import annotations

from dataclasses import replace
from typing import Final, Iterator

from pytest_tops.devices import Device
from pytest_tops.devices.device import lowest_usual_clock_hz
from pytest_tops.gate.comparison import loss_as_cost
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.host_noise import is_host_bound
from pytest_tops.gate.judge import blind_spots, judge
from pytest_tops.gate.wording import format_clock, paragraph, slowdown_reasons
from pytest_tops.results.measurement import Telemetry
from pytest_tops.results.run import Entry, Verdict

NOT_STORED: Final = "not-stored"
MAX_RESOLUTION = 0.5
FAR_PAST = 1.25
LOW_CLOCK = 0.95
"""A clock under this share of its rating gets a warning."""
ABOUT_THE_BOARD = ("it ran at ", "over-current events ", "heat held it back")
"""The openings of the warnings that many measurements get at once."""


def why_unfit(sensors: Telemetry, allow_load: bool, allow_heat: bool) -> str | None:
    """None if the result is fit to store. A slow baseline would let a slow upgrade through."""
    if sensors.throttled_abnormally and not allow_heat:
        return f"it was held back by {slowdown_reasons(sensors)}"
    if sensors.other_load and not allow_load:
        return f"{sensors.other_load}; stop that load, or accept it with --tops-allow-load"
    return None


def is_far_past_the_noise(verdict: Verdict, baseline: Entry) -> bool:
    """Whether a loss of speed is much larger than the smallest that the baseline can resolve."""
    resolution = loss_as_cost(_identical_rerun(baseline).resolution or 1)
    return loss_as_cost(-(verdict.change or 0)) >= FAR_PAST * resolution


def why_too_noisy(entry: Entry) -> str | None:
    """None if a gated run could see a loss of half the speed, or one of the tolerance's size."""
    if is_host_bound(entry):  # Its faults are large, and the user cannot change its tolerance.
        return None
    resolution = _identical_rerun(entry).resolution
    if resolution is None or resolution <= max(MAX_RESOLUTION, tolerance_of(entry)):
        return None
    return (
        f"its noise could hide a loss of up to {resolution:.0%} of its speed; measure it on a "
        "quiet machine, or give it a tolerance that large"
    )


def for_an_update(entry: Entry, verdict: Verdict, device: Device) -> Verdict:
    """An update that cannot store a measurement has not done its job, so that is a failure."""
    if verdict.failed:
        return verdict
    if entry.unfit:
        message = paragraph(f"{entry.id} was not stored: {entry.unfit}")
        return replace(verdict, status="error", cause=NOT_STORED, message=message)
    # The user can repeat a doubtful measurement only while the old software is installed.
    rerun = _identical_rerun(entry)
    warnings = (*_warnings(entry, rerun), *_on_a_low_clock(entry, device))
    lines = (paragraph(f"WARNING for {entry.id}: {text}") for text in warnings)
    return replace(verdict, message="\n".join(lines), resolution=rerun.resolution)


def warnings_for(entry: Entry) -> Iterator[str]:
    """The warnings of an update, except the one that needs the device's rating."""
    return _warnings(entry, _identical_rerun(entry))


def _identical_rerun(entry: Entry) -> Verdict:
    """The verdict on a gated run that measures the same as the entry's middle round."""
    by_time = sorted(entry.all_rounds, key=lambda each: each.measurement.seconds)
    middle = by_time[len(by_time) // 2]
    return judge(replace(entry, measurement=middle.measurement, rounds=(middle,)), entry)


def _warnings(entry: Entry, rerun: Verdict) -> Iterator[str]:
    timing = entry.measurement.timing
    if rerun.status == "inconclusive":
        yield (
            f"its noise of {timing.seconds.noise:.1%} is too large for the tolerance of "
            f"{tolerance_of(entry):.1%}, so even an identical run would be inconclusive; "
            "measure it again on a quiet machine"
        )
    elif spots := blind_spots(entry, rerun):
        yield f"noise could hide a loss of up to {spots}; more rounds or a quiet machine lower that"
    events = sum(each.measurement.telemetry.over_current_events or 0 for each in entry.all_rounds)
    if events:
        yield (
            f"over-current events ({events}) slowed it, so a loss could pass "
            "unseen; check the power supply, or use a lower power mode"
        )
    is_hot = any(each.measurement.telemetry.throttled_abnormally for each in entry.all_rounds)
    if is_hot and timing.method != "soak":
        yield "heat held it back, so a cooler day could hide a later loss"


def _on_a_low_clock(entry: Entry, device: Device) -> Iterator[str]:
    timing, sensors = entry.measurement.timing, entry.measurement.telemetry
    if timing.method == "soak":  # Heat and a low clock are what it measures.
        return
    # Only some programs say where they ran.
    on = entry.measurement.workload.parameters.get("on") if timing.method == "program" else "gpu"
    on_the_gpu = device.kind != "cpu" and timing.method != "host" and on == "gpu"
    clock_hz, rated_hz = entry.measurement.clock_hz or sensors.gpu_clock_hz, device.clock_hz
    # A card's power limit lowers its clock by design.
    reasons = {why for each in entry.all_rounds for why in each.measurement.telemetry.throttling}
    power_limited = device.kind == "gpu" and "power" in reasons
    if not (on_the_gpu and clock_hz and rated_hz) or power_limited:
        return
    # Busy tensor cores can lower the SMs' clock, but not the one that the board reports.
    reported_low = (sensors.gpu_clock_hz or rated_hz) < LOW_CLOCK * rated_hz
    usual_hz = rated_hz if reported_low else lowest_usual_clock_hz(device) or rated_hz
    if clock_hz < LOW_CLOCK * usual_hz:
        yield (
            f"it ran at {format_clock(clock_hz)} of a rated {format_clock(rated_hz)}, so a higher "
            "clock could hide a later loss; lock the clocks, and check `pytest-tops info`"
        )
