"""A target's history: its runs, and a chart with the values of each measurement."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Collection, NamedTuple, Sequence

from pytest_tops.gate.wording import format_value
from pytest_tops.reports.charts import Chart, Dot, Stroke, level
from pytest_tops.reports.data import File, ReportData
from pytest_tops.reports.details import COMMAND
from pytest_tops.reports.phrases import achieved, percent, tolerance_of_the_change, tone_of
from pytest_tops.reports.scales import Scale, Tick, column_centre
from pytest_tops.reports.summary import Fact, Row, Section, facts
from pytest_tops.results.measurement import Measurement
from pytest_tops.results.metrics import Metric, metrics_of, stored_metrics
from pytest_tops.results.run import Entry, Target, Verdict

if TYPE_CHECKING:
    from pytest_tops.gate.history import Change

# A number that began near zero can change by more than any scale holds.
MAX_GAIN = 1e6
MAX_DOTS = 40
MAX_VALUES = 8000
"""A page lists about this many values, which is a year of nights for the built-in suite."""


class Value(NamedTuple):
    run: str
    figure: str
    change: str
    tone: str


class Trend(NamedTuple):
    row: Row
    title: str
    """The metric's title. It is empty for the row's speed or number."""
    chart: Chart
    values: Sequence[Value]


class ListedRun(NamedTuple):
    number: int
    file: File
    moved: Sequence[Fact]


class History(NamedTuple):
    length: int
    has_steps: bool
    listed_runs: Sequence[ListedRun]
    trends: Sequence[Trend]
    every: int
    """If this is 3, every third run is listed, besides those at which something changed."""


class _Point(NamedTuple):
    place: int
    entry: Entry
    verdict: Verdict | None


def changes_of(data: ReportData) -> list[Change]:
    """The steps and drifts of every target, worst first."""
    if not data.histories:
        return []
    from pytest_tops.gate.history import changes_in  # It loads NumPy, which only a history needs.

    found = (change for files in data.histories.values() for change in changes_in(files))
    return sorted(found, key=lambda change: change.change)


def in_words(change: Change) -> str:
    from pytest_tops.gate.history import describe_change

    return describe_change(change)


def histories_of(
    data: ReportData, sections: Sequence[Section], changes: Sequence[Change]
) -> dict[Target, History]:
    values = sum(len(file.run.entries) for files in data.histories.values() for file in files)
    every = max(1, math.ceil(values / MAX_VALUES))
    return {
        target: _history(
            data.histories[target], section.rows, [c for c in changes if c.target == target], every
        )
        for section in sections
        if (target := section.target) and target in data.histories
    }


def _history(
    files: Sequence[File], rows: Sequence[Row], changes: Sequence[Change], every: int
) -> History:
    series: dict[str, list[_Point]] = defaultdict(list)
    listed_runs, regular = [], {*range(0, len(files), every), len(files) - 1}
    for place, file in enumerate(files):
        pairs = [(series[new.id][-1].entry, new) for new in file.run.entries if series[new.id]]
        moved = [f for f in facts(pairs) if f.before != f.now and f.name != COMMAND]
        if moved or place in regular:
            listed_runs.append(ListedRun(place + 1, file, moved))
        verdicts = {verdict.id: verdict for verdict in file.run.verdicts}
        for entry in file.run.entries:
            series[entry.id].append(_Point(place, entry, verdicts.get(entry.id)))

    places = {file.name: place for place, file in enumerate(files)}
    trends = []
    for row in rows:
        if row.entry and series[row.entry.id]:
            own = [change for change in changes if change.id == row.entry.id]
            points = series[row.entry.id]
            main, *others = metrics_of(points[-1].entry.measurement)
            changed = {change.metric for change in own}
            for metric in (main, *(each for each in others if each.name in changed)):
                steps = {places[c.file] for c in own if (c.kind, c.metric) == ("step", metric.name)}
                trends.append(_trend(row, metric, points, files, steps, regular))
    has_steps = any(change.kind == "step" for change in changes)
    return History(
        len(files), has_steps, listed_runs, [trend for trend in trends if trend.values], every
    )


def _trend(
    row: Row,
    metric: Metric,
    points: Sequence[_Point],
    files: Sequence[File],
    steps: Collection[int],
    regular: Collection[int],
) -> Trend:
    """Each value is compared with the first one of the same workload."""
    newest = points[-1].entry
    is_main = metric == metrics_of(newest.measurement)[0]
    points = [
        point
        for point in points
        if not point.entry.measurement.workload.differences(newest.measurement.workload)
        and (is_main or metric.name in point.entry.measurement.metrics)
    ]
    gains = [_gain(metric, points[0].entry.measurement, p.entry.measurement) for p in points]
    limit = -tolerance_of_the_change(newest) if is_main else 0
    y = Scale.linear([*gains, limit, 0], 0.05)
    chart = Chart(_dates(files), y.ticks(_round_percent))
    chart.strokes += [level(y.down(limit), "limit")] if limit else []
    values = []
    for (place, entry, verdict), gain in zip(points, gains):
        x, measurement = column_centre(place, len(files)), entry.measurement
        number, unit, _ = stored_metrics(measurement)[metric.name]
        figure = achieved(measurement) if is_main else format_value(number, unit)
        value = Value(_label(files, place), figure, percent(gain, "+"), tone_of(verdict))
        chart.path.append((x, y.down(gain)))
        is_marked = place in steps or place == points[-1].place
        if is_marked or len(files) <= MAX_DOTS:
            title = f"{files[place].name}: {figure} ({value.change})"
            chart.dots.append(Dot(x, y.down(gain), value.tone, title))
        if place in steps:
            chart.strokes.append(Stroke(x, 0, x, 100, "step"))
        if is_marked or place in regular or place + 1 in steps:
            values.append(value)
    return Trend(row, "" if is_main else metric.title, chart, values)


def _gain(metric: Metric, old: Measurement, new: Measurement) -> float:
    before, after = (stored_metrics(each)[metric.name].value for each in (old, new))
    return max(-MAX_GAIN, min(metric.change(before, after), MAX_GAIN))


def _round_percent(fraction: float) -> str:
    return f"{100 * fraction:+g}%" if fraction else "0"


def _label(files: Sequence[File], place: int) -> str:
    header = files[place].run.header
    if header:
        return header.time[:10]
    return f"run {place + 1}" if place else "baseline"


def _dates(files: Sequence[File]) -> list[Tick]:
    """A baseline has no date, so a long history begins with the date of its first run."""
    last = len(files) - 1
    if len(files) <= MAX_DOTS:
        return [Tick(0, _label(files, 0)), Tick(100, _label(files, last))]
    places = {0: 0 if files[0].run.header else 1, 50: last // 2, 100: last}
    return [Tick(x, _label(files, place)) for x, place in places.items()]
