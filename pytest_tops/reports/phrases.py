"""Names, figures and counts, as every report words them."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from pytest_tops.gate.comparison import IMPLAUSIBLE, is_implausible
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.judge import NOT_GATED
from pytest_tops.gate.wording import against_peak, format_rate, format_seconds, format_value
from pytest_tops.results.measurement import VALUE, Measurement, MetricValue, is_timed
from pytest_tops.results.metrics import METRICS, SECONDS, TAIL
from pytest_tops.results.run import PASSING, RUN_ID, SLOWER, Entry, Header, Run, Verdict
from pytest_tops.results.selection import module_of
from pytest_tops.text import printable

MAX_PERCENTAGE = 999
NOT_ABOUT_SPEED = ("output", "memory", "energy", "metric", "fallback")

Words = Sequence[str]
"""The pieces of a paragraph."""


class Quoted(str):
    """A piece that holds the user's text, which Markdown must put in a code span."""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def short_names(run: Run) -> dict[str, str]:
    """Maps each id to a name without the module, if all ids have the same module."""
    ids = {verdict.id for verdict in run.verdicts} | {entry.id for entry in run.entries}
    shared = len({module_of(identity) for identity in ids if "::" in identity}) == 1
    return {
        identity: printable((shared and identity.partition("::")[2]) or identity)
        for identity in ids
    }


def message_of(verdict: Verdict) -> str:
    """Adds the id to the message of a test's own failure, which does not have it."""
    if not verdict.message:
        return f"{verdict.id}: {verdict.status}"
    nameless = verdict.of_a_failed_test and verdict.id != RUN_ID
    return f"{verdict.id}: {verdict.message}" if nameless else verdict.message


def is_not_gated(verdict: Verdict) -> bool:
    """Whether the built-in test is newer than the baseline. Reports say that once for all."""
    return verdict.status == "new" and verdict.headline.endswith(NOT_GATED)


def remarks_on(verdict: Verdict) -> list[str]:
    """What a reader must know about a green verdict."""
    if verdict.failed:
        return []
    lines = verdict.message.splitlines()
    if verdict.status != "improved":
        return lines[1:] if is_not_gated(verdict) else lines
    gains = other_gains(verdict)
    if is_implausible(verdict):
        gains = [f"{verdict.id} gained {percent(verdict.change)}; {IMPLAUSIBLE}"]
    about_the_gain = (f"{printable(verdict.id)} improved", "  ")
    return gains + [line for line in lines if not line.startswith(about_the_gain)]


def other_gains(verdict: Verdict) -> list[str]:
    """The gains that a table does not show. It has only the time, or a user's number."""
    return [
        f"{verdict.id}: {each.metric} improved by {percent(each.change)}"
        for each in verdict.findings
        if each.status == "improved" and each.metric not in (SECONDS.name, VALUE)
    ]


def without_id(remark: str, identity: str) -> str:
    """Shortens a remark that is shown under its own row."""
    remark, identity = printable(remark), printable(identity)
    openings = {f"{identity}: ": "", f"{identity} ": "it ", f"WARNING for {identity}:": "WARNING:"}
    for opening, short in openings.items():
        if remark.startswith(opening):
            return short + remark[len(opening) :]
    return remark


def achieved(measurement: Measurement) -> str:
    if not is_timed(measurement):
        return _with_unit(measurement.metrics[VALUE])
    return format_rate(measurement) or format_seconds(measurement.seconds)


def arithmetic(measurement: Measurement) -> dict[str, str]:
    """The rows behind the figure in a table."""
    if is_timed(measurement):
        return against_peak(measurement)
    return {VALUE: f"{achieved(measurement)}; {measurement.metrics[VALUE].better} is better"}


def other_metrics(measurement: Measurement) -> dict[str, str]:
    """The metrics that `achieved` does not give, by title, including those of a later release."""
    titles = {metric.name: metric.title for metric in METRICS}
    values = dict(measurement.metrics)
    if measurement.tail_seconds:  # Version 1 has no metrics, but may have a tail.
        values.setdefault(TAIL.name, MetricValue(measurement.tail_seconds, TAIL.unit, TAIL.better))
    return {
        printable(titles.get(name, name)): _with_unit(value)
        for name, value in values.items()
        if name not in (SECONDS.name, VALUE)
    }


def metrics_in_words(measurement: Measurement) -> str:
    return ", ".join(map(" ".join, other_metrics(measurement).items()))


def _with_unit(metric: MetricValue) -> str:
    return printable(format_value(metric.value or 0.0, metric.unit))  # This is never -0.


def tolerance_of_the_change(entry: Entry) -> float:
    """A number from `tops.metric` can have a tolerance of its own."""
    return entry.gate.get(VALUE, tolerance_of(entry))


def percent(fraction: float | None, sign: str = "") -> str:
    if fraction is None:
        return ""
    if abs(fraction) * 100 > MAX_PERCENTAGE:
        return f">{MAX_PERCENTAGE}%" if fraction > 0 else f"<-{MAX_PERCENTAGE}%"
    return f"{round(fraction, 3) or 0.0:{sign}.1%}"  # Never -0.0%.


def is_estimated(entry: Entry) -> bool:
    return bool(entry.measurement.peak and entry.measurement.peak.estimated)


def share(entry: Entry, figure: str) -> str:
    """Its `sol`, `efficiency` or `roof`, with a ~ if the peak is an estimate."""
    text = percent(getattr(entry.measurement, figure))
    return f"~{text}" if text and is_estimated(entry) else text


def describe_run(header: Header) -> str:
    return ", ".join([header.time_and_commit, *(f"{k}={v}" for k, v in header.labels.items())])


def tone_of(verdict: Verdict | None) -> str:
    if verdict is None:
        return "unjudged"
    if verdict.status in SLOWER:
        return "slower"
    return "open" if verdict.failed else "pass"


def is_slower(verdict: Verdict) -> bool:
    return verdict.status in SLOWER and verdict.cause not in NOT_ABOUT_SPEED


def totals(run: Run) -> str:
    statuses = Counter(verdict.status for verdict in run.verdicts)
    slower = sum(map(is_slower, run.verdicts))
    counts = {
        "slower": slower,
        "worse": sum(statuses[status] for status in SLOWER) - slower,
        "could not be judged": sum(
            count for status, count in statuses.items() if status not in (*SLOWER, *PASSING)
        ),
        "passed": statuses["pass"] + statuses["improved"],
        "not in the baseline": statuses["new"],
    }
    text = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    if run.left_out:
        text += f"; a partial run, which left out {len(run.left_out)} of the baseline's entries"
    return text
