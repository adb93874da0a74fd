"""Reads llama-bench's default table, or its JSON. A call is one token."""

from __future__ import annotations

import re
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
    relative_deviation,
    texts,
)

HOST_BACKENDS = {"CPU", "BLAS", "RPC", "ZENDNN"}
USUAL_REPETITIONS = 5  # The table does not say how many there were.
NO_GPU = "failed to initialize CUDA"  # The table says CUDA even then.
SETTINGS = ("n_threads", "n_gpu_layers", "n_batch", "n_ubatch", "type_k", "type_v", "flash_attn")
RATE = re.compile(r"([\d.]+) *(?:\+/?-|[^\w\s.,]+) *([\d.]+)")


def read(text: str, errors: str = "") -> Report:
    report = Report()
    lists = ([each] if isinstance(each, dict) else each for each in json_documents(text))
    for row in (row for rows in lists for row in rows):
        report.add(_from_json(report.name_for(_name_of(row)), row))
    if not report.benchmarks:
        _read_tables(text, report, found_no_gpu=NO_GPU in errors or NO_GPU in text)
    if not report.benchmarks:
        raise TopsError("it has no results, in a table or in JSON")
    return report


def _name_of(row: object) -> str:
    """Returns the name that the table would show, such as pp512."""
    prompt, generated = member(row, "n_prompt", int), member(row, "n_gen", int)
    name = "+".join(
        f"{kind}{count}" for kind, count in (("pp", prompt), ("tg", generated)) if count
    )
    depth = isinstance(row, dict) and row.get("n_depth")
    return f"{name}@d{depth}" if depth else name


def _from_json(name: str, row: Mapping[str, Any]) -> Benchmark:
    seconds = 1 / positive("avg_ts", row.get("avg_ts"))
    rates = [positive("samples_ts", rate) for rate in member(row, "samples_ts", list)]
    size = positive("model_size", row.get("model_size"))
    on = _processor(row.get("backends", "CUDA"), row.get("n_gpu_layers"), row.get("devices"))
    options = {
        # `n_gpu_layers` is only what was asked for, and a CUDA build can find no GPU.
        "on": on if member(row, "gpu_info", str) else "cpu",
        # The size stands for the model, since releases describe one model in different words.
        "size": f"{size / 2**20:.2f} MiB" if size < 2**30 else f"{size / 2**30:.2f} GiB",
    }
    facts = {
        "llama.cpp": row.get("build_commit"),
        "llama.cpp backend": row.get("backends"),
        "llama.cpp model": row.get("model_type"),
        **{f"llama.cpp {key}": row.get(key) for key in SETTINGS},
    }
    return Benchmark(
        name,
        tuple(1 / rate for rate in rates) or (seconds,),
        mean_estimate(seconds, relative_deviation(rates), len(rates)),
        options=texts(options),
        facts=texts(facts),
    )


def _read_tables(text: str, report: Report, found_no_gpu: bool) -> None:
    """The columns depend on the options. The line with the build closes a table."""
    headings: list[str] = []
    rows: list[dict[str, str]] = []
    for line in map(str.strip, text.split("\n")):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if {"test", "t/s"} <= set(map(str.lower, cells)):
            if headings:
                break
            headings = list(map(str.lower, cells))
        elif headings and line.startswith("|") and line.strip("|-: "):
            if len(cells) != len(headings):
                raise TopsError(f"a row of its table has {len(cells)} of {len(headings)} columns")
            rows.append(dict(zip(headings, cells)))
        elif headings and (build := re.match(r"build: +(\w+)", line, re.IGNORECASE)):
            for row in rows:
                name = report.name_for("".join(row["test"].split()))
                report.add(_from_table(name, row, build[1], found_no_gpu))
            headings, rows = [], []
    if headings:
        raise TopsError("its table has no closing line (build: ...), so the program did not finish")


def _from_table(name: str, row: Mapping[str, str], build: str, found_no_gpu: bool) -> Benchmark:
    found = RATE.fullmatch(row["t/s"])
    rate = positive("t/s", found[1] if found else row["t/s"])
    deviation = number(found[2]) / rate if found else 0.0
    on = _processor(row["backend"], row.get("ngl"), row.get("dev")) if "backend" in row else None
    return Benchmark(
        name,
        (1 / rate,),
        mean_estimate(1 / rate, deviation, USUAL_REPETITIONS),
        options=texts({"on": "cpu" if found_no_gpu else on, "size": row.get("size")}),
        facts=texts(
            {"llama.cpp": build, **{f"llama.cpp {k}": row.get(k) for k in ("backend", "model")}}
        ),
    )


def _processor(backends: object, gpu_layers: object, devices: object) -> str:
    has_a_gpu = set(re.findall(r"\w+", str(backends).upper())) - HOST_BACKENDS
    return "gpu" if has_a_gpu and number(gpu_layers) != 0 and devices != "none" else "cpu"
