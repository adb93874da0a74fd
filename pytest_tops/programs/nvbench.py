"""Reads what NVBench prints with `--json stdout`."""

from __future__ import annotations

from typing import Any, Mapping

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

# NVBench reports an exception as a skip. Only the reason shows that the skip is a failure.
FAILURES = ("Unexpected error", "Skipped because a previous state")
# A state can have several of these measurements, each on its processor. The first one counts.
MEASUREMENTS = {"cold": "gpu", "batch": "gpu", "cpu_only": "cpu"}


def read(text: str, errors: str = "") -> Report:
    report = Report()
    documents = [each for each in json_documents(text) if "benchmarks" in each]
    if not documents:
        raise TopsError("it has no results in JSON: add --json stdout to the command")
    for document in documents:
        version = member(member(document, "meta", dict), "version", dict)
        facts = texts({"nvbench": member(version, "nvbench", dict).get("string")})
        for benchmark in member(document, "benchmarks", list):
            for state in _items(benchmark, "states"):
                axes = [axis for axis in member(state, "name", str).split() if axis != "Device=0"]
                name = report.name_for("/".join([member(benchmark, "name", str), *axes]))
                try:
                    if not state.get("is_skipped"):
                        report.add(_benchmark(name, state, facts))
                    elif member(state, "skip_reason", str).startswith(FAILURES):
                        report.fail(name, state["skip_reason"])
                except TopsError as error:
                    report.fail(name, error)
    return report


def _benchmark(name: str, state: Mapping[str, Any], facts: Mapping[str, str]) -> Benchmark:
    """It takes the mean, since only newer releases give a median."""
    values = {
        member(summary, "tag", str): item.get("value")
        for summary in _items(state, "summaries")
        for item in _items(summary, "data")
        if member(item, "name", str) == "value"
    }
    for kind, processor in MEASUREMENTS.items():
        time = f"nv/{kind}/time/{processor}"
        if f"{time}/mean" in values:
            seconds = positive("time", values[f"{time}/mean"])
            deviation = values.get(f"{time}/stdev/relative")
            count = values.get(f"nv/{kind}/sample_size")
            summary = mean_estimate(seconds, number(deviation), number(count))
            options = {"on": processor, "measurement": kind}
            return Benchmark(name, (seconds,), summary, options=options, facts=facts)
    raise TopsError("it was not timed")


def _items(parent: object, key: str) -> list[Any]:
    """NVBench leaves an empty list out, or writes null for it."""
    return [] if isinstance(parent, dict) and parent.get(key) is None else member(parent, key, list)
