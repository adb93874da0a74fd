"""A report in GitHub's Markdown, for a job's summary or a comment."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from pytest_tops.reports import output
from pytest_tops.reports.advice import advice_on
from pytest_tops.reports.data import ReportData
from pytest_tops.reports.details import allowed_loss, other_changes, plain_notes, stack_of
from pytest_tops.reports.failures import failures_in, plain_cause, plain_message
from pytest_tops.reports.fleet import boards_that_differ, power_modes
from pytest_tops.reports.groups import GroupOutcome, limits_of, outcomes_by_group
from pytest_tops.reports.phrases import Quoted, Words, achieved, percent, short_names
from pytest_tops.reports.summary import (
    Row,
    Section,
    caveats_of,
    outcome_of,
    runs_of,
    sections_of,
)
from pytest_tops.reports.trends import changes_of, in_words
from pytest_tops.text import printable, printable_lines

if TYPE_CHECKING:
    from pytest_tops.gate.history import Change

# GitHub drops the whole of a step's summary that is any larger.
MAX_SUMMARY_BYTES = 1024 * 1024
CUT_SHORT = "\n**Cut short** to fit a job's summary. The HTML report has the rest.\n"
ICONS = {"slower": "🔴", "open": "🟠", "unjudged": "⚪", "pass": "🟢"}


def write_report(path: Path, data: ReportData) -> None:
    if output.is_step_summary(path):
        append_report(path, data)
    else:
        output.write(path, render(data))


def append_report(path: Path, data: ReportData) -> None:
    try:
        used = path.stat().st_size
    except OSError:
        used = 0  # The file is new, or the write will report the problem.
    output.write(path, render(data, MAX_SUMMARY_BYTES - used), "a")


def render(data: ReportData, room: int = MAX_SUMMARY_BYTES) -> str:
    """The verdict, then as much of the rest as fits in `room` bytes."""
    tone, title, detail = outcome_of(data.run)
    # The blank line ends whatever the file held before.
    pieces = [f"\n\n## {ICONS[tone]} {title}\n\npytest-tops: {detail}.\n"]
    room -= len((pieces[0] + CUT_SHORT).encode())
    for piece in _pieces(data):
        room -= len(piece.encode())
        if room < 0:
            return "".join(pieces) + CUT_SHORT
        pieces.append(piece)
    return "".join(pieces)


def _pieces(data: ReportData) -> Iterator[str]:
    """What is red comes first. The text can be cut between any two pieces."""
    sections, changes = sections_of(data), changes_of(data)
    _, decision, reasons = advice_on(data, sections, changes)
    yield _paragraph([f"**{decision}** ", *reasons])
    yield from _groups(outcomes_by_group(data.run.verdicts))
    yield from (f"\n{line}\n" for line in limits_of(data.run))
    yield from map(_paragraph, boards_that_differ(data.run, sections))
    for failure in failures_in(sections):
        headline, *rest = failure.lines
        why = [f"  {'why':<10}  {failure.why}"] if failure.why else []
        lines = [headline, *why, *rest]
        yield _message(lines, failure.section, len(sections) > 1 and failure.needs_its_target)
    yield from _listed([*caveats_of(data), *runs_of(data)])
    yield from _changes(data, changes)
    yield from _power_modes(sections)
    for section in sections:
        yield f"\n### {ICONS[section.outcome.tone]} {_code(section.title)}\n"
        yield from _groups(section.groups if len(sections) > 1 else ())
        moved = [fact for fact in stack_of(section) if fact.before != fact.now]
        yield from _table(["stack", "before", "now"], [list(map(_cell, fact)) for fact in moved])
        yield from map(_paragraph, other_changes(section))
        yield from _filled_columns([_cells(row) for row in section.rows_by_group])
    for section in sections:
        improved = (row for row in section.rows if row.improved)
        yield from (_message(plain_message(row), section, len(sections) > 1) for row in improved)
    yield from _listed(plain_notes(data, with_metrics=True))


def _groups(groups: Sequence[GroupOutcome]) -> Iterator[str]:
    cells = [f"{ICONS[group.tone]} {group.detail}" for group in groups]
    return _table([group.name for group in groups], [cells] if cells else [])


def _paragraph(words: Words) -> str:
    text = "".join(_code(each) if isinstance(each, Quoted) else each for each in words)
    return f"\n{text.rstrip()}\n"


def _message(lines: Sequence[str], section: Section, with_target: bool) -> str:
    where = f"On {section.title}: " if with_target and section.target else ""
    return _fenced(where + "\n".join(lines))


def _changes(data: ReportData, changes: Sequence[Change]) -> Iterator[str]:
    if changes:
        yield "\n### When it changed\n\n"
    names = short_names(data.run)
    for change in changes:
        where = f" on {_code(str(change.target))}" if len(data.run.targets) > 1 else ""
        name = _code(names.get(change.id, change.id))
        yield f"- {name}{where}: {_code(in_words(change))}\n"


def _power_modes(sections: Sequence[Section]) -> Iterator[str]:
    rows = [
        {
            "measurement": _cell(name),
            "mode": _cell(row.mode),
            "achieved": row.speed,
            "of the fastest": row.share,
            "power": row.power,
            "energy per call": f"**{row.energy}**" if row.least_energy else row.energy,
        }
        for name, modes in power_modes(sections).items()
        for row in modes
    ]
    if rows:
        yield "\n### Speed and energy by power mode\n"
        yield from _filled_columns(rows)


def _listed(lines: Iterable[str]) -> Iterator[str]:
    text = "\n".join(map(printable, lines))
    if text:
        yield _fenced(text)


def _filled_columns(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return _table(headings, [[row[heading] for heading in headings] for row in rows])


def _cells(row: Row) -> dict[str, str]:
    floors = row.entry.floors.items() if row.entry else ()
    resolution, parts = row.verdict.resolution if row.verdict else None, row.parts
    figure = achieved(row.entry.measurement) if row.entry else ""
    return {
        "group": row.group or "",
        "measurement": _cell(row.name),
        "achieved": _cell(figure) if row.holds_a_number else figure,  # The user chose its unit.
        "SOL": row.share("sol").replace("~", "\\~"),  # Two tildes would strike text out.
        "floor": ", ".join(f"{name} {percent(floor)}" for name, floor in floors if floor),
        "change": percent(row.change, "+"),
        "by clock": percent(parts.clock, "+") if parts else "",
        "by the rest": percent(parts.efficiency, "+") if parts else "",
        "tolerance": "" if row.change is None else allowed_loss(row),
        "resolution": percent(resolution),
        "verdict": f"{ICONS[row.tone]} " + (f"**{row.status}**" if row.failed else row.status),
        "cause": plain_cause(row),
    }


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|\n"
    for row in rows:
        yield f"| {' | '.join(row)} |\n"


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _code(text: str) -> str:
    """Only a code span keeps text safe from markup, links, mentions, emoji and maths."""
    ticks = _more_ticks_than(text)
    return f"{ticks} {printable(text)} {ticks}"


def _fenced(text: str) -> str:
    fence = _more_ticks_than(text).ljust(3, "`")
    return "\n".join(["", f"{fence}text", *printable_lines(text), fence, ""])


def _more_ticks_than(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="") + "`"
