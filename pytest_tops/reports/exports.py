"""Figures for tools that chart them over time: Bencher and github-action-benchmark."""

from __future__ import annotations

import hashlib
import json
from typing import Iterator

from pytest_tops.gate.wording import format_clock
from pytest_tops.reports.phrases import metrics_in_words, percent
from pytest_tops.results.measurement import VALUE, Measurement, is_timed
from pytest_tops.results.metrics import SECONDS
from pytest_tops.results.rounding import significant
from pytest_tops.results.run import Run
from pytest_tops.text import printable

MAX_NAME_BYTES = 1024  # Bencher's limit.


def bencher(run: Run) -> str:
    """Bencher Metric Format. Its `latency` is in nanoseconds, and `throughput` is per second."""
    benchmarks = {
        name: {
            measure: {
                "value": significant(value),
                **(_bounds(value, noise) if measurement.timing.noise_is_known else {}),
            }
            for measure, value, noise in _measures(measurement)
        }
        for name, measurement in _named(run)
    }
    return json.dumps(benchmarks, indent=2) + "\n"


def github_benchmark(run: Run) -> str:
    """For `tool: customBiggerIsBetter`, which compares bare numbers, so units are fixed."""
    results = []
    for name, measurement in _named(run):
        value, unit = _main_figure(measurement)
        sol, clock_hz = measurement.sol, measurement.clock_hz
        extras = [
            f"SOL {percent(sol)}" if sol else "",
            format_clock(clock_hz) if clock_hz else "",
            metrics_in_words(measurement),
            "" if is_timed(measurement) else f"{measurement.metrics[VALUE].better} is better",
        ]
        noise = significant(abs(value) * measurement.timing.seconds.noise, 2)
        results.append(
            {
                "name": name,
                "unit": printable(unit),
                "value": significant(value),
                "range": f"± {noise}" if measurement.timing.noise_is_known else "noise unknown",
                "extra": ", ".join(filter(None, extras)),
            }
        )
    return json.dumps(results, indent=2) + "\n"


def _bounds(value: float, noise: float) -> dict[str, float]:
    return {
        "lower_value": significant(value / (1 + noise)),
        "upper_value": significant(value * (1 + noise)),
    }


def _measures(measurement: Measurement) -> Iterator[tuple[str, float, float]]:
    """Each name, value and noise. The other metrics keep the names and units of a result file."""
    for name, metric in measurement.metrics.items():
        if name != SECONDS.name:
            yield name, metric.value, measurement.noise.get(name, 0)
    speeds = {
        "latency": measurement.seconds * 1e9 if is_timed(measurement) else None,
        "throughput": measurement.ops_per_second,
        "bandwidth": measurement.bytes_per_second,
        "sol": measurement.sol,
    }
    noise = measurement.timing.seconds.noise
    yield from ((name, value, noise) for name, value in speeds.items() if value is not None)


def _main_figure(measurement: Measurement) -> tuple[float, str]:
    if not is_timed(measurement):
        return measurement.metrics[VALUE][:2]
    if measurement.ops_per_second is not None:
        return measurement.ops_per_second / 1e12, "TOPS"
    if measurement.bytes_per_second is not None:
        return measurement.bytes_per_second / 1e9, "GB/s"
    return 1 / measurement.seconds, "calls/s"


def _named(run: Run) -> Iterator[tuple[str, Measurement]]:
    # The figures of a test that broke would become the standard for the next run's.
    broken = {(target, v.id) for target, v, _ in run.judged() if v.status == "error"}
    # In a run with verdicts, an entry without one is a baseline's entry that got no result.
    left_out = {entry.key for entry in run.unjudged()} if run.verdicts else set()
    for entry in run.entries:
        if entry.key in left_out:
            continue
        if broken.isdisjoint([(entry.target, entry.id), (entry.target, entry.test)]):
            # Bencher's format has no place for a unit, and a new unit must begin a new series.
            number = entry.measurement.metrics.get(VALUE)
            unit = f", in {number.unit}" if number and number.unit else ""
            yield _shortened(printable(f"{entry.id} on {entry.target}{unit}")), entry.measurement


def _shortened(name: str) -> str:
    data = name.encode()
    if len(data) <= MAX_NAME_BYTES:
        return name
    ending = f"...{hashlib.sha256(data).hexdigest()[:12]}"
    return data[: MAX_NAME_BYTES - len(ending)].decode(errors="ignore") + ending
