"""`pytest-tops history`: the run at which each measurement changed, from result files."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any, Iterator, Sequence

from pytest_tops.gate.change_points import MIN_POINTS
from pytest_tops.gate.history import Change, changes_in, describe_change, not_compared
from pytest_tops.results.document import target_fields
from pytest_tops.results.files import copies_among, read_runs
from pytest_tops.results.order import in_time_order
from pytest_tops.results.rounding import FRACTION_PLACES
from pytest_tops.results.run import Run
from pytest_tops.text import for_a_log, json_for_a_log, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="results of many runs")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.epilog = (
        "Files are ordered by the time of their runs. One without a time keeps its place. "
        "Exits 0 whatever it finds, and 2 on bad input."
    )


def main(arguments: argparse.Namespace) -> int:
    runs = read_runs(arguments.files)
    # Files with no header are all kept, since two versions of a baseline may be equal.
    for copy in copies_among((name, run) for name, run in runs.items() if run.header):
        del runs[copy]
    files = in_time_order(list(runs.items()), lambda file: file[1].header)
    changes = changes_in(files)
    print(_json(changes) if arguments.json else for_a_log("\n".join(_lines(changes, files))))
    return 0


def _lines(changes: Sequence[Change], files: Sequence[tuple[str, Run]]) -> Iterator[str]:
    if len(files) < MIN_POINTS:
        yield f"A history needs at least {MIN_POINTS} runs; `pytest-tops compare` judges fewer."
        return
    for (identity, target), group in groupby(changes, key=lambda each: (each.id, each.target)):
        yield printable(f"{identity} on {target}")
        yield from (f"  {describe_change(each)}" for each in group)
    yield from map(printable, not_compared(files))
    if undated := sum(run.header is None for _, run in files):
        yield f"Files with no time ({undated}) keep the given order: name them oldest first."
    found = {0: "No change", 1: "1 change"}.get(len(changes), f"{len(changes)} changes")
    yield f"{found} in {len(files)} runs. A step must last three runs, or two at either end."


def _json(changes: Sequence[Change]) -> str:
    return json_for_a_log({"changes": list(map(_fields, changes))})


def _fields(change: Change) -> dict[str, Any]:
    return {
        "id": change.id,
        "kind": change.kind,
        "file": change.file,
        "change": round(change.change, FRACTION_PLACES),
        "metric": change.metric,
        **target_fields(change.target),
        "run": change.header and asdict(change.header),
        "stack": change.stack,
    }
