"""Judges the metrics other than `seconds`, the limits that a test sets, and its output."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, Iterator

from pytest_tops.gate.comparison import cause_of_time, circumstances, loss_as_cost
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.factors import MAX_DRIFT, RelativeChange, at_its_power_limit
from pytest_tops.gate.rounds import Outcome, compare_rounds
from pytest_tops.gate.start_up import compare_start_up
from pytest_tops.gate.wording import format_value, listed, paragraph
from pytest_tops.results.measurement import VALUE, Measurement, is_a_program, value_of
from pytest_tops.results.metrics import (
    KERNELS,
    MAX_CHANGE,
    SECONDS,
    SLOW_WALL,
    SPEED_UNITS,
    TAIL,
    WALL,
    Metric,
    metrics_of,
)
from pytest_tops.results.rounding import ROUNDING_ERROR
from pytest_tops.results.run import Entry, Finding, Status

OUTPUT = "output"
TAIL_LEVEL_SCALE = 3  # The tails of identical processes can differ by a factor of two.
MAX_NOISE = 1.5


def check_metrics(entry: Entry) -> Iterator[Finding]:
    """This needs no baseline. A metric that the user named must be there, and within its limit."""
    for metric in metrics_of(entry.measurement):
        found, limit = value_of(entry.measurement, metric.name), entry.limits.get(metric.name)
        if found is None:
            if limit is not None or entry.gate.get(metric.name, False) is not False:
                yield _absent(metric, f"{entry.id} has no {metric.title} to judge")
        elif limit is not None and metric.worse_by(limit, found) > abs(limit) * ROUNDING_ERROR:
            value, bound = (format_value(each, metric.unit) for each in (found, limit))
            message = paragraph(
                f"{entry.id} misses its limit: its {metric.title} is {value}, and the limit is "
                f"{bound}; cause: {metric.cause}"
            )
            yield Finding(metric.name, "below-floor", metric.cause, message=message)


def compare_metrics(old: Entry, new: Entry) -> Iterator[Finding]:
    unjudged = []
    for metric in metrics_of(new.measurement):
        before, after = (metric.name in each.measurement.metrics for each in (old, new))
        tolerance = tolerance_for(metric, new)
        if tolerance is None or metric is SECONDS:
            continue
        if before and after:
            yield (_compare_start_up if metric.start_up else _compare)(metric, old, new, tolerance)
        elif after:
            unjudged.append(metric)
        elif before and metric.name not in new.gate:  # `check_metrics` reports a named one.
            yield _lost(metric, new.id)
    if unjudged:
        yield _not_in_the_baseline(unjudged[0].name, [each.title for each in unjudged], new.id)


def compare_outputs(old: Entry, new: Entry) -> Iterator[Finding]:
    before, after = old.measurement.output, new.measurement.output
    if after and before is None:
        yield _not_in_the_baseline(OUTPUT, [OUTPUT], new.id)
    elif after and before and (difference := after.difference_from(before)):
        headline = f"{new.id} regressed: its output changed; {difference}; cause: output"
        message = paragraph(headline, circumstances(old, new))
        yield Finding(OUTPUT, "regressed", "output", message=message)
    elif after:
        yield Finding(OUTPUT, "pass")


def tolerance_for(metric: Metric, entry: Entry) -> float | None:
    """None if the metric is not gated."""
    named = entry.gate.get(metric.name)
    if named is not None:
        return None if named is False else named
    if metric is SLOW_WALL and WALL.name in entry.gate:
        wall = tolerance_for(WALL, entry)
        return None if wall is None else max(wall, metric.tolerance or 0)
    if metric is SECONDS or metric.name == VALUE:
        return tolerance_of(entry)
    if metric.tolerance is None:
        return None
    # A test or run that allows more noise in its time allows it in every other time too.
    return max(metric.tolerance, tolerance_of(entry) if metric.unit in SPEED_UNITS else 0)


def _compare(metric: Metric, old: Entry, new: Entry, tolerance: float) -> Finding:
    """For kernel time, and where higher is better, the tolerance is a loss of speed."""
    of_speed = metric is KERNELS or metric.better == "higher"
    measurements = (each.measurement for entry in (old, new) for each in entry.all_rounds)
    if metric is KERNELS and any(map(at_its_power_limit, measurements)):
        tolerance += MAX_DRIFT  # A trace has no clock reading, but `seconds` judges the cycles.
    before, after = old.measurement, new.measurement
    rounds = compare_rounds(
        old,
        new,
        _cost_function(metric, old, new),
        max(
            loss_as_cost(tolerance) if of_speed else math.log1p(tolerance),
            math.log1p(metric.min_change / (abs(_value(metric, before)) or math.inf)),
        ),
        lambda measurement: measurement.noise.get(metric.name, 0),
        TAIL_LEVEL_SCALE if metric is TAIL else 1,
    )
    in_doubt = bool(rounds and rounds.in_doubt)
    rounds = rounds if rounds and rounds.status else None
    if rounds:
        before, after = rounds.before, rounds.after
    values = _value(metric, before), _value(metric, after)
    loss = -metric.change(*values)
    if not values[0]:  # A change from zero is past any tolerance.
        loss *= max(1, tolerance)
    noise = 0.0 if metric.name in new.gate else _noise(metric, before, after)
    change = RelativeChange(loss, noise, tolerance)
    if rounds and rounds.status:
        status, cost = rounds.status, min(rounds.resolution, math.log(MAX_CHANGE))
        noise = -math.expm1(-cost) if of_speed else math.expm1(cost)
    elif abs(metric.worse_by(*values)) < metric.min_change:
        status = "pass"
    else:
        status = "regressed" if change.regressed else "improved" if change.improved else "pass"
    finding = Finding(metric.name, status, None, -loss or 0.0, "", max(tolerance, noise), in_doubt)
    if status == "pass":
        return finding
    cause = "noise" if status == "inconclusive" else metric.cause
    if status != "inconclusive" and (
        metric is KERNELS or (metric in (WALL, SLOW_WALL) and loss > 0)
    ):
        # If nothing shows the GPU's side, wall time's own cause is the best guess.
        found = cause_of_time(old, new, metric.name, before, after, change)
        cause = cause if found == "unknown" else found
    return _explained(replace(finding, cause=cause), metric, values, tolerance, old, new, rounds)


def _noise(metric: Metric, before: Measurement, after: Measurement) -> float:
    # A program gives too few percentiles to tell a longer tail from a noisier one.
    sides = (before, before if is_a_program(after) else after)
    # A percentile's noise can grow with the loss itself, so it must not excuse everything.
    return min(math.hypot(*(each.noise.get(metric.name, 0) for each in sides)), MAX_NOISE)


def _compare_start_up(metric: Metric, old: Entry, new: Entry, tolerance: float) -> Finding:
    status, shown, next_round = compare_start_up(metric, old, new, tolerance)
    values = shown.before, shown.after
    finding = Finding(
        metric.name,
        status,
        change=metric.change(*values),
        in_doubt=bool(next_round),
        replay=next_round == "after",
    )
    if status != "pass":
        return _explained(replace(finding, cause=metric.cause), metric, values, tolerance, old, new)
    if not shown.looks_worse:
        return finding
    message = paragraph(
        f"{new.id}: its {metric.title} went from {_from_to(metric, values)}, which passes, since "
        f"earlier tests paid {format_value(shown.unpaid, metric.unit)} more in the baseline"
    )
    return replace(finding, message=message)


def _cost_function(metric: Metric, old: Entry, new: Entry) -> Callable[[Measurement], float | None]:
    values = [_value(metric, each.measurement) for e in (old, new) for each in e.all_rounds]
    sign = 1 if metric.better == "lower" else -1
    scale = abs(values[0]) or max(map(abs, values)) or 1
    # A user's number can be zero or negative, and then it has no logarithm.
    has_logarithm = metric.name != VALUE or min(values) > 0

    def cost_of(measurement: Measurement) -> float | None:
        value = value_of(measurement, metric.name)
        if value is None or (has_logarithm and value <= 0):
            return None
        return sign * (math.log(value) if has_logarithm else value / scale)

    return cost_of


def _explained(
    finding: Finding,
    metric: Metric,
    values: tuple[float, float],
    tolerance: float,
    old: Entry,
    new: Entry,
    rounds: Outcome | None = None,
) -> Finding:
    outcome: dict[Status, str] = {"inconclusive": "could not be judged, for new noise"}
    headline = (
        f"{new.id} {outcome.get(finding.status, finding.status)}: its {metric.title} went from "
        f"{_from_to(metric, values)}, and the tolerance is {tolerance:.1%}; cause: {finding.cause}"
    )
    return replace(finding, message=paragraph(headline, circumstances(old, new, rounds)))


def _from_to(metric: Metric, values: tuple[float, float]) -> str:
    return " to ".join(format_value(each, metric.unit) for each in values)


def _value(metric: Metric, measurement: Measurement) -> float:
    return value_of(measurement, metric.name) or 0.0


def _absent(metric: Metric, headline: str) -> Finding:
    message = paragraph(f"{headline}: that needs {metric.needs}")
    return Finding(metric.name, "error", "unknown-figure", message=message)


def _lost(metric: Metric, identity: str) -> Finding:
    headline = f"{identity} has no {metric.title}, though its baseline has one"
    if metric is KERNELS:  # A fresh system may lack CUPTI, and the other times cover the same work.
        return Finding(metric.name, "pass", message=paragraph(f"{headline}, so it is not judged"))
    return _absent(metric, headline)


def _not_in_the_baseline(name: str, titles: list[str], identity: str) -> Finding:
    verb = "is" if len(titles) == 1 else "are"
    message = paragraph(
        f"{identity}: its {listed(titles)} {verb} not in the baseline, so not judged"
    )
    return Finding(name, "pass", message=message)
