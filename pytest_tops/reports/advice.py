"""The opening of the page and of the Markdown: roll out or not, the worst loss, and why."""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING, Iterator, NamedTuple, Sequence

from pytest_tops.gate.blame import kernel_changes
from pytest_tops.gate.twins import laggards
from pytest_tops.gate.wording import listed, slowdown_reasons
from pytest_tops.reports.data import ReportData
from pytest_tops.reports.details import allowed_loss, caveats_by_kind
from pytest_tops.reports.failures import Failure, deciding_finding, failures_in
from pytest_tops.reports.phrases import Quoted, Words, counted, percent, without_id
from pytest_tops.reports.summary import Row, Section
from pytest_tops.results.run import RUN_ID, SLOWER

if TYPE_CHECKING:
    from pytest_tops.gate.history import Change

MAX_QUOTE = 240


class Advice(NamedTuple):
    tone: str
    decision: str
    reasons: Words


def advice_on(data: ReportData, sections: Sequence[Section], changes: Sequence[Change]) -> Advice:
    """It advises a roll-out only if everything was compared, and nothing needs a remark."""
    failures = failures_in(sections)
    if failures:
        is_worse = failures[0].verdict.status in SLOWER
        decision = "Do not roll this out." if is_worse else "Do not roll this out yet."
        return Advice(
            failures[0].row.tone,
            decision,
            list(_reasons_against(failures, len(sections) > 1, changes)),
        )
    if data.run.update is not None:
        decision = "This run saved a baseline, so it does not say whether to roll out."
        return Advice("unjudged", decision, [])
    compared = [(s, row) for s in sections for row in s.rows if row.change is not None]
    if not compared:
        reason = "No measurement has been compared with a baseline."
        return Advice("unjudged", "This report cannot say whether to roll out.", [reason])
    section, worst = min(compared, key=lambda pair: pair[1].change or 0)
    loss = list(_largest_loss(section, worst, len(sections) > 1))
    doubts = list(_doubts(data, sections, changes))
    if doubts:
        reason = f"All that was compared is within its limits, but {listed(doubts)}."
        return Advice("open", "Check before you roll this out.", [reason, *loss])
    reason = f"In {counted(len(compared), 'measurement')}, no loss is past its tolerance."
    return Advice("pass", "You can roll this out.", [reason, *loss])


def _reasons_against(
    failures: Sequence[Failure], several: bool, changes: Sequence[Change]
) -> Iterator[str]:
    worst, *others = failures
    row, verdict = worst.row, worst.verdict
    if verdict.status in SLOWER and verdict.id == RUN_ID:
        yield from (_shortened(worst.lines[0]), ".")
    elif verdict.status in SLOWER:
        yield "The worst loss is in " if others else "The loss is in "
        yield from _subject(worst.section, row, several)
        what = without_id(worst.lines[0], verdict.id)
        yield from (": ", _shortened(re.sub("^it regressed: ", "", what)), ".")
    else:
        yield "Not everything could be judged"
        if several and worst.needs_its_target:
            yield from (" on ", Quoted(worst.section.title))
        yield from (": ", _shortened(worst.lines[0]), ".")
    if worst.why:
        yield f" {worst.why}"
    held_back = row.entry and slowdown_reasons(row.entry.measurement.telemetry)
    if held_back and verdict.cause == "clock":
        yield from (" It was held back by ", Quoted(held_back), ".")
    if row.old and row.entry and verdict.cause == "efficiency":
        for largest in islice(kernel_changes(row.old, row.entry), 1):
            yield from (" The largest change: ", _shortened(largest.replace("`", "")), ".")
    yield from _when_it_began(worst, changes)
    worse = sum(each.verdict.status in SLOWER for each in others)
    counts = {"also got worse": worse, "could not be judged": len(others) - worse}
    if others:
        phrases = [f"{counted(n, 'other result')} {what}" for what, n in counts.items() if n]
        yield f" {listed(phrases)}."


def _shortened(text: str) -> Quoted:
    """The list of failures has the whole text."""
    return Quoted(text.rstrip(".") if len(text) <= MAX_QUOTE else f"{text[:MAX_QUOTE]} [...]")


def _when_it_began(failure: Failure, changes: Sequence[Change]) -> Iterator[str]:
    finding = deciding_finding(failure.verdict)
    key = failure.section.target, failure.verdict.id, finding and finding.metric
    steps = [c for c in changes if c.kind == "step" and (c.target, c.id, c.metric) == key]
    step = min(steps, key=lambda each: each.change, default=None)
    if step and step.change < 0:
        yield from (" Its largest step came with ", Quoted(step.file))
        yield from (", on ", Quoted(step.header.time[:10]), ".") if step.header else "."


def _largest_loss(section: Section, row: Row, several: bool) -> Iterator[str]:
    loss = -(row.change or 0)
    if round(loss, 3) > 0:
        what = "loss" if row.holds_a_number else "loss of speed"
        yield f" The largest {what} is {percent(loss)}, in "
        yield from _subject(section, row, several)
        yield f", whose tolerance is {allowed_loss(row)}." if row.entry else "."


def _subject(section: Section, row: Row, several: bool) -> Iterator[str]:
    yield Quoted(row.name)
    if several and section.target:
        yield from (" on ", Quoted(section.title))


def _doubts(
    data: ReportData, sections: Sequence[Section], changes: Sequence[Change]
) -> Iterator[str]:
    if data.run.left_out:
        yield f"the run is partial, and left out {len(data.run.left_out)} of the baseline's entries"
    uncompared = sum(row.change is None for section in sections for row in section.rows)
    if uncompared:
        yield f"{counted(uncompared, 'result')} had nothing to be compared with"
    lagging = {lag.entry.target for lag in laggards(data.run)}
    if lagging:
        yield f"{counted(len(lagging), 'board')} fell behind others of the same kind"
    drifting = {(c.target, c.id) for c in changes if c.kind == "drift" and c.change < 0}
    if drifting:
        yield f"{counted(len(drifting), 'measurement')} slowly got worse over time"
    caveats = caveats_by_kind(data)
    if data.absences:
        yield "some results are absent"
    warnings = len(caveats.of_the_run) + len(caveats.of_rows) - len(data.absences)
    if warnings:
        yield f"there {'is' if warnings == 1 else 'are'} {counted(warnings, 'warning')} below"
