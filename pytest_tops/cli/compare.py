"""`pytest-tops compare`: verdicts from result files, with no GPU."""

from __future__ import annotations

import argparse
import shlex
import shutil
from pathlib import Path
from typing import Mapping, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.gate.expectation import fraction
from pytest_tops.gate.gaps import Absence
from pytest_tops.gate.runs import Rules, compare_files, judged_against
from pytest_tops.gate.shards import before_the_newest_run
from pytest_tops.gate.twins import laggards
from pytest_tops.reports import junit, terminal
from pytest_tops.results.document import target_fields, verdict_to_document
from pytest_tops.results.files import copies_among, is_a_copy, read_run, read_runs
from pytest_tops.results.overwriting import check_outputs, same_file
from pytest_tops.results.rounding import FRACTION_PLACES
from pytest_tops.results.run import Run, refusal
from pytest_tops.results.selection import is_built_in
from pytest_tops.text import json_for_a_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="a baseline, or a --tops-json file")
    parser.add_argument("new", metavar="NEW", type=Path, nargs="+", help="the results to judge")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--junit", metavar="FILE", type=Path, help="write a test case per verdict")
    add_rules(parser)


def add_rules(parser: argparse.ArgumentParser) -> None:
    """The options that `report` has too."""
    parser.add_argument(
        "--tolerance",
        metavar="T",
        help="the smallest loss that fails, as 2%% or 0.02; a test's own tolerance still wins "
        "(default: that of the run being judged)",
    )
    for flag, text in {
        "--strict": "fail what the baseline has no entry for",
        "--require-all": "fail if any target or entry of the baseline has no result",
        "--fail-lagging": "fail if a unit is slower than its twins",
    }.items():
        parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument(
        "--against", metavar="UNIT", help="judge every board by this unit's entries in the baseline"
    )


def rules_of(arguments: argparse.Namespace) -> Rules:
    tolerance = None if arguments.tolerance is None else fraction("tolerance", arguments.tolerance)
    against = arguments.against and arguments.against.strip()
    if against == "":  # An unset shell variable must not change what is judged.
        raise TopsError("--against must name a unit")
    return Rules(
        tolerance, arguments.strict, arguments.require_all, arguments.fail_lagging, against
    )


def without_the_baseline(runs: Mapping[str, Run], path: Path, stored: Run) -> dict[str, Run]:
    """A shell's `*` can match the baseline or a copy, whose entries would hide an absent board."""
    results = {
        name: run
        for name, run in runs.items()
        if not (same_file(Path(name), path) or is_a_copy(run, stored))
    }
    if not results:
        absent = ", ".join(map(str, stored.targets)) or "none"
        raise TopsError(
            f"there is no result to judge, only the baseline or a copy of it. Absent: {absent}"
        )
    return results


def main(arguments: argparse.Namespace) -> int:
    report = arguments.junit
    inputs = dict.fromkeys((arguments.old, *arguments.new), "being compared")
    check_outputs({"--junit": report} if report else {}, inputs).require_all()
    try:
        rules, old = rules_of(arguments), read_run(arguments.old)
        new = read_runs(arguments.new)
        if rules.require_all:  # Without it, a file may be compared with itself.
            new = without_the_baseline(new, arguments.old, old)
        for name in copies_among(new.items()):  # A copy would count as another board.
            del new[name]
        comparison = compare_files(old, new, rules, before_the_newest_run(new))
        run = comparison.enforced(rules)
    except TopsError as error:
        if report:  # An earlier run's green report must not be left for the CI server to find.
            junit.write_report(report, Run(verdicts=(refusal(error),)))
        raise
    if report:
        junit.write_report(report, run)
    if arguments.json:
        print(_json(run, comparison.absent))
    else:
        print(
            _text(run, [*judged_against(rules.against), *comparison.absences(rules)], arguments.old)
        )
    return int(run.failed)


def _text(run: Run, caveats: Sequence[str], baseline: Path) -> str:
    width = shutil.get_terminal_size().columns
    table = terminal.table(run, width, _update(run, baseline), caveats=caveats)
    lines = (*terminal.failures(run, width), *table, *terminal.limits(run, width))
    return "\n".join(line.text for line in lines)


def _update(run: Run, baseline: Path) -> str:
    """The command that stores the same suite under the same target."""
    built_in = all(is_built_in(entry.test) for entry in run.entries)
    words = [*(["pytest-tops", "run"] if built_in else ["pytest"]), f"--tops-baseline={baseline}"]
    if len(run.targets) == 1:
        device, power_mode, unit = run.targets[0]
        words += ["--tops-device=cpu"] * (device == "cpu")
        words += [f"--tops-power-mode={power_mode}"] * (power_mode != "top")
        words += [f"--tops-unit={unit}"] * bool(unit)
    return shlex.join([*words, "--tops-update"])


def _json(run: Run, absent: Sequence[Absence]) -> str:
    lagging = [
        {
            "id": lag.entry.id,
            "cause": lag.cause,
            "change": round(lag.change, FRACTION_PLACES),
            **target_fields(lag.entry.target),
        }
        for lag in laggards(run)
    ]
    document = {
        "verdicts": list(map(verdict_to_document, run.verdicts)),
        "left_out": sorted(run.left_out),
        "lagging": lagging,
        "absent": [{**target_fields(each.target), "ids": each.ids} for each in absent],
    }
    return json_for_a_log(document)
