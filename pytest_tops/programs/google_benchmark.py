"""Reads what Google Benchmark prints with `--benchmark_format=json`."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Mapping, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.programs.report import (
    Benchmark,
    Report,
    json_documents,
    mean_estimate,
    member,
    number,
    positive,
    texts,
)

Row = Mapping[str, Any]
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# Before release 1.5, only the name of a row shows that it is an aggregate.
OLD_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|BigO|RMS)")
FITS = ("BigO", "RMS")


def read(text: str, errors: str = "") -> Report:
    report = Report()
    documents = [each for each in json_documents(text) if "benchmarks" in each]
    if not documents:
        raise TopsError("it has no results in JSON: add --benchmark_format=json to the command")
    for document in documents:
        for (name, _), rows in _by_benchmark(member(document, "benchmarks", list)).items():
            name = report.name_for(name)
            # With SkipWithMessage, the user meant to skip. That is red only if the baseline has it.
            if all(row.get("skipped") and not row.get("error_occurred") for row in rows):
                continue
            try:
                report.add(_benchmark(name, rows, member(document, "context", dict)))
            except TopsError as error:
                report.fail(name, error)
    return report


def _by_benchmark(rows: Sequence[Any]) -> dict[tuple[str, str], list[Row]]:
    """Two benchmarks can have one name, and then their indices differ."""
    groups = defaultdict(list)
    for row in rows:
        name = member(row, "name", str)
        if "run_type" not in row and (old := OLD_AGGREGATE.fullmatch(name)):
            row = {**row, "run_name": old[1], "aggregate_name": old[2]}
        if row.get("aggregate_name") not in FITS:
            index = f"{row.get('family_index')} {row.get('per_family_instance_index')}"
            groups[member(row, "run_name", str) if "run_name" in row else name, index].append(row)
    return groups


def _benchmark(name: str, rows: Sequence[Row], context: Row) -> Benchmark:
    for row in rows:
        if row.get("error_occurred") or row.get("skipped"):
            raise TopsError(row.get("error_message") or row.get("skip_message") or "it failed")
    facts = texts({"google_benchmark": context.get("library_version")})
    samples = tuple(_seconds(row) for row in rows if not row.get("aggregate_name"))
    if samples:
        return Benchmark(name, samples, facts=facts)
    aggregates = {str(row["aggregate_name"]): row for row in rows}
    if "median" not in aggregates:
        raise TopsError("it has neither repetitions nor their median")
    median, deviation = aggregates["median"], aggregates.get("stddev", {}).get("real_time")
    seconds, count = _seconds(median), number(median.get("repetitions"))
    summary = mean_estimate(seconds, number(deviation) / number(median["real_time"]), count)
    return Benchmark(name, (seconds,), summary, facts=facts)


def _seconds(row: Row) -> float:
    """The CPU's time would leave out every wait for the GPU."""
    unit = member(row, "time_unit", str)
    if unit not in UNITS:
        raise TopsError(f"its time_unit is {unit!r}, and not one of {', '.join(UNITS)}")
    return positive("real_time", row.get("real_time"), UNITS[unit])
