"""`pytest-tops report`: a page, a summary or exports, from result files."""

from __future__ import annotations

import argparse
import contextlib
import shutil
from pathlib import Path
from typing import Callable, Iterator

from pytest_tops.cli.compare import add_rules, rules_of, without_the_baseline
from pytest_tops.errors import TopsError
from pytest_tops.reports import exports, html, markdown, output, terminal
from pytest_tops.reports.csv_export import csv
from pytest_tops.reports.data import File, ReportData, report_data
from pytest_tops.reports.notes import lag_notes
from pytest_tops.reports.phrases import short_names
from pytest_tops.reports.summary import caveats_of, outcome_of
from pytest_tops.results.files import read_run, read_runs
from pytest_tops.results.overwriting import check_outputs
from pytest_tops.results.run import Run, refusal
from pytest_tops.text import for_a_log

FORMATS: dict[str, tuple[str, Callable[[Path, ReportData], None]]] = {
    "--html": ("write a page that opens offline", html.write_report),
    "--bencher": (
        "write Bencher Metric Format",
        lambda path, data: output.write(path, exports.bencher(data.run)),
    ),
    "--github-benchmark": (
        "write github-action-benchmark's customBiggerIsBetter",
        lambda path, data: output.write(path, exports.github_benchmark(data.run)),
    ),
    "--csv": (
        "write a row per run, measurement and metric",
        lambda path, data: output.write(path, csv(data.files)),
    ),
    # Last, since what is appended cannot be taken back if another file fails.
    "--markdown": (
        "write a summary, or append it if F is $GITHUB_STEP_SUMMARY",
        markdown.write_report,
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="results; those of release 0.1 oldest first",
    )
    parser.add_argument(
        "--baseline", metavar="F", type=Path, help="judge by F (default: each target's first run)"
    )
    for flag, (text, _) in FORMATS.items():
        parser.add_argument(flag, dest=flag, metavar="F", type=Path, help=text)
    add_rules(parser)
    parser.epilog = (
        "A target's newest results are judged as by compare. A file with nothing to compare "
        "with keeps its own verdicts. Exits 1 if anything is red, and 2 on bad input."
    )


def main(arguments: argparse.Namespace) -> int:
    paths = {flag: path for flag in FORMATS if (path := getattr(arguments, flag))}
    inputs = filter(None, (arguments.baseline, *arguments.files))
    outputs = check_outputs(paths, dict.fromkeys(inputs, "being read"))
    try:
        outputs.require_all()
        data = _data(arguments)
        for flag, path in paths.items():
            FORMATS[flag][1](path, data)
    except TopsError as error:
        # No green page, of this run or an earlier one, may be left for the CI server to publish.
        for flag, path in outputs.safe.items():
            with contextlib.suppress(TopsError):
                FORMATS[flag][1](path, ReportData(Run(verdicts=(refusal(error),))))
        raise
    for line in _lines(data, with_a_table=not paths):
        print(line.text)
    if paths:
        print(for_a_log(f"Wrote the {data.kind} to {', '.join(map(str, paths.values()))}"))
    return int(data.run.failed)


def _lines(data: ReportData, with_a_table: bool) -> Iterator[terminal.Line]:
    run, width = data.run, shutil.get_terminal_size().columns
    names, (_, title, detail) = short_names(run), outcome_of(run)
    yield from terminal.failures(run, width)
    if with_a_table:
        yield from terminal.rows(run, names, width)
    yield from terminal.fitted(
        map(terminal.Line, (*lag_notes(run, names), *caveats_of(data))), width
    )
    yield from terminal.groups(run, width)
    yield from terminal.fitted([terminal.Line(f"{title} ({detail})")], width)
    yield from terminal.limits(run, width)


def _data(arguments: argparse.Namespace) -> ReportData:
    rules, runs, baseline = rules_of(arguments), read_runs(arguments.files), None
    if arguments.baseline:
        baseline = File(str(arguments.baseline), read_run(arguments.baseline))
        runs = without_the_baseline(runs, arguments.baseline, baseline.run)
    return report_data([File(*each) for each in runs.items()], rules, baseline)
