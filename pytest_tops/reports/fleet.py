"""Compares several targets: the boards that differ, and speed and energy by power mode."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from pytest_tops.gate.twins import Lag, laggards
from pytest_tops.gate.wording import format_value
from pytest_tops.reports.details import COMMAND
from pytest_tops.reports.phrases import Quoted, Words, achieved, counted, percent
from pytest_tops.reports.summary import Row, Section
from pytest_tops.results.measurement import Measurement, differences, is_timed, speed_change
from pytest_tops.results.run import Entry, Run, Target


class ModeRow(NamedTuple):
    mode: str
    speed: str
    share: str
    """Its speed as a share of the fastest mode's."""
    power: str
    energy: str
    least_energy: bool


def boards_that_differ(run: Run, sections: Sequence[Section]) -> Iterator[Words]:
    """Names the targets that are absent, that fail while others do not, or that lag."""
    boards = [section for section in sections if section.target]
    causes = {
        board.title: {row.verdict.cause for row in board.rows if row.verdict and row.failed}
        for board in boards
    }
    absent = [title for title, found in causes.items() if "absent" in found]
    if absent:
        yield ["Results are absent from ", Quoted(", ".join(absent)), "."]
    red = [title for title, found in causes.items() if found - {"absent", "lagging"}]
    if red and not all(causes.values()):
        verb = "fails" if len(red) == 1 else "fail"
        yield [
            f"{len(red)} of the {len(boards)} targets {verb}: ",
            Quoted(", ".join(red)),
            ".",
        ]
    lags: dict[Target, list[Lag]] = defaultdict(list)
    for lag in laggards(run):
        lags[lag.entry.target].append(lag)
    for target, found in lags.items():
        worst = min(found, key=lambda lag: lag.change)
        words = [
            Quoted(str(target)),
            f" lags its twins in {counted(len(found), 'measurement')}, by "
            f"{'up to ' * (len(found) > 1)}{percent(-worst.change)}.",
        ]
        stack = ", ".join(
            f"{name} {own or 'none'} (not {usual or 'none'})"
            for name, (usual, own) in differences(worst.twin.facts, worst.entry.facts).items()
            if name != COMMAND
        )
        yield [*words, " Its stack differs from a twin's: ", Quoted(stack), "."] if stack else words


def short_titles(sections: Sequence[Section]) -> list[str]:
    """Each section's title, without what all the targets have in common."""
    targets = [section.target for section in sections if section.target]
    differs = [len(set(values)) > 1 for values in zip(*targets)]
    return [
        " ".join(part for part, shown in zip(section.target or (), differs) if shown and part)
        or section.title
        for section in sections
    ]


def side_by_side(sections: Sequence[Section]) -> dict[str, dict[int, Row]]:
    """Each measurement's rows, by the index of their section."""
    table: dict[str, dict[int, Row]] = {}
    for index, section in enumerate(sections):
        for row in section.rows:
            table.setdefault(row.name, {})[index] = row
    return {name: rows for name, rows in table.items() if any(r.entry for r in rows.values())}


def power_modes(sections: Sequence[Section]) -> dict[str, list[ModeRow]]:
    """For each measurement that a module took in several modes, its modes, fastest first."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for row in (row for section in sections for row in section.rows):
        if row.entry and is_timed(row.entry.measurement):
            groups[row.entry.target.device, row.name].append(row.entry)
    tables = {
        key: entries
        for key, entries in groups.items()
        if len({entry.target.power_mode for entry in entries}) > 1
    }
    several = len({device for device, _ in groups}) > 1
    return {
        f"{name} on {device}" if several else name: _mode_rows(entries)
        for (device, name), entries in tables.items()
    }


def _mode_rows(entries: Sequence[Entry]) -> list[ModeRow]:
    entries = sorted(entries, key=lambda entry: entry.measurement.seconds)
    changes = [speed_change(entries[0].measurement, entry.measurement) for entry in entries]
    energies = [_joules_per_call(entry.measurement) for entry in entries]
    # The minimum is shown only if every mode has an energy, and for the same work.
    least = None if None in (*energies, *changes) else min(filter(None, energies))
    with_units = len({entry.target.unit for entry in entries}) > 1
    return [
        ModeRow(
            _mode_of(entry, with_units),
            achieved(entry.measurement),
            "other work" if change is None else f"{1 + change:.0%}",
            format_value(watts, "W") if (watts := entry.measurement.telemetry.watts) else "",
            _format_energy(joules) if joules else "",
            joules is not None and joules == least,
        )
        for entry, change, joules in zip(entries, changes, energies)
    ]


def _mode_of(entry: Entry, with_unit: bool) -> str:
    _, mode, unit = entry.target
    name = entry.stack.get("power_mode", mode) if mode == "top" else mode
    return f"{name} (unit {unit})" if with_unit and unit else name


def _joules_per_call(measurement: Measurement) -> float | None:
    """Counts a call as one operation, since `ops_per_joule` knows when the mean power is valid."""
    calls = replace(measurement, workload=replace(measurement.workload, ops=1)).ops_per_joule
    return 1 / calls if calls else None


def _format_energy(joules: float) -> str:
    scale, unit = (1, "J") if joules >= 1 else (1e3, "mJ") if joules >= 1e-3 else (1e6, "uJ")
    return format_value(joules * scale, unit)
