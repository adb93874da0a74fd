"""The geometry of the page's charts. The templates draw it."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterable, Iterator, NamedTuple, Sequence

from pytest_tops.devices import format_bandwidth, format_ops
from pytest_tops.gate.wording import format_clock, slowdown_reasons
from pytest_tops.reports.phrases import achieved
from pytest_tops.reports.scales import Scale, Tick, column_centre
from pytest_tops.reports.summary import Row
from pytest_tops.results.measurement import Measurement

MAX_COLUMN_LABELS = 14
# Two labels must be this far apart, in per cent of a narrow chart.
LABEL_WIDTH, LABEL_HEIGHT = 7, 4.5
MAX_DOT_LABELS = 60
# These are offsets from a dot, in label widths and heights. The nearest comes first.
_LABEL_PLACES = sorted(
    ((across, down) for across in (1, -1, 2, -2, 3, -3, 4, -4) for down in range(-12, 13)),
    key=lambda place: (math.hypot(3 * place[0], place[1]), -place[1]),
)


class Dot(NamedTuple):
    x: float
    y: float
    tone: str
    title: str


class Label(NamedTuple):
    x: float
    y: float
    text: str
    side: str


class Stroke(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    style: str
    label: str = ""


class _Point(NamedTuple):
    row: Row
    title: str
    intensity: float
    rate: float
    limit: float


@dataclass
class Chart:
    x_ticks: Sequence[Tick] = ()
    y_ticks: Sequence[Tick] = ()
    strokes: list[Stroke] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    path: list[tuple[float, float]] = field(default_factory=list)
    """One line through many points. It needs far fewer bytes than a stroke for each."""
    legend: list[tuple[Row, str]] = field(default_factory=list)

    def join_dots(self) -> None:
        pairs = zip(self.dots, self.dots[1:])
        self.strokes += [Stroke(a.x, a.y, b.x, b.y, "trace") for a, b in pairs]


def roofline(rows: Sequence[Row]) -> Chart | None:
    """Draws the rows that count both operations and bytes, and whose two peaks are known."""
    points = []
    roofs: dict[tuple[float, float], set[str]] = defaultdict(set)
    for row, measurement in _measured(rows):
        work, peak = measurement.workload, measurement.peak
        memory = measurement.peak_bytes_per_second
        if work.ops and work.bytes and peak and memory:
            intensity = work.ops / work.bytes
            limit = min(peak.ops_per_second, intensity * memory)
            title = f"{achieved(measurement)}, {row.share('roof')} of its roof"
            points.append(_Point(row, title, intensity, work.ops / measurement.seconds, limit))
            roofs[peak.ops_per_second, memory].add(peak.dtype + " sparse" * peak.sparse)
    if not points:
        return None
    intensities = [point.intensity for point in points] + [top / memory for top, memory in roofs]
    rates = [rate for p in points for rate in (p.rate, p.limit)] + [top for top, _ in roofs]
    x = Scale.logarithmic(min(intensities) / 2, max(intensities) * 12)  # Room for roofs' labels.
    y = Scale.logarithmic(min(rates) / 2, max(rates) * 1.6)
    chart = Chart(x.ticks("{:g}".format), y.ticks(_round_rate))

    labelled = -math.inf
    for (top, memory), dtypes in sorted(roofs.items(), reverse=True):
        start, ridge, height = max(x.low, y.low / memory), x.across(top / memory), y.down(top)
        label = ""
        if height - labelled >= LABEL_HEIGHT:
            label, labelled = ", ".join(sorted(dtypes)), height
        chart.strokes += [
            Stroke(x.across(start), y.down(start * memory), ridge, height, "roof"),
            Stroke(ridge, height, 100, height, "roof", label),
        ]
    chart.legend = [(point.row, point.title) for point in points]
    points.sort(key=lambda point: point.row.failed)  # A red dot is drawn over the others.
    for row, title, intensity, rate, limit in points:
        dot = Dot(x.across(intensity), y.down(rate), row.tone, f"{row.name}: {title}")
        chart.dots.append(dot)
        chart.strokes.append(Stroke(dot.x, dot.y, dot.x, y.down(limit), "stem"))
    _label_dots(chart, [str(point.row.number) for point in points])
    return chart


def memory_peaks(rows: Sequence[Row]) -> str:
    peaks = {measurement.peak_bytes_per_second for _, measurement in _measured(rows)}
    return ", ".join(map(format_bandwidth, sorted(filter(None, peaks))))


def clocks(rows: Sequence[Row]) -> Chart | None:
    """Each median, the range that it varied over, and the rated clock."""
    measured = list(_measured(rows))
    readings = {row.number: _clock_of(measurement) for row, measurement in measured}
    known = [hertz for hertz in readings.values() if hertz]
    if not known:
        return None
    rated = {m.peak.clock_hz for _, m in measured if m.peak}
    before = {row.number: _clock_of(row.old.measurement) for row, _ in measured if row.old}
    ranges = {row.number: _range_of(measurement) for row, measurement in measured}
    ends = [hertz for pair in ranges.values() for hertz in pair]
    y = Scale.linear([*known, *rated, *ends, *filter(None, before.values())], max(known) / 10)
    chart = Chart(_columns(measured), y.ticks(lambda hertz: f"{hertz / 1e6:g}"))
    chart.strokes += [level(y.down(hertz), "limit") for hertz in sorted(rated)]
    earlier = []
    for index, (row, measurement) in enumerate(measured):
        x, now, old = (
            column_centre(index, len(measured)),
            readings[row.number],
            before.get(row.number),
        )
        if old:
            earlier.append(Dot(x, y.down(old), "before", f"{row.name} before: {format_clock(old)}"))
        if now:
            chart.dots.append(_reading(x, y.down(now), row, measurement, format_clock(now)))
        if ranges[row.number]:
            low, high = map(y.down, ranges[row.number])
            chart.strokes.append(Stroke(x, low, x, high, "range"))
    chart.join_dots()
    chart.dots[:0] = earlier
    return chart


def temperatures(rows: Sequence[Row]) -> Chart | None:
    measured = list(_measured(rows))
    known = [m.telemetry.celsius for _, m in measured if m.telemetry.celsius is not None]
    if not known:
        return None
    y = Scale.linear(known, 10)
    chart = Chart(_columns(measured), y.ticks("{:g}".format))
    for index, (row, measurement) in enumerate(measured):
        x, celsius = column_centre(index, len(measured)), measurement.telemetry.celsius
        if celsius is not None:
            chart.dots.append(_reading(x, y.down(celsius), row, measurement, f"{celsius:.0f} C"))
    chart.join_dots()
    return chart


def _measured(rows: Iterable[Row]) -> Iterator[tuple[Row, Measurement]]:
    return ((row, row.entry.measurement) for row in rows if row.entry)


def level(y: float, style: str) -> Stroke:
    return Stroke(0, y, 100, y, style)


def _round_rate(ops_per_second: float) -> str:
    number, unit = format_ops(ops_per_second).split()
    return f"{float(number):g} {unit}"


def _label_dots(chart: Chart, texts: Sequence[str]) -> None:
    """Each label takes the nearest free place, with a line to its dot. The last dots come first."""
    taken = {dot[:2] for dot in chart.dots}
    # The labels of the roofs end at the right edge.
    taken |= {(x, s.y2 - 3) for s in chart.strokes if s.label for x in (80, 87, 94)}
    for dot, text in reversed(list(zip(chart.dots, texts))[-MAX_DOT_LABELS:]):
        for across, down in _LABEL_PLACES:
            x, y = dot.x + across * LABEL_WIDTH, dot.y + down * LABEL_HEIGHT
            near = (abs(x - a) + 1 < LABEL_WIDTH and abs(y - b) < LABEL_HEIGHT for a, b in taken)
            if 0 < x < 100 and 0 < y < 100 and not any(near):
                taken.add((x, y))
                start = dot.x
                if down or abs(across) > 1:
                    start = round(x - math.copysign(LABEL_WIDTH / 2, across), 2)
                    chart.strokes.append(Stroke(dot.x, dot.y, start, round(y, 2), "leader"))
                side = "right" if across > 0 else "left"
                chart.labels.append(Label(start, round(y, 2), text, side))
                break


def _clock_of(measurement: Measurement) -> float | None:
    return measurement.clock_hz or measurement.telemetry.gpu_clock_hz


def _range_of(measurement: Measurement) -> tuple[float, ...]:
    """The lowest and highest clock. A varying clock dips from its plateau."""
    clock = measurement.timing.wander
    return (clock.plateau_hz * (1 - clock.swing), clock.plateau_hz) if clock else ()


def _columns(measured: Sequence[tuple[Row, Measurement]]) -> list[Tick]:
    ticks = [
        Tick(column_centre(i, len(measured)), str(row.number))
        for i, (row, _) in enumerate(measured)
    ]
    most = MAX_COLUMN_LABELS if len(ticks) < 100 else MAX_COLUMN_LABELS // 2
    return ticks[:: math.ceil(len(ticks) / most)]


def _reading(x: float, y: float, row: Row, measurement: Measurement, figure: str) -> Dot:
    held_back = slowdown_reasons(measurement.telemetry)
    title = f"{row.name}: {figure}" + (f", held back by {held_back}" if held_back else "")
    return Dot(x, y, "held" if held_back else "free", title)
