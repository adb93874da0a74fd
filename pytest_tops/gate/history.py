"""Finds the run at which each measurement stepped, and any slow drift."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from itertools import chain
from typing import Iterator, Literal, NamedTuple, Sequence

from pytest_tops.gate.change_points import MIN_POINTS, Shift, shifts_in
from pytest_tops.gate.metrics import tolerance_for
from pytest_tops.gate.targets import with_stored_targets
from pytest_tops.gate.wording import describe
from pytest_tops.results.measurement import differences, value_of
from pytest_tops.results.metrics import METRICS, SECONDS, SPEED_UNITS, Metric, metrics_of
from pytest_tops.results.run import Entry, Header, Key, Run, Target
from pytest_tops.text import printable

SPEED_TOLERANCE = 0.02
"""This applies to time and to a user's number, unless their test has a smaller tolerance."""
MIN_TOLERANCE = 1e-6
SHARE_OF_TOLERANCE = 0.5
"""Changes that the gate lets through can add up, so a history shows smaller ones."""
NEARBY_RUNS = 2
RECENT_WORKLOADS = 4


class Change(NamedTuple):
    id: str
    target: Target
    metric: str
    kind: Literal["step", "drift"]
    file: str
    """The first run after a step, or the run at which a drift began."""
    change: float
    """As in a verdict: negative is worse, and for a time of the GPU it is a change of speed."""
    header: Header | None
    stack: dict[str, tuple[object, object]]
    """The old and new value of each name that changed at a step, or during a drift."""


class _Point(NamedTuple):
    position: int
    file: str
    header: Header | None
    entry: Entry


class _Found(NamedTuple):
    change: Change
    metric: Metric
    first: int
    """This and `last` are positions among all files, since a run can lack a metric."""
    last: int
    size: float


def changes_in(files: Sequence[tuple[str, Run]]) -> list[Change]:
    """`files` holds names and runs, oldest first. The changes are sorted by target, id and time."""
    changes: list[Change] = []
    for series in chain.from_iterable(_series_in(files)):
        found: list[_Found] = []
        for metric in metrics_of(series[-1].entry.measurement):
            news = _changes_of(metric, series)
            found += [new for new in news if not any(_explains(old, new) for old in found)]
        changes += (each.change for each in sorted(found, key=lambda each: each.first))
    return changes


def not_compared(files: Sequence[tuple[str, Run]]) -> Iterator[str]:
    """Names the measurements whose newest runs could hold a change that a history cannot show."""
    for workloads in _series_in(files):
        series = max(workloads, key=lambda each: each[-1].position)
        name = f"{series[0].entry.id} on {series[0].entry.target}"
        if series is not workloads[0]:
            yield f"{name} changed its workload at {series[0].file}, which began a new series."
        if len(series) < MIN_POINTS:
            yield f"{name} has too few runs to show a change: {len(series)}, not {MIN_POINTS}."


def describe_change(change: Change) -> str:
    """One sentence, without the id."""
    worse = change.change < 0
    if change.metric == SECONDS.name:
        subject, direction = "It", "slower" if worse else "faster"
    else:
        title = next((each.title for each in METRICS if each.name == change.metric), change.metric)
        subject, direction = f"Its {title}", "worse" if worse else "better"
    size = f"{abs(change.change):.{1 if abs(change.change) >= 0.001 else 4}%} {direction}"
    run = change.file
    if header := change.header:
        commit = f", commit {header.commit[:12]}" if header.commit else ""
        run += f" ({header.time[:10]}{commit})"
    what = f"became {size} at" if change.kind == "step" else f"slowly drifted {size}, from"
    stack = describe(change.stack) or "no change in the stack"
    return printable(f"{subject} {what} {run}, with {stack}.")


def _series_in(files: Sequence[tuple[str, Run]]) -> list[list[list[_Point]]]:
    """For each target and id, a series per workload. A workload that returns keeps its series."""
    by_key: dict[Key, list[list[_Point]]] = defaultdict(list)
    first_entries: list[Entry] = []  # The first name of a power mode stays its name.
    for position, (name, run) in enumerate(files):
        for entry in with_stored_targets(run, first_entries).entries:
            known = by_key[entry.key]
            if not known:
                first_entries.append(entry)
            recent = reversed(known[-RECENT_WORKLOADS:])
            series = next((each for each in recent if _same_work(each[-1].entry, entry)), [])
            if not series:
                known.append(series)
            series.append(_Point(position, name, run.header, entry))
    return [by_key[key] for key in sorted(by_key)]


def _same_work(old: Entry, new: Entry) -> bool:
    before, after = old.measurement.workload, new.measurement.workload
    return before == after or not before.differences(after)


def _changes_of(metric: Metric, series: Sequence[_Point]) -> Iterator[_Found]:
    gated = tolerance_for(metric, series[-1].entry)
    if gated is None:
        return
    known = [(each, value) for each in series if (value := _value(metric, each.entry)) is not None]
    if not known:
        return
    points, values = zip(*known)
    tolerance = max(min(gated, metric.tolerance or SPEED_TOLERANCE), MIN_TOLERANCE)
    for shift, before, after in _shifts_of(values, tolerance, metric.min_change):
        first, last = points[shift.first], points[shift.last]
        old, new = points[max(shift.first - 1, 0)].entry, last.entry
        stack = differences(old.facts_before(new), new.facts)
        change = metric.change(before, after)
        yield _Found(
            Change(
                new.id, new.target, metric.name, shift.kind, first.file, change, first.header, stack
            ),
            metric,
            first.position,
            last.position,
            abs(shift.size),
        )


def _value(metric: Metric, entry: Entry) -> float | None:
    """Takes round 1, since every run has it, and it always runs in pytest's own process."""
    measurement = entry.measurement
    return measurement.seconds if metric is SECONDS else value_of(measurement, metric.name)


def _shifts_of(
    values: Sequence[float], tolerance: float, min_change: float
) -> Iterator[tuple[Shift, float, float]]:
    """Each shift with the values before and after it."""
    smallest = SHARE_OF_TOLERANCE * tolerance
    # With this offset, one threshold on a logarithm covers both `tolerance` and `min_change`.
    offset = min_change / tolerance
    if min(values) + offset > 0:
        logarithms = [math.log(value + offset) for value in values]
        for shift in shifts_in(logarithms, math.log1p(smallest)):
            levels = (math.exp(each) - offset for each in (shift.before, shift.before + shift.size))
            before, after = (0.0 if each < offset * 1e-9 else each for each in levels)
            yield shift, before, after
    elif sizes := [abs(value) for value in values if value]:  # A user's number can be negative.
        scale = max(statistics.median(sizes), max(sizes) * MIN_TOLERANCE)
        for shift in shifts_in([value / scale for value in values], smallest):
            yield shift, round(shift.before, 9), round(shift.before + shift.size, 9)


def _explains(old: _Found, new: _Found) -> bool:
    """A slower kernel moves every time of its call, which is one change and not several."""
    return (
        old.metric.unit in SPEED_UNITS
        and new.metric.unit in SPEED_UNITS
        and (old.change.kind, new.change.kind) != ("drift", "step")
        and old.change.change * new.change.change > 0
        and new.size < 2 * old.size
        and old.first - NEARBY_RUNS <= new.last
        and new.first <= old.last + NEARBY_RUNS
    )
