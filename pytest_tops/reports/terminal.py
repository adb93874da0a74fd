"""What a terminal shows: the table at the end of a run, its messages, and an update's changes."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from pytest_tops.gate.judge import judge
from pytest_tops.gate.wording import paragraph
from pytest_tops.reports.groups import group_of_verdict, limits_of, outcomes_by_group, place_of
from pytest_tops.reports.notes import (
    MAX_NAMES,
    in_table_order,
    labeller,
    metric_notes,
    notes,
    with_each_warning_once,
)
from pytest_tops.reports.phrases import (
    achieved,
    arithmetic,
    message_of,
    other_metrics,
    percent,
    remarks_on,
    share,
    short_names,
    totals,
    without_id,
)
from pytest_tops.results.measurement import is_timed
from pytest_tops.results.metrics import ALLOCATED, FIRST_CALL, KERNELS, TAIL, WALL
from pytest_tops.results.run import Entry, Run, Target, Verdict
from pytest_tops.results.update import Update
from pytest_tops.text import for_a_log, printable, printable_lines

HEADINGS = ("measurement", "achieved", "SOL", "eff.", "MHz", "change", "verdict")
SHORT_TITLES = {
    KERNELS.title: "kernels",
    WALL.title: "wall",
    ALLOCATED.title: "allocated",
    FIRST_CALL.title: "1st call",
    TAIL.title: "p99",
}
MIN_NAME_WIDTH = 16


class Line(NamedTuple):
    text: str
    failed: bool = False


class _Row(NamedTuple):
    cells: tuple[str, ...]
    verdict: Verdict
    entry: Entry | None


def table(
    run: Run,
    width: int,
    accept: str = "pytest --tops-update",
    verbosity: int = 0,
    caveats: Iterable[str] = (),
) -> Iterator[Line]:
    """No line is wider than `width`, except `accept`: the command that stores this run.

    As in pytest, a `verbosity` below 0 leaves out what simply passed, and one above it adds detail.
    """
    names = short_names(run)
    yield from rows(run, names, width, verbosity)
    if verbosity >= 0:
        yield from fitted(_metrics(run, names, width), width)
        yield from fitted(map(Line, notes(run, names, verbosity > 0)), width)
    yield from fitted(map(Line, caveats), width)
    # An update stores all that it measures, so after a red run it would accept the loss too.
    if not run.failed and any(verdict.status in ("improved", "new") for verdict in run.verdicts):
        yield from fitted([Line("To store what is new or improved in the baseline:")], width)
        yield Line(f"  {for_a_log(printable(accept))}")
    yield from groups(run, width)
    yield from fitted([Line(totals(run), run.failed)], width)


def limits(run: Run, width: int) -> Iterator[Line]:
    """What the built-in suite does not cover. These lines come last."""
    return fitted(map(Line, limits_of(run)), width)


def groups(run: Run, width: int) -> Iterator[Line]:
    """A line for each group of the built-in suite."""
    verdicts: dict[Target | None, list[Verdict]] = defaultdict(list)
    for target, verdict, _ in run.judged():
        verdicts[target].append(verdict)
    lines = [
        Line(f"{name:<11}{detail}", failed)
        for name, _, detail, failed in outcomes_by_group(run.verdicts)
    ]
    if len(run.targets) > 1:
        for target, own in verdicts.items():
            if red := [each.name for each in outcomes_by_group(own) if each.failed]:
                lines.append(Line(f"Failed on {target or 'all'}: {', '.join(red)}", True))
    return fitted(lines, width)


def rows(run: Run, names: dict[str, str], width: int, verbosity: int = 0) -> Iterator[Line]:
    """The table of verdicts alone."""
    shown = run if verbosity > 0 else with_each_warning_once(run)
    return fitted(_rows(shown, names, width, verbosity), width)


def failures(run: Run, width: int) -> Iterator[Line]:
    """Each failed verdict's whole message, for the commands that run without pytest."""
    several = len(run.targets) > 1
    for target, verdict, _ in run.judged():
        if verdict.failed:
            message = message_of(verdict)
            if several and target and not message.startswith(f"{target} "):
                message = f"On {target}: {message}"
            headline, *rest = printable_lines(message)
            yield from fitted([Line(headline, True), *map(Line, rest), Line("")], width)


def update(done: Update, width: int, verbosity: int = 0) -> Iterator[Line]:
    """A quiet run shows only the notable changes. If there are many others, they are counted."""
    changes = list(_changes(done))
    plain = Counter(text.split()[0] for text, notable in changes if not notable)
    in_full = verbosity > 0 or (verbosity == 0 and sum(plain.values()) <= MAX_NAMES)
    lines = [Line(text) for text, notable in changes if notable or in_full]
    if verbosity == 0 and not in_full:
        words = {"added": "entries added", "changed": "entries changed that would have passed"}
        lines += [Line(f"{words[verb]}: {count}") for verb, count in plain.items()]
    if done.stored and not done.changes and verbosity >= 0:
        lines.append(Line("no entry changed"))
    lines += [Line(f"NOT STORED {e.id} on {e.target}: {reason}", True) for e, reason in done.unfit]
    if done.stale:
        lines.append(Line(f"entries whose tests are gone: {done.stale}; --tops-prune removes them"))
    counts = {"removed": len(done.changes.removed), "could not store": len(done.unfit)}
    others = "".join(f", {what} {count}" for what, count in counts.items() if count)
    lines.append(Line(f"{done.path}: stored {done.stored}{others}", bool(done.unfit)))
    yield from fitted(lines, width)


def notable_changes(done: Update) -> tuple[str, ...]:
    """What an update accepted that a gated run would not have passed silently."""
    return tuple(text for text, notable in _changes(done) if notable)


def fitted(lines: Iterable[Line], width: int) -> Iterator[Line]:
    for text, failed in lines:
        text = for_a_log(printable(text))
        if len(text) <= width:
            yield Line(text, failed)
        else:  # A piece can begin with a command too, and its escape takes one column.
            pieces = textwrap.wrap(
                text, width - 1, subsequent_indent="    ", break_on_hyphens=False
            )
            yield from (Line(for_a_log(piece), failed) for piece in pieces)


def _changes(done: Update) -> Iterator[tuple[str, bool]]:
    """A line for each change, and whether it is notable."""
    for entry in done.changes.added:
        yield f"added {entry.id} on {entry.target}: {achieved(entry.measurement)}", False
    for change in done.changes.changed:
        old, new, verdict = change.old, change.new, judge(change.new, change.old)
        move = f"{achieved(old.measurement)} -> {achieved(new.measurement)}"
        size = percent(change.speed if is_timed(new.measurement) else verdict.change, "+")
        if old.measurement.workload.differences(new.measurement.workload):
            size = "another workload"
        text = f"changed {new.id} on {new.target}: {move}" + f" ({size})" * bool(size)
        yield text, verdict.status != "pass"
        if verdict.status == "regressed":
            yield f"  accepted: {verdict.headline}", True
    for entry in done.changes.removed:
        yield f"removed {entry.id} on {entry.target}: {achieved(entry.measurement)}", True


def _rows(run: Run, names: dict[str, str], width: int, verbosity: int) -> Iterator[Line]:
    tables: dict[Target | None, list[_Row]] = defaultdict(list)
    for target, verdict, entry in run.judged():
        if verbosity >= 0 or verdict.status != "pass" or verdict.message:
            tables[target].append(
                _Row((names[verdict.id], *_cells(entry, verdict)), verdict, entry)
            )
    if not tables:
        return
    laid_out = _layout([HEADINGS, *(row.cells for rows in tables.values() for row in rows)], width)
    yield from laid_out(HEADINGS, False)
    for target, rows in tables.items():
        if len(tables) > 1 or len(run.targets) > 1:
            yield Line(f"-- {target or 'the whole run'} --")
        rows.sort(key=lambda row: place_of(group_of_verdict(row.verdict)))
        previous_group = None
        for cells, verdict, entry in rows:
            group = group_of_verdict(verdict)
            if group != previous_group:
                yield Line(f"{group}:")
            previous_group = group
            yield from laid_out(cells, verdict.failed)
            if verdict.cause:
                yield Line(f"  cause: {verdict.cause}", verdict.failed)
            yield from (Line(f"  {without_id(text, verdict.id)}") for text in remarks_on(verdict))
            if entry and verbosity > 0 and not verdict.failed:  # A failure has its own message.
                gain = verdict.message if verdict.status == "improved" else ""
                lines = f"{gain}\n{paragraph('', arithmetic(entry.measurement))}".split("\n")
                yield from (Line(line) for line in lines if line.startswith("  "))


def _metrics(run: Run, names: dict[str, str], width: int) -> Iterator[Line]:
    """A line for each measurement, or a table if any line would be too long."""
    lines = metric_notes(run, names)
    if all(len(line) <= width for line in lines):
        yield from map(Line, lines)
        return
    label = labeller(run, names)
    found = [(label(e.id, e.target), other_metrics(e.measurement)) for e in in_table_order(run)]
    fullest_first = sorted((values for _, values in found), key=len, reverse=True)
    titles = dict.fromkeys(title for values in fullest_first for title in values)
    rows = [
        (HEADINGS[0], *(SHORT_TITLES.get(title, title) for title in titles), ""),
        *((name, *(values.get(t, "") for t in titles), "") for name, values in found if values),
    ]
    laid_out = _layout(rows, width)
    yield from (line for row in rows for line in laid_out(row, False))


def _layout(
    rows: Sequence[Sequence[str]], width: int
) -> Callable[[Sequence[str], bool], Iterator[Line]]:
    """Each row is a name, figures and a status. The first row holds the headings."""
    # A column that is empty in every row only takes room from the names.
    name_width, *widths, status_width = [
        max(map(len, column)) if any(column[1:]) else 0 for column in zip(*rows)
    ]
    others = sum(size + 2 for size in (*widths, status_width) if size)
    name_width = min(name_width, max(MIN_NAME_WIDTH, width - others))

    def laid_out(cells: Sequence[str], failed: bool) -> Iterator[Line]:
        name, *figures, status = cells
        if len(name) > name_width:
            yield Line(name, failed)
            name = ""
        shown = [text.rjust(size) for text, size in zip(figures, widths) if size]
        yield Line("  ".join([name.ljust(name_width), *shown, status]).rstrip(), failed)

    return laid_out


def _cells(entry: Entry | None, verdict: Verdict) -> tuple[str, ...]:
    change = percent(verdict.change, "+")
    status = verdict.status.upper() if verdict.failed else verdict.status
    if entry is None:
        return ("", "", "", "", change, status)
    measurement = entry.measurement
    return (
        achieved(measurement),
        share(entry, "sol"),
        share(entry, "efficiency"),
        "" if measurement.clock_hz is None else f"{measurement.clock_hz / 1e6:.0f}",
        change,
        status,
    )
