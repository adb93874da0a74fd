"""One row per run, measurement and metric, for Grafana and spreadsheets."""

from __future__ import annotations

import io
import re
from csv import DictWriter
from typing import Iterator, Mapping, Sequence

from pytest_tops.results.document import figures_of
from pytest_tops.results.metrics import SECONDS, stored_metrics
from pytest_tops.results.rounding import FRACTION_PLACES, significant
from pytest_tops.results.run import Entry, Header, Key, Run, Verdict, key_of
from pytest_tops.text import printable

FIGURES = ("ops_per_second", "bytes_per_second", "sol", "clock_hz")
"""Only the row of `seconds` has these."""
COLUMNS = (
    *("time", "run", "commit", "file", "target", "id"),
    *("metric", "value", "unit", "better", "change", "status", "cause"),
    *FIGURES,
    "stack",
)
# In many countries a spreadsheet also begins a new cell after a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[ "]*[-+=@\uff0d\uff0b\uff1d\uff20])')

Row = Mapping[str, "str | float | None"]


def csv(files: Sequence[tuple[str, Run]]) -> str:
    """`files` holds names and runs. Each label gets a column of its own, after the fixed ones."""
    labels = {key for _, run in files if run.header for key in run.header.labels}
    columns = [*COLUMNS, *(f"label.{key}" for key in sorted(labels))]
    text = io.StringIO()
    writer = DictWriter(text, columns, lineterminator="\n")
    writer.writerow({column: _cell(column) for column in columns})
    for name, run in files:
        about = {"file": name, **_about_the_run(run.header)}
        for row in _rows_of(run):
            writer.writerow({column: _cell(value) for column, value in {**about, **row}.items()})
    return text.getvalue()


def _cell(value: str | float | None) -> str | float | None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return _FORMULA.sub("'", printable(value)) if isinstance(value, str) else value


def _about_the_run(header: Header | None) -> Row:
    if header is None:
        return {}
    labels = {f"label.{key}": value for key, value in header.labels.items()}
    return {"time": header.time, "run": header.id, "commit": header.commit, **labels}


def _rows_of(run: Run) -> Iterator[Row]:
    verdicts: dict[Key, Verdict] = {}
    failed_tests: dict[Key, Verdict] = {}
    for target, verdict, _ in run.judged():
        group = failed_tests if verdict.of_a_failed_test else verdicts
        group[key_of(target, verdict.id)] = verdict
    for entry in run.entries:
        own = verdicts.get(entry.key)
        # A figure from a test that then broke must not look like a pass.
        shown = failed_tests.get(key_of(entry.target, entry.test), own)
        yield from _rows_of_an_entry(entry, _changes(own), shown)


def _changes(verdict: Verdict | None) -> dict[str, float]:
    """Version 1 has no findings, and its verdict's change is that of `seconds`."""
    if verdict is None:
        return {}
    # A missed limit is a second finding for its metric, and has no change.
    found = [(each.metric, each.change) for each in verdict.findings]
    return {
        name: round(change, FRACTION_PLACES)
        for name, change in found or [(SECONDS.name, verdict.change)]
        if change is not None
    }


def _rows_of_an_entry(
    entry: Entry, changes: Mapping[str, float], verdict: Verdict | None
) -> Iterator[Row]:
    figures = figures_of(entry.measurement)
    shared = {
        "target": str(entry.target),
        "id": entry.id,
        "status": verdict.status if verdict else None,
        "cause": verdict.cause if verdict else None,
        "stack": ", ".join(f"{name} {version}" for name, version in sorted(entry.stack.items())),
    }
    for name, (value, unit, better) in stored_metrics(entry.measurement).items():
        yield {
            **shared,
            "metric": name,
            "value": significant(value),
            "unit": unit,
            "better": better,
            "change": changes.get(name),
            **{each: figures.get(each) for each in FIGURES if name == SECONDS.name},
        }
