"""Finds a unit that is slower than its twins: boards of the same module and power mode."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import groupby
from typing import Iterator, Mapping, NamedTuple

from pytest_tops.gate.comparison import compare_time
from pytest_tops.results.measurement import is_timed
from pytest_tops.results.metrics import SECONDS
from pytest_tops.results.run import RUN_ID, SLOWER, Cause, Entry, Key, Run, Status, Verdict
from pytest_tops.text import printable


class Lag(NamedTuple):
    entry: Entry
    twin: Entry
    """The twin with the median speed."""
    change: float
    cause: Cause | None

    @property
    def detail(self) -> str:
        return f"{-self.change:.1%} slower than {self.twin.target}; cause: {self.cause}"


def laggards(run: Run) -> list[Lag]:
    """The entries that would regress if the median twin were their baseline."""
    statuses = {entry.key: verdict.status for _, verdict, entry in run.judged() if entry}
    groups: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    for entry in run.entries:
        is_gated = is_timed(entry.measurement) and entry.gate.get(SECONDS.name) is not False
        if is_gated and statuses.get(entry.key) != "error":
            groups[entry.target.device, entry.target.power_mode, entry.id].append(entry)
    lags = []
    for twins in groups.values():
        twins.sort(key=lambda entry: (entry.measurement.seconds, entry.key))
        middle = (len(twins) - 1) // 2
        for entry in twins[middle + 1 :]:
            lag = _lag(entry, twins[middle])
            if lag and (_lag(entry, twins[len(twins) // 2]) or _lags_in_a_tie(lag, statuses)):
                lags.append(lag)
    return sorted(lags, key=lambda lag: lag.entry.key)


def lagging_verdicts(run: Run) -> Iterator[Verdict]:
    """One for each unit that lags. The verdicts against its own baseline stay as they are."""
    for target, group in groupby(laggards(run), lambda lag: lag.entry.target):
        worst, *others = lags = sorted(group, key=lambda lag: lag.change)
        headline = f"{target} lags its twins by {'up to ' * bool(others)}{-worst.change:.1%}"
        lines = [
            f"{headline}; cause: lagging",
            *(f"  {lag.entry.id}: {lag.detail}" for lag in lags),
        ]
        message = "\n".join(map(printable, lines))
        yield Verdict(RUN_ID, "regressed", "lagging", message, worst.change, target)


def _lag(entry: Entry, twin: Entry) -> Lag | None:
    if entry is twin or twin.measurement.workload.differences(entry.measurement.workload):
        return None
    finding = compare_time(twin, entry)
    if finding.status == "regressed" and finding.change:
        return Lag(entry, twin, finding.change, finding.cause)
    return None


def _lags_in_a_tie(lag: Lag, statuses: Mapping[Key, Status]) -> bool:
    """Whether it lags with no majority, as with two boards: not if only its twin has changed."""
    if statuses.get(lag.entry.key) in SLOWER:
        return True
    twin_is_steady = statuses.get(lag.twin.key, "pass") in ("pass", "new")
    return twin_is_steady and not _was_upgraded(lag.twin, lag.entry)


def _was_upgraded(twin: Entry, entry: Entry) -> bool:
    """Whether the twin has a newer version of something, and an older version of nothing."""
    theirs, ours = _versions(twin), _versions(entry)
    newer = [
        theirs[name] > ours[name] for name in ours if theirs.get(name, ours[name]) != ours[name]
    ]
    return bool(newer) and all(newer)


def _versions(entry: Entry) -> dict[str, list[int]]:
    found = {name: re.match(r"\d{1,9}(\.\d{1,9})+", text) for name, text in entry.stack.items()}
    return {name: list(map(int, each[0].split("."))) for name, each in found.items() if each}
