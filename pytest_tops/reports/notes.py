"""The notes under a table of measurements. A note that applies to many rows is shown once."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from pytest_tops.gate.storing import ABOUT_THE_BOARD
from pytest_tops.gate.twins import laggards
from pytest_tops.gate.wording import (
    binding_roof,
    describe_soak,
    out_of_reach,
    slowdown_reasons,
)
from pytest_tops.reports.phrases import counted, is_estimated, is_not_gated, metrics_in_words
from pytest_tops.results.measurement import Telemetry, is_a_program
from pytest_tops.results.run import Entry, Run, Target
from pytest_tops.text import printable

MAX_NAMES = 3


def labeller(run: Run, names: Mapping[str, str]) -> Callable[[str, Target | None], str]:
    several = len(run.targets) > 1
    return lambda id_, target: f"{names[id_]} on {target}" if several and target else names[id_]


def metric_notes(run: Run, names: Mapping[str, str]) -> list[str]:
    label = labeller(run, names)
    return [
        f"{label(entry.id, entry.target)}: {values}"
        for entry in in_table_order(run)
        if (values := metrics_in_words(entry.measurement))
    ]


def in_table_order(run: Run) -> list[Entry]:
    places = {entry.key: place for place, (_, _, entry) in enumerate(run.judged()) if entry}
    return sorted(run.entries, key=lambda entry: places.get(entry.key, len(run.verdicts)))


def with_each_warning_once(run: Run) -> Run:
    """A warning about a board stays with the first measurement that has it, and counts the rest."""
    messages = [verdict.message.split("\n") for verdict in run.verdicts]
    places = defaultdict(list)
    for verdict, lines in zip(run.verdicts, messages):
        opening = f"WARNING for {printable(verdict.id)}: "
        for line, kind in itertools.product(lines, ABOUT_THE_BOARD):
            if line.startswith(opening + kind) and not verdict.failed:
                places[verdict.target, kind].append((lines, line))
    for (first, text), *others in places.values():
        if others:
            first[first.index(text)] += f" (also for {counted(len(others), 'more measurement')})"
        for lines, line in others:
            lines.remove(line)
    verdicts = (replace(v, message="\n".join(lines)) for v, lines in zip(run.verdicts, messages))
    return replace(run, verdicts=tuple(verdicts))


def notes(run: Run, names: Mapping[str, str], verbose: bool = False) -> Iterator[str]:
    label = labeller(run, names)

    def subject(entries: Sequence[Entry]) -> str:
        if len(entries) <= MAX_NAMES or verbose:
            return ", ".join(label(entry.id, entry.target) for entry in entries)
        return f"{len(entries)} of the {len(run.entries)} measurements"

    if any(map(is_estimated, run.entries)):
        yield "~ of a peak that is estimated from the processor"
    yield from sorted(
        {out_of_reach(e.measurement) for e in run.entries if e.measurement.workload.reach}
    )
    for entries in _grouped(run.entries, lambda entry: binding_roof(entry.measurement)):
        if len(entries) <= MAX_NAMES or verbose:  # A count alone tells the reader nothing.
            yield f"The {binding_roof(entries[0].measurement)} roof binds {subject(entries)}"
    for entries in _grouped(run.entries, _kind_of_slowdown):
        verb, worst = "was" if len(entries) == 1 else "were", _worst(entries)
        yield f"{subject(entries)} {verb} held back by {slowdown_reasons(worst)}"
    for entries in _grouped(run.entries, _has_a_single_figure):
        yield f"{subject(entries)}: noise unknown within a run, since the program gives one sample"
    for entry in run.entries:
        if entry.measurement.soak:
            yield f"{label(entry.id, entry.target)}: {describe_soak(entry.measurement)}"
    yield from lag_notes(run, names)
    new = [
        label(item.id, item.target)
        for item in run.verdicts
        if item.status == "new" and not is_not_gated(item)
    ]
    if new:
        yield f"Not in the baseline, so not compared: {', '.join(new)}"


def lag_notes(run: Run, names: Mapping[str, str]) -> Iterator[str]:
    for lag in laggards(run):
        yield f"{lag.entry.target} lags its twins in {names[lag.entry.id]}: {lag.detail}"


def _grouped(entries: Iterable[Entry], kind_of: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[kind_of(entry)].append(entry)
    return [members for kind, members in groups.items() if kind]


def _has_a_single_figure(entry: Entry) -> bool:
    return is_a_program(entry.measurement) and not entry.measurement.timing.noise_is_known


def _kind_of_slowdown(entry: Entry) -> Hashable:
    sensors = entry.measurement.telemetry
    kind = (sensors.throttling, bool(sensors.over_current_events), bool(sensors.other_load))
    return kind if any(kind) else None


def _worst(entries: Sequence[Entry]) -> Telemetry:
    readings = [entry.measurement.telemetry for entry in entries]
    return replace(
        readings[0],
        celsius=max(each.celsius or 0 for each in readings),
        watts=max(each.watts or 0 for each in readings),
        over_current_events=sum(each.over_current_events or 0 for each in readings),
    )
