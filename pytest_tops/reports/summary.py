"""What the page and the Markdown both say: the outcome, and a row for each measurement."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Iterable, Iterator, NamedTuple, Sequence

from pytest_tops.gate.comparison import is_implausible
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.factors import split
from pytest_tops.gate.host_noise import is_host_bound
from pytest_tops.reports.data import File, ReportData
from pytest_tops.reports.groups import GroupOutcome, group_of_verdict, outcomes_by_group, place_of
from pytest_tops.reports.notes import metric_notes, notes, with_each_warning_once
from pytest_tops.reports.phrases import (
    describe_run,
    is_slower,
    message_of,
    remarks_on,
    share,
    short_names,
    tolerance_of_the_change,
    tone_of,
    totals,
)
from pytest_tops.results.measurement import is_timed
from pytest_tops.results.rounding import rounded
from pytest_tops.results.run import Entry, Key, Run, Target, Verdict, key_of
from pytest_tops.results.suite import Group, group_of

# These go from the worst to the best. A report's worst row gives it its title.
TITLES = {
    "slower": "Failed: slower",
    "open": "Failed: could not judge",
    "unjudged": "Not judged",
    "pass": "Passed",
}


class Outcome(NamedTuple):
    tone: str
    """A key of TITLES."""
    title: str
    detail: str


class Parts(NamedTuple):
    """The parts of a change of speed: 1 + change = (1 + clock) * (1 + efficiency)."""

    clock: float
    efficiency: float


@dataclass(frozen=True)
class Row:
    number: int
    name: str
    verdict: Verdict | None
    entry: Entry | None
    old: Entry | None

    @property
    def tone(self) -> str:
        return tone_of(self.verdict)

    @property
    def group(self) -> Group | None:
        if self.verdict:
            return group_of_verdict(self.verdict)
        return group_of(self.entry.id) if self.entry else None

    @property
    def status(self) -> str:
        if self.verdict and is_implausible(self.verdict):
            return f"{self.verdict.status}, implausibly"
        return self.verdict.status if self.verdict else "not judged"

    @property
    def failed(self) -> bool:
        return bool(self.verdict and self.verdict.failed)

    @property
    def holds_a_number(self) -> bool:
        """Whether it comes from `tops.metric`, and so has no speed."""
        return bool(self.entry and not is_timed(self.entry.measurement))

    @property
    def improved(self) -> bool:
        return bool(self.verdict and self.verdict.status == "improved" and self.verdict.message)

    @property
    def message(self) -> str:
        return message_of(self.verdict) if self.verdict else ""

    @property
    def change(self) -> float | None:
        return self.verdict.change if self.verdict else None

    @property
    def tolerance(self) -> float | None:
        """The tolerance of `change`. For a built-in test that the host limits, noise sets it."""
        resolution = self.verdict.resolution if self.verdict else None
        if self.entry and is_host_bound(self.entry) and resolution:
            return resolution
        return tolerance_of_the_change(self.entry) if self.entry else None

    @property
    def parts(self) -> Parts | None:
        """Splits the change as the gate does, so the SM clock has no part in memory-bound work."""
        if not (self.entry and self.old) or self.change is None:
            return None
        # A verdict does not name its two rounds, so we take the pair that is closest to its change.
        sides = ([r.measurement for r in each.all_rounds] for each in (self.old, self.entry))
        ratio = 1 + self.change
        old, new = min(product(*sides), key=lambda p: abs(p[0].seconds / p[1].seconds - ratio))
        factors = split(rounded(old), rounded(new), tolerance_of(self.entry))
        if factors is None or factors.efficiency.loss >= 1:
            return None
        loss = factors.efficiency.loss
        return Parts((1 - factors.time.loss) / (1 - loss) - 1, -loss)

    def share(self, figure: str) -> str:
        return share(self.entry, figure) if self.entry else ""


class Fact(NamedTuple):
    name: str
    before: str
    now: str


@dataclass(frozen=True)
class Section:
    """The rows of one target."""

    target: Target | None
    outcome: Outcome
    rows: Sequence[Row]
    in_order: bool
    """Whether the rows are in the order measured, which a file with no verdicts does not keep."""

    @property
    def title(self) -> str:
        return str(self.target or "the whole run")

    @property
    def groups(self) -> list[GroupOutcome]:
        return outcomes_by_group(row.verdict for row in self.rows if row.verdict)

    @property
    def rows_by_group(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: place_of(row.group))

    @property
    def stack(self) -> list[Fact]:
        """`before` equals `now` if there is nothing to compare with."""
        pairs = [(row.old, row.entry) for row in self.rows if row.entry]
        compared = [(old, new) for old, new in pairs if old]
        return facts(compared or [(new, new) for _, new in pairs])


def outcome_of(run: Run) -> Outcome:
    unjudged = len(run.unjudged())
    tones = {*map(tone_of, run.verdicts), *(["unjudged"] if unjudged else [])}
    tone = next((tone for tone in TITLES if tone in tones), "unjudged")
    details = [totals(run)] if run.verdicts else []
    if unjudged:
        details.append(f"{unjudged} measured but given no verdict, as in a baseline")
    if tone == "pass" and all(verdict.change is None for verdict in run.verdicts):
        details.append("nothing was compared with a baseline")
    title = "Baseline updated" if tone == "pass" and run.update is not None else TITLES[tone]
    if tone == "slower" and not any(map(is_slower, run.verdicts)):
        title = "Failed: worse"
    return Outcome(tone, title, "; ".join(details) or "nothing was measured")


def sections_of(data: ReportData) -> list[Section]:
    run, names = data.run, short_names(data.run)
    order = _order_measured(data.files or [File("", run)])
    found: dict[Target | None, list[tuple[str, Verdict | None, Entry | None]]] = defaultdict(list)
    for target, verdict, entry in run.judged():
        found[target].append((verdict.id, verdict, entry))
    for entry in run.unjudged():
        found[entry.target].append((entry.id, None, entry))

    sections = []
    for target in sorted(found, key=lambda target: key_of(target, "")):
        items = sorted(
            found[target],
            key=lambda item: order.get(item[2].key, math.inf) if item[2] else math.inf,
        )
        rows = [
            Row(number, names[id_], verdict, entry, data.baseline.get(key_of(target, id_)))
            for number, (id_, verdict, entry) in enumerate(items, 1)
        ]
        entries = tuple(row.entry for row in rows if row.entry)
        own = Run(entries, tuple(row.verdict for row in rows if row.verdict), update=run.update)
        in_order = all(entry.key in order for entry in entries)
        sections.append(Section(target, outcome_of(own), rows, in_order))
    return sections


def facts(pairs: Sequence[tuple[Entry, Entry]]) -> list[Fact]:
    """Takes old and new entries. Each has its own stack, so one name can have several versions."""
    sides = [[old.facts_before(new) for old, new in pairs], [new.facts for _, new in pairs]]

    def versions(name: str, side: Sequence[dict[str, str]]) -> str:
        return ", ".join(sorted({stack[name] for stack in side if name in stack})) or "none"

    names = sorted({name for side in sides for stack in side for name in stack})
    return [Fact(name, *(versions(name, side) for side in sides)) for name in names]


def notes_of(data: ReportData) -> list[str]:
    names = short_names(data.run)
    return [*metric_notes(data.run, names), *notes(data.run, names)]


def runs_of(data: ReportData) -> list[str]:
    """The time, commit and labels of the runs that give the verdict."""
    if data.run.header:
        return [f"Run of {describe_run(data.run.header)}"]
    return [
        f"{name}: run of {describe_run(run.header)}"
        for name, run in data.files
        if run.header and name not in data.replaced
    ]


def caveats_of(data: ReportData) -> Iterator[str]:
    """What a reader must know besides the verdict."""
    yield from (*data.basis, *data.warnings, *data.absences)
    yield from data.run.update or ()
    several = len(data.run.targets) > 1
    for verdict in with_each_warning_once(data.run).verdicts:
        where = f"On {verdict.target}: " if several and verdict.target else ""
        yield from (where + remark for remark in remarks_on(verdict))
    failed = [name for name, run in data.files if run.failed]
    if failed and not data.run.failed:
        others = f", as did {len(failed) - 1} earlier" * (len(failed) > 1)
        yield f"{failed[-1]} failed in its own run{others}, which this verdict does not count"


def _order_measured(files: Iterable[File]) -> dict[Key, int]:
    """A run's verdicts are in the order measured. A later file overrules an earlier one."""
    keys: dict[Key, None] = {}
    for _, run in files:
        for entry in run.entries:
            keys.pop(entry.key, None)
        keys.update((entry.key, None) for _, _, entry in run.judged() if entry)
    return {key: place for place, key in enumerate(keys)}
