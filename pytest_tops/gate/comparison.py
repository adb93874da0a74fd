"""Compares the time of a measurement with its baseline, and finds the cause of a change."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import NamedTuple

from pytest_tops.gate.blame import (
    GPU_TIMED_METHODS,
    host_is_to_blame,
    kernel_changes,
    launches_differ,
)
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.factors import (
    MAX_BLIND_SPOT,
    SURE_CLOCK_LOSS,
    Factors,
    RelativeChange,
    split,
)
from pytest_tops.gate.host_noise import compare_on_a_host, is_host_bound
from pytest_tops.gate.rounds import Outcome, compare_rounds
from pytest_tops.gate.wording import (
    against_peak,
    describe,
    describe_soak,
    format_clock,
    format_ratio,
    how_much_longer,
    movement,
    paragraph,
    slowdown_reasons,
)
from pytest_tops.results.measurement import (
    Measurement,
    algorithm_change,
    bound_of,
    differences,
    part_name,
)
from pytest_tops.results.metrics import KERNELS, SECONDS
from pytest_tops.results.run import PASSING, Cause, Entry, Finding, Status, Verdict

# Dropping half of the work doubles the speed, which a new driver seldom does.
IMPLAUSIBLE_GAIN = 0.8
IMPLAUSIBLE = "that is implausibly large: check that the work is still all done"
# A clock is the cause if it moved by at least this share of the change of speed.
MIN_SHARE_OF_THE_CHANGE = 0.5
# The gaps between ordinary launches differ by up to this share between identical processes.
GAP_NOISE = 0.25
# The suite's probes that time only the host's side.
CAUSE_BY_KIND: dict[str, Cause] = {"driver": "host", "host": "host", "start-up": "first-call"}


class _Decision(NamedTuple):
    """The outcome of the rule for one round."""

    status: Status
    time: RelativeChange
    factors: Factors | None
    decisive: RelativeChange
    slow_part: tuple[Cause, str] | None = None


def compare_time(old: Entry, new: Entry) -> Finding:
    """The comparison is of absolute work, never of SOL, since an upgrade can change the peak."""
    before, after, tolerance = old.measurement, new.measurement, tolerance_of(new)
    by_time = sorted((each.measurement for each in old.all_rounds), key=lambda each: each.seconds)

    def cost_of(measurement: Measurement) -> float:
        # The rule for one round already knows which part of a change belongs to the clock.
        return loss_as_cost(
            _decide(by_time[len(by_time) // 2], measurement, tolerance).decisive.loss
        )

    if is_host_bound(new):
        rounds = compare_on_a_host(old, new)
    else:
        min_cost = loss_as_cost(tolerance) + GAP_NOISE * _share_between_kernels(old, new)
        rounds = compare_rounds(old, new, cost_of, min_cost, _noise_within)
    in_doubt = bool(rounds and rounds.in_doubt)
    if rounds and rounds.status:
        before, after, resolution = rounds.before, rounds.after, -math.expm1(-rounds.resolution)
        tolerance = resolution if is_host_bound(new) else tolerance
        decision = _decide(before, after, tolerance)._replace(status=rounds.status)
    else:
        rounds, decision = None, _decide(before, after, tolerance)
        resolution = min(decision.decisive.noise, 1.0)

    finding = Finding(
        SECONDS.name,
        decision.status,
        change=-decision.time.loss or 0.0,  # This is never -0.0.
        resolution=max(tolerance, resolution),
        in_doubt=in_doubt,
    )
    if decision.status == "pass":
        return replace(finding, message=_why_it_passes(new, decision))
    return _explained(finding, decision, old, new, rounds)


def _explained(
    finding: Finding, decision: _Decision, old: Entry, new: Entry, rounds: Outcome | None
) -> Finding:
    """Adds the cause and the message. `rounds` is None if the rule for one round has decided."""
    before, after = (rounds.before, rounds.after) if rounds else (old.measurement, new.measurement)
    status, time, factors, decisive, slow_part = decision
    cause: Cause
    if slow_part and status == "regressed":
        cause, what = slow_part
    elif status == "inconclusive":
        cause, longer = "noise", how_much_longer(before.seconds, after.seconds)
        noise = "new noise between its rounds" if rounds else f"noise of {decisive.noise:.1%}"
        what = (
            f"could not be judged: it {longer}, but {noise} leaves open whether the loss is past "
            f"the tolerance of {time.tolerance:.1%}"
        )
    else:
        cause = cause_of_time(old, new, SECONDS.name, before, after, decisive)
        what = _what_happened(status, before, after, time, decisive)
    finding = replace(finding, cause=cause)
    headline = f"{new.id} {what}; cause: {cause}"
    if is_implausible(finding):
        headline += f"; {IMPLAUSIBLE}"
    rows = {
        **movement(before.timing, after.timing, time, factors),
        "tolerance": f"a loss of {time.tolerance:.1%} of the speed",
        **circumstances(old, new, rounds),
    }
    advice = {"accept": "rerun pytest with --tops-update"}
    rows.update(advice if status == "improved" else against_peak(after))
    return replace(finding, message=paragraph(headline, rows))


def loss_as_cost(loss_of_speed: float) -> float:
    return -math.log(max(1 - loss_of_speed, sys.float_info.min))


def cause_of_time(
    old: Entry,
    new: Entry,
    metric: str,
    before: Measurement,
    after: Measurement,
    change: RelativeChange,
) -> Cause:
    """The cause of a change in any time. `before` and `after` are the rounds that show it."""
    if after.workload.kind in CAUSE_BY_KIND:
        return CAUSE_BY_KIND[after.workload.kind]
    if change.loss > 0 and metric != KERNELS.name and host_is_to_blame(old, new, metric):
        return "host"
    cause = _cause(before, after, change, split(before, after, change.tolerance))
    return "efficiency" if cause == "unknown" and launches_differ(old, new) else cause


def is_implausible(judged: Finding | Verdict) -> bool:
    """Whether a gain is so large that the work may no longer be done, and no clock explains it."""
    large = judged.status == "improved" and (judged.change or 0) >= IMPLAUSIBLE_GAIN
    return large and judged.cause not in ("clock", "metric")


def _share_between_kernels(old: Entry, new: Entry) -> float:
    """The share of a call's time that lies in the gaps between its kernels.

    It widens the tolerance. So it is 0 if kernel time is not judged, or the user set a tolerance.
    """
    before, after = old.measurement, new.measurement
    is_judged = after.kernel_seconds and new.gate.get(KERNELS.name) is not False
    is_set = new.test_tolerance is not None or new.run_tolerance is not None
    if not (before.kernel_seconds and is_judged) or before.timing.method == "graph" or is_set:
        return 0.0
    return max(0.0, 1 - before.kernel_seconds / before.seconds)


def _noise_within(measurement: Measurement) -> float:
    """The noise within one round. If the host is timed too, the tail shows its slower levels."""
    timing = measurement.timing
    tail = None if timing.method in GPU_TIMED_METHODS else measurement.tail_seconds
    return max(timing.seconds.noise, (tail or 0) / measurement.seconds - 1)


def _decide(old: Measurement, new: Measurement, tolerance: float) -> _Decision:
    time = RelativeChange.of_cost(old.timing.seconds, new.timing.seconds, tolerance)
    factors = split(old, new, tolerance)
    status, decisive = _on_both_factors(factors) if factors else _on_time(time)
    slow_part = _on_the_slow_part(old, new, time, factors) if status in PASSING else None
    if slow_part:
        return _Decision("regressed", time, factors, *slow_part)
    return _Decision(status, time, factors, decisive)


def _on_time(time: RelativeChange) -> tuple[Status, RelativeChange]:
    if time.regressed:
        return "regressed", time
    if time.in_doubt:
        return "inconclusive", time
    return "improved" if time.improved else "pass", time


def _on_both_factors(factors: Factors) -> tuple[Status, RelativeChange]:
    """Returns the status, and the factor that decided it."""
    time, clock, efficiency = factors.time, factors.clock, factors.efficiency
    if clock.surely_better and time.loss < -efficiency.noise:
        # Faster work never fails, though work that waits for memory now takes more cycles.
        return "improved" if time.gained else "pass", time
    # Two losses that are each within the tolerance can add up to a time that is past it. A lower
    # clock alone is not enough, since it does not slow memory-bound work.
    if clock.surely_worse and time.past_tolerance and (clock.regressed or time.regressed):
        return "regressed", time
    if efficiency.regressed:
        return "regressed", efficiency
    if efficiency.in_doubt:
        return "inconclusive", efficiency
    if not factors.clock_varies and time.in_doubt:
        return "regressed" if time.regressed else "inconclusive", time
    return "improved" if efficiency.improved and time.loss < 0 else "pass", efficiency


def _on_the_slow_part(
    old: Measurement, new: Measurement, time: RelativeChange, factors: Factors | None
) -> tuple[RelativeChange, tuple[Cause, str]] | None:
    """Finds a run that is much slower in over a third of its samples, though not in its median.

    The new 65th percentile is compared with the old 80th. So a baseline that already had some slow
    samples raises no alarm when their share moves a little.
    """
    before, after = old.timing.slow_part, new.timing.slow_part
    if not (before and after):
        return None
    margin = SURE_CLOCK_LOSS if factors and factors.clock_varies else MAX_BLIND_SPOT
    loss = RelativeChange(1 - before.p80_seconds / after.p65_seconds, 0, time.tolerance + margin)
    if not loss.past_tolerance:
        return None
    cause: Cause = "unknown"
    if before.clock_hz and after.clock_hz:
        cause = "clock" if _explains(before.clock_hz, after.clock_hz, loss) else "efficiency"
    longer = how_much_longer(before.p80_seconds, after.p65_seconds)
    return loss, (cause, f"regressed: over a third of its samples are slow, and each {longer}")


def _what_happened(
    status: Status,
    old: Measurement,
    new: Measurement,
    time: RelativeChange,
    decisive: RelativeChange,
) -> str:
    longer = how_much_longer(old.seconds, new.seconds)
    if status == "regressed" and not time.past_tolerance and decisive.loss < 1:
        ratio = format_ratio(1 / (1 - decisive.loss))
        longer += f", but {ratio} times as long at the baseline's clock"
    return f"{status}: it {longer}"


def _why_it_passes(entry: Entry, decision: _Decision) -> str:
    """A pass that took longer than the tolerance allows must say why it passes."""
    time, factors = decision.time, decision.factors
    if decision.decisive.past_tolerance:
        return paragraph(
            f"{entry.id} is {time.loss:.1%} slower, within the noise between processes"
        )
    if factors is None or not time.past_tolerance:
        return ""
    return paragraph(
        f"{entry.id} is {factors.time.loss:.1%} slower only by its clock, which varies: "
        f"up to {factors.clock.noise:.1%} between its dips is normal"
    )


def _cause(
    old: Measurement, new: Measurement, change: RelativeChange, factors: Factors | None
) -> Cause:
    """The cause of a regression or an improvement."""
    before, after = old.telemetry, new.telemetry
    if factors:
        clock = factors.clock
        moved = clock.surely_worse if change.loss > 0 else clock.surely_better
        sign = math.copysign(1, change.loss)
        by_clock = moved and sign * clock.loss > sign * factors.cycles.loss
    else:
        by_clock = _explains(before.gpu_clock_hz, after.gpu_clock_hz, change)
    by_memory = _explains(before.memory_clock_hz, after.memory_clock_hz, change)
    if by_memory and (not by_clock or bound_of(new) == "memory"):
        return "memory-clock"
    # An over-current event cuts the clock in hardware, and the system's figure misses that.
    on_a_dla = new.workload.parameters.get("on") == "dla"
    new_events = after.over_current_events and not before.over_current_events and not on_a_dla
    if by_clock or (not factors and new_events and change.loss > 0):
        return "clock"
    clock_is_known = factors or (
        before.gpu_clock_hz and after.gpu_clock_hz and not after.may_hide_throttling
    )
    return "efficiency" if clock_is_known else "unknown"


def _explains(old_hz: float | None, new_hz: float | None, change: RelativeChange) -> bool:
    if not (old_hz and new_hz and change.loss):
        return False
    return (1 - new_hz / old_hz) / change.loss >= MIN_SHARE_OF_THE_CHANGE


def circumstances(old: Entry, new: Entry, rounds: Outcome | None = None) -> dict[str, str]:
    """Rows that say how the two runs differed, apart from their speed."""
    before, after = old.measurement.telemetry, new.measurement.telemetry
    rows = {"rounds": rounds.description} if rounds else {}
    if algorithms := algorithm_change(old.measurement, new.measurement):
        rows["algorithm"] = algorithms
    part = part_name(new.measurement)
    rows.update({f"{part} {n}": text for n, text in enumerate(kernel_changes(old, new), 1)})
    if old.measurement.soak and new.measurement.soak:
        rows["soak"] = describe_soak(new.measurement)
        rows["old soak"] = describe_soak(old.measurement)
    modes = old.stack.get("power_mode"), new.stack.get("power_mode")
    if all(modes) and modes[0] != modes[1]:
        rows["power mode"] = " -> ".join(map(str, modes))
    clocks = {"mem. clock": (before.memory_clock_hz, after.memory_clock_hz)}
    if not (old.measurement.clock_hz and new.measurement.clock_hz):
        clocks["GPU clock"] = (before.gpu_clock_hz, after.gpu_clock_hz)
    for label, (old_hz, new_hz) in clocks.items():
        if old_hz and new_hz and old_hz != new_hz:
            rows[label] = f"{format_clock(old_hz)} -> {format_clock(new_hz)}"
    if slowdown_reasons(after):
        rows["held back"] = slowdown_reasons(after)
    if slowdown_reasons(before):
        rows["before"] = f"the baseline was held back by {slowdown_reasons(before)}"
    then = {**old.facts_before(new), "timing": old.measurement.timing.method}
    now = {**new.facts, "timing": new.measurement.timing.method}
    rows["stack"] = describe(differences(then, now)) or "the same as the baseline's"
    return rows
