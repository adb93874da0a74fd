"""Compares a measurement with the device's peak and the floors that its test declares."""

from __future__ import annotations

from pytest_tops.devices import MAX_CREDIBLE_SHARE
from pytest_tops.gate.blame import why_launches_block
from pytest_tops.gate.wording import against_peak, format_clock, paragraph, slowdown_reasons
from pytest_tops.results.measurement import Measurement
from pytest_tops.results.rounding import ROUNDING_ERROR
from pytest_tops.results.run import FLOORS, Cause, Entry, Finding, Status

MEANINGS = {
    "sol": "of peak",
    "efficiency": "of peak at the observed clock",
    "roof": "of the roofline",
}


def above_peak(entry: Entry) -> Finding | None:
    measurement = entry.measurement
    of_peak = max(measurement.sol or 0, measurement.efficiency or 0)
    # Work may run from the cache and exceed the memory's peak. A `roof` floor could then not fail.
    share = max(of_peak, measurement.roof or 0) if entry.floors.get("roof") else of_peak
    if share <= MAX_CREDIBLE_SHARE or (measurement.peak and measurement.peak.estimated):
        return None
    if measurement.workload.ops is None or share > of_peak:
        advice = "check `bytes`, and that the data is too large for the cache"
    else:
        advice = "check `ops`, `dtype` and the device's figures"
    headline = f"{entry.id} reached {share:.0%} of peak, which cannot be: {advice}"
    message = paragraph(headline, against_peak(measurement))
    return Finding("sol", "error", "above-peak", message=message)


def below_floor(entry: Entry) -> Finding | None:
    """The first floor that is missed or cannot be judged. A floor of 0 asks for nothing."""
    measurement = entry.measurement
    for name in FLOORS:
        floor, share = entry.floors.get(name, 0), getattr(measurement, name)
        if floor == 0 or (share is not None and share * (1 + ROUNDING_ERROR) >= floor):
            continue
        status: Status
        cause: Cause
        if share is None:
            status, cause = "error", "unknown-figure"
            headline = f"{entry.id} has no {name} to judge: {_why_unknown(entry, name)}"
        else:
            status, cause = "below-floor", _cause(measurement, name, floor)
            headline = (
                f"{entry.id} is below its floor on {entry.profile}: {name} is {share:.1%} "
                f"{MEANINGS[name]}, and {floor:.1%} is required; cause: {cause}"
            )
        rows = {**against_peak(measurement), **_state_of_the_board(entry)}
        return Finding(name, status, cause, message=paragraph(headline, rows))
    return None


def _state_of_the_board(entry: Entry) -> dict[str, str]:
    sensors = entry.measurement.telemetry
    reported_hz = None if entry.measurement.clock_hz else sensors.gpu_clock_hz
    rows = {
        "power mode": entry.stack.get("power_mode"),
        "GPU clock": reported_hz and f"{format_clock(reported_hz)}, as the system reports it",
        "mem. clock": sensors.memory_clock_hz and format_clock(sensors.memory_clock_hz),
        "held back": slowdown_reasons(sensors),
    }
    return {label: text for label, text in rows.items() if text}


def _cause(measurement: Measurement, name: str, floor: float) -> Cause:
    """The clock is the cause if the work would have met its floor at the rated one."""
    efficiency, reported_hz = measurement.efficiency, measurement.telemetry.gpu_clock_hz
    if efficiency is None and measurement.peak and measurement.sol and reported_hz:
        efficiency = measurement.sol * measurement.peak.clock_hz / reported_hz
        if efficiency < floor and measurement.telemetry.may_hide_throttling:
            return "unknown"
    if efficiency is None:
        return "unknown"
    return "clock" if name != "efficiency" and efficiency >= floor else "efficiency"


def _why_unknown(entry: Entry, name: str) -> str:
    measurement, workload = entry.measurement, entry.measurement.workload
    if workload.ops is None and workload.bytes is None:
        return "give `ops` and `dtype`, or `bytes`"
    if workload.ops is not None and workload.dtype is None:
        return "`ops` needs a `dtype` to choose the peak"
    if measurement.timing.method == "host" and entry.profile != "cpu":
        return "host work has no GPU peak"
    if name != "efficiency" or measurement.sol is None:
        return f"the peak is unknown; set it in [tool.tops.devices.{entry.profile}]"
    return why_launches_block(entry.stack) or "there is no clock reading, so declare `sol` instead"
