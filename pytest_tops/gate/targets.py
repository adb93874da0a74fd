"""Finds a run's target in a baseline. One power mode can be stored under more than one name."""

from __future__ import annotations

from dataclasses import replace
from typing import Collection, Iterable, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.results.run import Entry, Run, Target, key_of
from pytest_tops.results.selection import is_built_in


def stored_target(
    stored: Iterable[Entry],
    target: Target,
    built_in: Collection[bool],
    mode_names: Sequence[str] = (),
    measured_in: str | None = None,
) -> Target:
    """`target`, with the name that the baseline has for its power mode.

    `mode_names` all mean that mode on the board today, such as "top" and "MAXN". Entries with
    another name match too if they were all `measured_in` the mode: an upgrade can add a new top.
    """
    modes: dict[Target, set[str]] = {}
    for entry in stored:
        same_board = (entry.target.device, entry.target.unit) == (target.device, target.unit)
        if same_board and (not built_in or is_built_in(entry.test) in built_in):
            modes.setdefault(entry.target, set()).add(plain_mode(entry.stack.get("power_mode", "")))
    names = {plain_mode(name) for name in (target.power_mode, *mode_names)}
    matches = (
        *([target] if target in modes else ()),
        *(other for other in modes if plain_mode(other.power_mode) in names),
        *(other for other in modes if measured_in and modes[other] == {plain_mode(measured_in)}),
    )
    return next(iter(matches), target)


def with_stored_targets(run: Run, stored: Collection[Entry]) -> Run:
    """A result file's run, with the names that the baseline has for its power modes."""
    renamed: dict[Target | None, Target] = {}
    for target in run.targets:
        entries = [entry for entry in run.entries if entry.target == target]
        modes = {entry.stack.get("power_mode") for entry in entries}
        suites = {is_built_in(entry.test) for entry in entries}
        found = stored_target(stored, target, suites, (), modes.pop() if len(modes) == 1 else None)
        if found not in (*run.targets, *renamed.values()):
            renamed[target] = found
    if not renamed:
        return run
    return replace(
        run,
        entries=tuple(replace(e, target=renamed.get(e.target, e.target)) for e in run.entries),
        verdicts=tuple(replace(v, target=renamed.get(v.target, v.target)) for v in run.verdicts),
    )


def against_unit(
    stored: Collection[Entry], unit: str, boards: Iterable[Target]
) -> tuple[Entry, ...]:
    """The baseline in which each of `boards` has the entries of `unit` in place of its own."""
    judged = dict.fromkeys((board.device, board.unit) for board in boards)
    copies: list[Entry] = []
    for device, label in judged:
        twins = [e for e in stored if (e.target.device, e.target.unit) == (device, unit)]
        if not twins:
            raise TopsError(
                f"the baseline has nothing for {Target(device, unit=unit)} to judge against "
                f"(it has {_targets_in(stored)})"
            )
        copies += [replace(entry, target=entry.target._replace(unit=label)) for entry in twins]
    kept = (
        e
        for e in stored
        if e.target.unit != unit and (e.target.device, e.target.unit) not in judged
    )
    return (*kept, *copies)


def what_is_lacking(
    stored: Collection[Entry], target: Target, built_in: Collection[bool], where: str
) -> str | None:
    """Words to follow "the baseline has", if it has nothing for this target and these suites."""
    suites = {is_built_in(entry.test) for entry in stored if entry.target == target}
    if not suites:
        return f"nothing for {where} (it has {_targets_in(stored)})"
    if built_in and suites.isdisjoint(built_in):
        kind = "the built-in suite" if True in built_in else "your own tests"
        return f"nothing from {kind} for {where}"
    return None


def how_to_compare(stored: Iterable[Entry], target: Target) -> str:
    """The advice for a run whose baseline lacks its target."""
    others = {entry.target for entry in stored if entry.target.device == target.device} - {target}
    choices = [
        " and ".join(_options_for(other, target))
        for other in sorted(others, key=lambda other: key_of(other, ""))
    ]
    update = "--tops-update stores this run and compares nothing, so use it before an upgrade"
    if any(other.unit not in (None, target.unit) for other in others):
        update += ". To judge this board by a twin, pass --tops-against=UNIT"
    return f"to compare, {', or '.join(choices)}. {update}" if choices else update


def _options_for(stored: Target, asked: Target) -> Iterable[str]:
    if stored.power_mode != asked.power_mode:
        yield f"pass --tops-power-mode={stored.power_mode}"
    if stored.unit != asked.unit:
        yield f"pass --tops-unit={stored.unit}" if stored.unit else "leave out --tops-unit"


def plain_mode(mode: str) -> str:
    """Releases differ in whether they write "MODE_15W" or "15W"."""
    name = mode.upper()
    return name[len("MODE_") :] if name.startswith("MODE_") else name


def _targets_in(stored: Iterable[Entry]) -> str:
    return ", ".join(sorted({str(entry.target) for entry in stored})) or "no entries"
