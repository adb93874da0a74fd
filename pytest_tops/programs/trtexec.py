"""Reads the log of trtexec, from TensorRT 7 to 11. One log can hold several runs."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Iterator

from pytest_tops.errors import TopsError
from pytest_tops.programs import trtexec_exports
from pytest_tops.programs.report import SOLE_NAME, Benchmark, Report, positive, shortened, texts
from pytest_tops.programs.trtexec_layers import placement_in, profile_in
from pytest_tops.results.metrics import TAIL, THROUGHPUT
from pytest_tops.results.timing import MIN_CALLS_FOR_A_TAIL, Estimate

# A line begins with the time and the severity. Only the first and last lines of a run do not.
PREFIX = re.compile(r"^[ \t]*(?:\[[\d/:. -]+\] *)?(?:\[[VIWEF]\] ?)?(?:\[TRT\] ?)?", re.MULTILINE)
RESULT = re.compile(r"&&&& (RUNNING|PASSED|FAILED|WAIVED) ")
# These options change what is measured. Each has its label in the log, and its default in the
# releases that do not print it.
OPTIONS = {
    "batch": ("Batch", None),
    "streams": ("(?:Inference )?Streams", None),
    "idle_time": ("Idle time", "0ms"),
    "expose_dma": ("ExposeDMA", None),
    "data_transfers": ("Data transfers", "Enabled"),
    "spin_wait": ("Spin-wait", None),
    "multithreading": ("Multithreading", None),
    "cuda_graph": ("CUDA Graph", None),
}
BUILD_OPTIONS = {"precision": "Precision", "sparsity": "Sparsity"}
INPUT = re.compile(r"^(?:Created i|I)nput binding for \S+ with dimensions (\S+)", re.MULTILINE)
# TensorRT 7.1 still times a query that has failed, and says PASSED. Other errors can be harmless.
FAILED_QUERY = re.compile(r"FAILED_EXECUTION.*|Parameter check failed at: .{0,80}::enqueue.*")
NOT_TIMED = (
    "it passed, but timed nothing: leave out --skipInference, and give --dumpProfile and "
    "--exportProfile the option --separateProfileRun"
)


def read(text: str, errors: str = "") -> Report:
    runs = list(_runs("\n".join(map(str.rstrip, PREFIX.sub("", text).split("\n")))))
    if not runs:
        return trtexec_exports.read(text)
    report, build = Report(), ""
    for (outcome, log), following in zip(runs, [*(log for _, log in runs[1:]), ""]):
        # Only a build's log has the DLA's placement, so it counts for the run of its engine.
        engine, loaded = _value(log, "Save engine"), re.search(r"--loadEngine=(\S+)", following)
        only_builds = _value(log, "(?:Skip inference|Build only)") == "Enabled"
        is_loaded = engine and loaded and PurePath(engine).name == PurePath(loaded[1]).name
        if outcome == "PASSED" and only_builds and is_loaded:
            build = log
            continue
        name = report.name_for(SOLE_NAME)
        try:
            if outcome != "PASSED":
                raise TopsError(outcome)
            if failed := FAILED_QUERY.search(log) or FAILED_QUERY.search(errors):
                raise TopsError(f"it passed, but its queries failed ({failed[0]})")
            report.add(_benchmark(name, log, build or log))
        except TopsError as error:
            report.fail(name, error)
        build = ""
    return report


def _runs(text: str) -> Iterator[tuple[str, str]]:
    """Yields each run's outcome and log. The outcome is "PASSED", or else why it failed."""
    start, is_open = 0, False
    for mark in (*RESULT.finditer(text), None):
        word, end = (mark[1], mark.start()) if mark else ("RUNNING", len(text))
        if word != "RUNNING":
            yield word if word == "PASSED" else f"trtexec says {word}", text[start:end]
        elif is_open or "=== Performance summary" in text[start:end]:
            yield "its log has no closing line, so trtexec did not finish", text[start:end]
        start, is_open = end, word == "RUNNING"


def _benchmark(name: str, log: str, build_log: str) -> Benchmark:
    median, percentiles = _compute_times(log)
    found = re.findall(r"^Average on \d+ runs - GPU latency: (\S+) ms", log, re.MULTILINE)
    samples = tuple(positive("average GPU latency", each, 1e-3) for each in found)
    metrics: dict[str, Estimate | float] = {}
    if throughput := re.search(r"^[Tt]hroughput: (\S+) qps", log, re.MULTILINE):
        metrics[THROUGHPUT.name] = positive("throughput", throughput[1])
    if tail := percentiles.get("99"):
        queries = re.search(r"^Timing trace has (\d{1,12}) ", log, re.MULTILINE)
        # With few queries, the 99th percentile is little more than the slowest of them.
        enough = queries and int(queries[1]) >= MIN_CALLS_FOR_A_TAIL
        below = percentiles.get("95", median) if enough else median
        metrics[TAIL.name] = Estimate(tail, max(0, tail / below - 1))

    if _version(build_log) != _version(log):
        raise TopsError(f"its build's log is from TensorRT {_version(build_log)}: build it again")
    placement = placement_in(build_log)
    asks_for_a_dla = bool(re.match(r"\d", _value(log, "DLACore") or ""))
    on_a_dla = placement.dla_nodes if placement else asks_for_a_dla
    options = {key: _value(log, label) or usual for key, (label, usual) in OPTIONS.items()}
    if not _value(build_log, "Load engine"):  # An older release prints them even if it only loads.
        options.update({key: _value(build_log, label) for key, label in BUILD_OPTIONS.items()})
    if options["batch"] == "Explicit":  # Releases differ in which of the two is the default.
        options["batch"] = "1"
    options.update(on="dla" if on_a_dla else "gpu", inputs=" ".join(sorted(INPUT.findall(log))))
    return Benchmark(
        name,
        samples or (median,),
        Estimate(median, Estimate.of(samples).noise if samples else 0.0),
        metrics,
        texts(options),
        texts({"trtexec": _version(log)}),
        profile_in(log),
        placement if on_a_dla else None,
    )


def _compute_times(log: str) -> tuple[float, dict[str, float]]:
    """The median and the percentiles. A mean would follow a few slow queries."""
    # TensorRT 7 has one figure per line, under a heading.
    found = re.search(r"^GPU Compute(?: Time: (min = .*)|((?:\n+\w+: .*)+))", log, re.MULTILINE)
    if not found:
        raise TopsError(NOT_TIMED)
    figures = found[1] or found[2]
    median = re.search(r"median(?: =|:) (\S+) ms", figures)
    if not median:
        raise TopsError(f"its GPU compute time has no median: {shortened(figures)}")
    percentiles = dict(re.findall(r"percentile\(([\d.]+)%\) = (\S+) ms", figures))
    percentiles.update((k, v) for v, k in re.findall(r"percentile: (\S+) ms at ([\d.]+)%", figures))
    times = {key: positive("percentile", value, 1e-3) for key, value in percentiles.items()}
    return positive("median GPU compute time", median[1], 1e-3), times


def _version(log: str) -> str | None:
    """TensorRT 7 prints none. In the first line, 8.5.2 is v8502 and 10.3.0 is v100300."""
    short = re.search(r"\[TensorRT v(?:(\d)(\d)(\d\d)|(\d\d)(\d\d)(\d\d))\]", log)
    from_the_first_line = short and ".".join(str(int(part)) for part in short.groups() if part)
    return _value(log, "TensorRT version") or from_the_first_line


def _value(log: str, label: str) -> str | None:
    found = re.search(rf"^{label}: *(.*)", log, re.MULTILINE)
    return found[1] if found else None
