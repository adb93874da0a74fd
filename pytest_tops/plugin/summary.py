"""Our section at the end of pytest's output."""

from __future__ import annotations

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Iterator

import pytest

from pytest_tops.gate.runs import judged_against
from pytest_tops.plugin import options, resolved, workers
from pytest_tops.reports import terminal
from pytest_tops.results.run import Run
from pytest_tops.results.update import Update


def show(reporter: pytest.TerminalReporter, run: Run, update: Update | None) -> None:
    config = reporter.config
    width, verbosity = config.get_terminal_writer().fullwidth, config.getoption("verbose")
    settings = resolved.usable_settings(config)
    labels, caveats = settings.labels, judged_against(settings.twin)
    *table, totals = terminal.table(run, width, accepting_command(config), verbosity, caveats)
    reporter.section("tops")
    top = [*_settings(config, width), *(f"{key}={value}" for key, value in labels.items())]
    for line in (*terminal.fitted(map(terminal.Line, top), width), *table):
        reporter.line(line.text, red=line.failed)
    reporter.line(totals.text, red=run.failed, green=not run.failed)
    if update:
        path = Path(os.path.relpath(update.path, config.invocation_params.dir))
        for line in terminal.update(replace(update, path=path), width, verbosity):
            reporter.line(line.text, red=line.failed)
    for line in terminal.limits(run, width):
        reporter.line(line.text)


def accepting_command(config: pytest.Config) -> str:
    """This run's own command line, as an update."""
    words = [str(word) for word in config.invocation_params.args]
    program = ["pytest"]
    if options.BUILT_IN_SUITE in words:
        program, words = ["pytest-tops", "run"], words[words.index(options.BUILT_IN_SUITE) + 1 :]
    elif Path(sys.argv[0]).name == "__main__.py":  # This puts the current folder on the path.
        program = [Path(sys.executable).name, "-m", "pytest"]
    return shlex.join([*program, *options.with_more(words, ["--tops-update"])])


def _settings(config: pytest.Config, width: int) -> Iterator[str]:
    statuses = workers.statuses_of(config).values()
    settings = {
        workers.target_of(each): each["description"] for each in statuses if "description" in each
    }
    for target, (title, state) in settings.items():
        if target and target.device == "cpu" and resolved.usable_settings(config).device is None:
            yield "No GPU was found, so this run times the cpu device"
        if target and target.unit:
            title = f"Unit {target.unit}: {title}"
        yield from [f"{title} {state}"] if len(title) + len(state) < width else (title, state)
