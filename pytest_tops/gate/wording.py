"""The figures in a verdict's message."""

from __future__ import annotations

from typing import Callable, Mapping, Sequence

from pytest_tops.devices import format_bandwidth, format_ops
from pytest_tops.gate.factors import Factors, RelativeChange
from pytest_tops.results.measurement import Measurement, Telemetry, bound_of
from pytest_tops.results.timing import Estimate, Timing
from pytest_tops.text import printable


def format_seconds(seconds: float) -> str:
    for scale, unit in ((1.0, "s"), (1e-3, "ms"), (1e-6, "us")):
        if seconds >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds / 1e-9:.4g} ns"


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 180 else f"{round(seconds / 60, 1):g} min"


def format_clock(hertz: float) -> str:
    return f"{hertz / 1e6:.0f} MHz"


def format_rate(measurement: Measurement) -> str | None:
    """Operations per second if they are counted, or else bytes per second."""
    if measurement.ops_per_second is not None:
        return format_ops(measurement.ops_per_second, measurement.workload.dtype)
    if measurement.bytes_per_second is not None:
        return format_bandwidth(measurement.bytes_per_second)
    return None


def format_value(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if unit == "B" and value >= 1 << 20:
        return format_value(value / (1 << 20), "MiB")
    return format_seconds(value) if unit == "s" and value > 0 else f"{number} {unit}".rstrip()


def listed(words: Sequence[str]) -> str:
    """As "time, memory and energy"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def how_much_longer(old_seconds: float, new_seconds: float) -> str:
    """As "takes 13.8 times as long (1.48 ms to 20.5 ms)", or "is 2.00 times as fast (...)"."""
    times = f"({format_seconds(old_seconds)} to {format_seconds(new_seconds)})"
    if new_seconds < old_seconds:
        return f"is {format_ratio(old_seconds / new_seconds)} times as fast {times}"
    return f"takes {format_ratio(new_seconds / old_seconds)} times as long {times}"


def format_ratio(ratio: float) -> str:
    decimals = 3 if ratio < 1.1 else 2 if ratio < 10 else 1
    return f"{ratio:,.{decimals}f}"


def paragraph(headline: str, rows: Mapping[str, str] | None = None) -> str:
    """Ids and versions are the user's text, so they must not add lines to the message."""
    lines = [headline, *(f"  {label:<10}  {text}" for label, text in (rows or {}).items())]
    return "\n".join(map(printable, lines))


def against_peak(measurement: Measurement) -> dict[str, str]:
    """Rows with the achieved speed, the peak's arithmetic, and the parts of the shortfall."""
    rate, seconds = format_rate(measurement), format_seconds(measurement.seconds)
    rows = {"achieved": f"{rate} ({seconds} per call)" if rate else f"{seconds} per call"}
    peak, sol, efficiency = measurement.peak, measurement.sol, measurement.efficiency
    if peak:
        rows["peak"] = peak.arithmetic
    if measurement.workload.reach:
        rows["at best"] = out_of_reach(measurement)
    if measurement.occupancy:
        rows["occupancy"] = f"{measurement.occupancy:.0%} in theory"
    if measurement.bytes_per_second and measurement.peak_bytes_per_second:
        rows["memory"] = (
            f"{format_bandwidth(measurement.bytes_per_second)} of a peak of "
            f"{format_bandwidth(measurement.peak_bytes_per_second)}"
        )
    if binding_roof(measurement):
        rows["roof"] = (
            f"{binding_roof(measurement)} binds; it reached {measurement.roof:.1%} of that"
        )
    if peak is None or sol is None or sol > 1:
        return rows
    rows["shortfall"] = f"{1 - sol:.1%} of peak"
    if efficiency is None or measurement.clock_hz is None:
        rows["shortfall"] += "; with no clock reading it cannot be split"
        return rows
    rows["shortfall"] += ", of which"
    rows["efficiency"] = f"{1 - efficiency:.1%}: it reached {efficiency:.1%} at the observed clock"
    rows["clock"] = (
        f"{round(efficiency - sol, 3) or 0.0:.1%}: it ran at {format_clock(measurement.clock_hz)} "
        f"of a rated {format_clock(peak.clock_hz)}"
    )
    return rows


def binding_roof(measurement: Measurement) -> str | None:
    """The lower roof, if the work has both counts and the device has both peaks."""
    workload = measurement.workload
    return bound_of(measurement) if workload.ops and workload.bytes and measurement.roof else None


def out_of_reach(measurement: Measurement) -> str:
    path, reach = measurement.workload.parameters.get("path"), measurement.workload.reach
    return f"{path} instructions give at most {reach:.0%} of this GPU's peak"


def movement(
    old: Timing, new: Timing, time: RelativeChange, factors: Factors | None
) -> dict[str, str]:
    """Each figure before and after, with the noise of the comparison."""

    def row(
        before: Estimate, after: Estimate, factor: RelativeChange, show: Callable[[float], str]
    ) -> str:
        change = after.median / before.median - 1
        noise = f"{factor.noise:.1%}" if old.noise_is_known and new.noise_is_known else "unknown"
        return f"{show(before.median)} -> {show(after.median)} ({change:+.1%}, noise {noise})"

    rows = {"time": row(old.seconds, new.seconds, time, format_seconds)}
    if factors and old.cycles and new.cycles and old.clock_hz and new.clock_hz:
        rows["cycles"] = row(old.cycles, new.cycles, factors.cycles, "{:,.0f}".format)
        rows["SM clock"] = row(old.clock_hz, new.clock_hz, factors.clock, format_clock)
    return rows


def describe_soak(measurement: Measurement) -> str:
    """It is empty for any other measurement."""
    soak, sensors = measurement.soak, measurement.telemetry
    if soak is None:
        return ""
    fall, start = 1 - soak.first_minute_seconds / measurement.seconds, "at the start"
    if soak.points[-1].at_seconds >= 180:
        start = "in the first minute"
    speed = format_rate(measurement) or f"{format_seconds(measurement.seconds)} per call"
    change = f"{abs(fall):.1%} {'slower' if fall > 0 else 'faster'} than"
    parts = [f"sustained {speed}", f"{change if round(fall, 3) else 'the same as'} {start}"]
    if soak.throttled_after_seconds:
        parts.append(f"throttled after {format_duration(soak.throttled_after_seconds)}")
    elif sensors.celsius is not None:
        parts.append("never throttled for heat")
    if sensors.celsius is not None:
        parts.append(f"up to {sensors.celsius:.0f} C")
    if soak.total_joules:
        parts.append(f"{format_value(soak.total_joules, 'J')} in all")
    return ", ".join(parts)


def slowdown_reasons(sensors: Telemetry) -> str:
    """As "heat (97 C), other load (ffmpeg)"; empty if the sensors saw no problem."""
    names = {"power": "the power limit", "hardware": "a hardware slowdown"}
    details = {
        "heat": sensors.celsius and f"{sensors.celsius:.0f} C",
        "power": sensors.watts and f"drawing {sensors.watts:.3g} W",
    }
    found = [
        names.get(reason, reason) + (f" ({details[reason]})" if details.get(reason) else "")
        for reason in sensors.throttling
    ]
    if sensors.over_current_events:
        found.append(f"over-current events ({sensors.over_current_events})")
    if sensors.other_load:
        found.append(f"other load ({sensors.other_load})")
    return ", ".join(found)


def describe(differences: Mapping[str, tuple[object, object]]) -> str:
    """As "cuda 11.4 -> 12.2, l4t 35.4.1 -> 36.3". It is empty if nothing differs."""
    return ", ".join(
        f"{name} {' -> '.join('none' if value is None else str(value) for value in values)}"
        for name, values in differences.items()
    )
