"""The details of a row: its other metrics, limits, rounds and kernels, and its stack."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Sequence

from pytest_tops.gate.blame import kernel_changes
from pytest_tops.gate.host_noise import is_host_bound
from pytest_tops.gate.judge import ACCEPTED, NOISE_COULD_HIDE
from pytest_tops.gate.metrics import tolerance_for
from pytest_tops.gate.wording import format_ratio, format_seconds, format_value
from pytest_tops.reports.data import ReportData
from pytest_tops.reports.failures import in_plain_words, method_change, times_worse
from pytest_tops.reports.notes import metric_notes, with_each_warning_once
from pytest_tops.reports.phrases import (
    Quoted,
    Words,
    counted,
    other_gains,
    other_metrics,
    percent,
    remarks_on,
    short_names,
)
from pytest_tops.reports.summary import Fact, Row, Section, caveats_of, notes_of
from pytest_tops.results.measurement import algorithm_change, is_timed, part_name
from pytest_tops.results.metrics import METRICS, metrics_of
from pytest_tops.results.run import PASSING, SLOWER, Entry, Finding
from pytest_tops.text import printable

COMMAND = "command"
"""A program's command line is stored in the stack, but is shown in its own row."""
MAX_NAMED = 3
MAX_HARMLESS_RESOLUTION = 0.05
"""On a real GPU, some unchanged test nearly always has a resolution just above its tolerance."""


class MetricCell(NamedTuple):
    title: str
    now: str
    before: str
    change: str
    tone: str
    limits: Sequence[str]


class Caveats(NamedTuple):
    of_the_run: Sequence[str]
    of_rows: Sequence[str]
    harmless: Sequence[str]
    """These leave a pass in no doubt: gains, accepted regressions, and which baseline was used."""


def allowed_loss(row: Row) -> str:
    """The tolerance of the row's speed, or of its number."""
    if row.entry is None:
        return ""
    if is_host_bound(row.entry):
        return percent(row.tolerance)
    return percent(tolerance_for(metrics_of(row.entry.measurement)[0], row.entry)) or "off"


def metric_cells(row: Row) -> list[MetricCell]:
    """The metrics besides the speed. The values are those of the first round."""
    if row.entry is None:
        return []
    before = other_metrics(row.old.measurement) if row.old else {}
    findings = row.verdict.findings if row.verdict else ()
    known = {metric.title: metric for metric in METRICS}
    cells = []
    for title, now in other_metrics(row.entry.measurement).items():
        metric = known.get(title)
        own = [each for each in findings if metric and each.metric == metric.name]
        compared = next((each for each in own if each.change is not None), None)
        limits = []
        if metric and compared:
            limits.append(f"tolerance {percent(tolerance_for(metric, row.entry)) or 'off'}")
            if metric.start_up:
                limits.append(f"and at least {format_value(metric.min_change, metric.unit)}")
            if compared.resolution is not None:
                limits.append(f"resolution {percent(compared.resolution)}")
        elif row.change is not None:
            limits.append("not compared")
        if metric and metric.name in row.entry.limits:
            limits.append(f"limit {format_value(row.entry.limits[metric.name], metric.unit)}")
        cells.append(
            MetricCell(
                title, now, before.get(title, ""), _change_in_words(compared), _tone(own), limits
            )
        )
    return cells


def _change_in_words(finding: Finding | None) -> str:
    if finding is None or finding.change is None:
        return ""
    if not round(finding.change, 3):
        return "no change"
    if 2 <= (ratio := times_worse(finding.metric, finding.change)) < math.inf:
        return f"{format_ratio(ratio)} times worse"
    return f"{percent(abs(finding.change))} {'worse' if finding.change < 0 else 'better'}"


def _tone(findings: Sequence[Finding]) -> str:
    red = {each.status for each in findings if each.status not in PASSING}
    return "slower" if red.intersection(SLOWER) else "open" if red else ""


def parts_that_changed(row: Row) -> list[tuple[str, str]]:
    """Kernels or layers, and what a DLA leaves to the GPU. Each has a label."""
    if row.entry is None:
        return []
    measurement = row.entry.measurement
    part = part_name(measurement)
    # The kernels of a row that simply passes move only by noise.
    moved = row.verdict and row.verdict.status != "pass"
    found = (
        [(part, text) for text in kernel_changes(row.old, row.entry)] if row.old and moved else []
    )
    if measurement.placement:
        found.append(("DLA", _placement(row.entry)))
        if row.old and row.old.measurement.placement not in (None, measurement.placement):
            found.append(("DLA before", _placement(row.old)))
    return found


def _placement(entry: Entry) -> str:
    placement = entry.measurement.placement
    assert placement
    layers = placement.gpu_layers
    names = ", ".join([*layers[:MAX_NAMED], *["..."] * (len(layers) > MAX_NAMED)])
    on_the_gpu = f"{counted(len(layers), 'layer')} on the GPU" + (f": {names}" if names else "")
    return f"{counted(placement.dla_nodes, 'node')} on the DLA, and {on_the_gpu}"


def background(row: Row) -> Iterator[tuple[str, str]]:
    """Each round's time, the longest kernels and a program's command. Each has a label."""
    if row.entry is None:
        return
    for label, entry in (("rounds", row.entry), ("old rounds", row.old)):
        if entry and is_timed(entry.measurement):
            times = (format_seconds(each.measurement.seconds) for each in entry.all_rounds)
            yield label, ", ".join(times)
    for kernel in row.entry.measurement.kernels[:MAX_NAMED]:
        yield "longest", f"{kernel.name} ({format_seconds(kernel.seconds)})"
    if COMMAND in row.entry.stack:
        yield "command", row.entry.stack[COMMAND]
    if row.old and _command_changed(row.old, row.entry):
        yield "old command", row.old.stack[COMMAND]


def rounds_of(row: Row) -> str:
    return " → ".join(str(len(each.all_rounds)) for each in (row.old, row.entry) if each)


def stack_of(section: Section) -> list[Fact]:
    return [fact for fact in section.stack if fact.name != COMMAND]


def other_changes(section: Section) -> Iterator[Words]:
    """How single rows differ from the baseline, apart from the stack."""
    names: dict[str, list[str]] = {}
    for row in section.rows:
        if row.old and row.entry:
            before, now = (each.measurement.timing.method for each in (row.old, row.entry))
            if before != now:
                names.setdefault(method_change(before, now), []).append(row.name)
            if algorithms := algorithm_change(row.old.measurement, row.entry.measurement):
                names.setdefault(f"the algorithm changed ({algorithms})", []).append(row.name)
            if _command_changed(row.old, row.entry):
                names.setdefault("the program's command changed", []).append(row.name)
    for what, (first, *others) in names.items():
        yield ["In ", Quoted(first), f" and {len(others)} more" * bool(others), f", {what}."]


def _command_changed(old: Entry, new: Entry) -> bool:
    return COMMAND in old.stack and old.stack[COMMAND] != new.stack.get(COMMAND)


def caveats_by_kind(data: ReportData) -> Caveats:
    harmless = dict.fromkeys(data.basis, True)
    for verdict in with_each_warning_once(data.run).verdicts:
        is_steady = all((f.resolution or 0) <= MAX_HARMLESS_RESOLUTION for f in verdict.findings)
        # A result file keeps these remarks only in its message.
        openings = (ACCEPTED, NOISE_COULD_HIDE) if is_steady else (ACCEPTED,)
        prefixes = tuple(f"{printable(verdict.id)}: {each}" for each in openings)
        for remark in remarks_on(verdict):
            is_harmless = remark in other_gains(verdict) or remark.startswith(prefixes)
            harmless[remark] = harmless[f"On {verdict.target}: {remark}"] = is_harmless
    caveats = list(caveats_of(data))
    return Caveats(
        of_the_run=[each for each in caveats if each not in harmless],
        of_rows=[each for each in caveats if each in harmless and not harmless[each]],
        harmless=[each for each in caveats if harmless.get(each)],
    )


def plain_notes(data: ReportData, with_metrics: bool) -> list[str]:
    hidden = set() if with_metrics else set(metric_notes(data.run, short_names(data.run)))
    return [in_plain_words(note) for note in notes_of(data) if note not in hidden]
