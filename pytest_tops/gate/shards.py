"""Tells which of a target's result files are shards of one run. Files come oldest first.

A file with a header says when and on which commit it ran. For older files this is a guess.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import combinations
from typing import Collection, Mapping, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.results.run import RUN_ID, Entry, Header, Key, Run
from pytest_tops.results.selection import is_built_in, why_skipped

# The jobs of one run can wait for hours in a queue, and nightly runs are a day apart.
MAX_TIME_APART = timedelta(hours=12)


def are_apart(first: Header | None, second: Header | None) -> bool:
    """Whether the headers show that two files are of different runs."""
    if not (first and second):
        return False
    commits = {first.commit, second.commit} - {None}
    return len(commits) > 1 or abs(_start_of(first) - _start_of(second)) > MAX_TIME_APART


def before_the_newest_run(files: Mapping[str, Run]) -> set[str]:
    """The names of the files that an earlier run has left. They may be in any order."""
    dated = [(run.header, name, run) for name, run in files.items() if run.header]
    dated.sort(key=lambda each: each[0].time)
    earlier = {name for header, name, _ in dated[:-1] if are_apart(header, dated[-1][0])}
    recent = [(header, run) for header, name, run in dated if name not in earlier]
    upgrade = min(_upgrades(recent), default=None)
    return earlier | {name for header, name, _ in dated if upgrade and _start_of(header) < upgrade}


def _upgrades(files: Sequence[tuple[Header, Run]]) -> list[datetime]:
    """Estimates when each job's stack or labels last changed, which begins a new run.

    Only a green job counts, since a change after a red one is a repair. It needs a unit label too,
    since another stack may otherwise be that of a twin.
    """
    green: dict[frozenset[Key], tuple[Header, Run]] = {}
    times = {}
    for header, run in files:
        job = frozenset(entry.key for entry in run.entries if entry.target.unit)
        if job in green:
            before, old = green.pop(job)
            if before.labels != header.labels or _stacks(old) != _stacks(run):
                times[job] = _start_of(before) + (_start_of(header) - _start_of(before)) / 2
        if job and not run.failed:
            green[job] = header, run
    return list(times.values())


def _stacks(run: Run) -> dict[Key, dict[str, str]]:
    return {entry.key: entry.facts for entry in run.entries}


def require_a_known_order(files: Sequence[tuple[str, Run]], judged: Collection[str]) -> None:
    """A shell's `*` can put a baseline or an old file last, where it would hide the newest runs."""
    for index, (name, run) in enumerate(files):
        if name in judged and not run.header:
            hidden = [
                (n, old) for n, old in files[:index] if old.header and _measured_again(run, old)
            ]
            # The first file is the old side of the comparison, so a later one may follow it.
            if any(old.failed or n != files[0][0] for n, old in hidden):
                raise TopsError(
                    f"{name} does not say when it ran, but would be judged in place of "
                    f"{hidden[-1][0]}: name it first, or with --baseline if it is the baseline"
                )


def are_one_run(files: Sequence[Run]) -> bool:
    """Whether these are one file, or shards that each hold tests that the others left out."""
    one_suite = len({is_built_in(entry.test) for run in files for entry in run.entries}) < 2
    return all(
        (one_suite or (earlier.header and not are_apart(earlier.header, later.header)))
        and earlier.verdicts
        and later.selection
        and not _measured_again(later, earlier)
        for earlier, later in combinations(files, 2)
    )


def first_run_length(files: Sequence[Run]) -> int:
    """How many of the files make up the first run. At least one is left for a later run."""
    count = 1
    while (
        count < len(files) - 1
        and all(run.header for run in files[: count + 1])
        and not are_apart(files[0].header, files[count].header)
        and are_one_run(files[: count + 1])
    ):
        count += 1
    return count


def newest_results(files: Sequence[Run], baseline: Sequence[Entry]) -> dict[int, Run]:
    """The parts of the files that no later one has replaced, by their index."""
    guess = _guess_the_newest_run(files, baseline)
    if not all(files[index].header for index in guess):
        return {index: files[index] for index in guess}
    parts: dict[int, Run] = {}
    for index in reversed(range(len(files))):
        if files[index].header and (
            part := _not_replaced(files[index], files[index + 1 :], baseline)
        ):
            parts[index] = part
    return dict(reversed(parts.items()))


def _not_replaced(run: Run, later: Sequence[Run], baseline: Sequence[Entry]) -> Run | None:
    """A run of only some tests must not hide a red result of the others."""
    if not later:
        return run
    known = {entry.id: entry for entry in (*baseline, *run.entries)}
    own = {entry.test for entry in run.entries}
    own.update(known[each.id].test for each in run.verdicts if each.failed and each.id in known)
    own.update(each.id for each in run.verdicts if each.of_a_failed_test and each.id != RUN_ID)
    if not own:
        measured = {entry.id for other in later for entry in other.entries}
        is_redone = all(entry.id in measured for entry in baseline)
        return None if is_redone or are_apart(run.header, later[-1].header) else run
    files = {entry.test: entry.file for entry in known.values()}
    kept = {test for test in own if not any(_covers(each, test, files.get(test)) for each in later)}
    if kept == own:
        return run
    tests = {entry.id: entry.test for entry in known.values()}
    entries = tuple(entry for entry in run.entries if entry.test in kept)
    verdicts = tuple(each for each in run.verdicts if tests.get(each.id, each.id) in kept)
    return replace(run, entries=entries, verdicts=verdicts) if kept else None


def _covers(run: Run, test: str, file: str | None) -> bool:
    """Whether the run has a result for the test, or would have one if the test still existed."""
    asked = run.selection and run.selection.includes(test, file)
    return (
        bool(asked and why_skipped(test, run.skipped) is None)
        or any(entry.test == test for entry in run.entries)
        or any(each.id == test or each.id.startswith(f"{test}::") for each in run.verdicts)
    )


def _guess_the_newest_run(files: Sequence[Run], baseline: Sequence[Entry]) -> range:
    """The last file, and those before it whose tests it left out."""
    expected = {entry.id for entry in baseline}
    measured: set[str] = set()
    for index in reversed(range(len(files))):
        ids = {entry.id for entry in files[index].entries}
        replaced = measured and not ids and expected <= measured
        if replaced or any(_supersedes(shard, files[index]) for shard in files[index + 1 :]):
            return range(index + 1, len(files))
        measured |= ids
    return range(len(files))


def _measured_again(later: Run, earlier: Run) -> list[Entry]:
    """The entries that a later run measured too, or would have if their tests still existed."""
    ids, asked = {entry.id for entry in later.entries}, later.selection
    return [
        old
        for old in earlier.entries
        if old.id in ids or (asked and asked.includes(old.test, old.file))
    ]


def _supersedes(later: Run, earlier: Run) -> bool:
    """Shards may skip each other's tests, so a skip counts only if its own run was red for it."""
    judged = {verdict.id for verdict in later.verdicts}
    return any(
        old.id in judged or why_skipped(old.test, later.skipped) is None
        for old in _measured_again(later, earlier)
    )


def _start_of(header: Header) -> datetime:
    try:
        return datetime.fromisoformat(header.time[:16])  # Minutes are exact enough.
    except ValueError:
        raise TopsError(f"the time of a run is not in ISO 8601: {header.time!r}") from None
