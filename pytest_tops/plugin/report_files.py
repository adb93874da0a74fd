"""The run's report files. They are red from its start, so no earlier green file stays."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import subprocess
import uuid
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Mapping, NamedTuple

import pytest

from pytest_tops.errors import TopsError
from pytest_tops.plugin import options, resolved, workers
from pytest_tops.reports import junit, output
from pytest_tops.results.files import write_run
from pytest_tops.results.run import RUN_ID, Entry, Header, Run, Verdict, refusal
from pytest_tops.text import for_a_log

INTERRUPTED = Verdict(RUN_ID, "error", "interrupted", "the run stopped before its end")
_HEADER = pytest.StashKey[Header]()


class _Baseline(NamedTuple):
    entries: tuple[Entry, ...] = ()
    against: str | None = None


def not_written(reason: object) -> Verdict:
    return Verdict(f"{RUN_ID}::report", "error", "not-written", str(reason))


def write_reports(config: pytest.Config, run: Run) -> Verdict | None:
    """A report that cannot be written gives a verdict, which the other reports then include."""
    reports, baseline = _replaceable(config), _baseline(config, run)
    run = replace(run, header=_header(config))
    fault = _write_each(reports, run, baseline)
    if fault:
        run = replace(run, verdicts=(*run.verdicts, fault))
        _write_each(reports, run, baseline)
    summary = resolved.usable_settings(config).reports.get("markdown")
    if summary and "markdown" not in reports:
        return _write_each({"markdown": summary}, run, baseline) or fault
    return fault


def write_red_reports(config: pytest.Config) -> Verdict | None:
    """Writes red reports, for a run that may never reach its end."""
    run = Run(verdicts=(INTERRUPTED,), header=_header(config))
    _replace_pytests_report(config, run)
    return _write_each(_replaceable(config), run, _Baseline())


def refuse_before_the_session(config: pytest.Config, message: str) -> None:
    run = Run(verdicts=(refusal(message),))
    _replace_pytests_report(config, run)
    write_reports(config, run)


def guard_against_junitxml(config: pytest.Config) -> None:
    """Once its session has begun, pytest writes that file whatever happens."""
    path = _pytests_report(config)
    for message in resolved.usable_settings(config).outputs(path).refusals:
        refuse_before_the_session(config, message)
        raise pytest.UsageError(for_a_log(f"pytest-tops: {message}"))


def _header(config: pytest.Config) -> Header | None:
    settings = resolved.usable_settings(config)
    if settings.reports and _HEADER not in config.stash:
        built_in = options.runs_the_built_in_suite(config)
        config.stash[_HEADER] = Header(
            id=str(uuid.uuid4()),
            time=datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            commit=_commit(config.invocation_params.dir if built_in else config.rootpath),
            labels=settings.labels,
            version=importlib.metadata.version("pytest-tops"),
        )
    return config.stash.get(_HEADER, None)


def _commit(folder: Path) -> str | None:
    try:
        command = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):  # A freshly flashed board may have no git.
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def _replaceable(config: pytest.Config) -> dict[str, Path]:
    """All reports but GitHub's summary. That is appended to, so it is written only once."""
    return {
        name: path
        for name, path in resolved.usable_settings(config).reports.items()
        if not (name == "markdown" and output.is_step_summary(path))
    }


def _baseline(config: pytest.Config, run: Run) -> _Baseline:
    with contextlib.suppress(TopsError):  # The run was refused for this.
        settings = resolved.settings_of(config)
        if settings.compares:
            return _Baseline(workers.entries_for(config, run.targets), settings.twin)
    return _Baseline()


def _write_each(reports: Mapping[str, Path], run: Run, baseline: _Baseline) -> Verdict | None:
    faults = []
    for name, path in reports.items():
        try:
            _write(name, path, run, baseline)
        except TopsError as error:
            faults.append(str(error))
    return not_written("; ".join(faults)) if faults else None


def _write(name: str, path: Path, run: Run, baseline: _Baseline) -> None:
    if name == "json":
        write_run(path, run)
    elif name == "junit":
        junit.write_report(path, run)
    else:
        from pytest_tops.reports import data, html, markdown  # They bring in Jinja.

        write_report = html.write_report if name == "html" else markdown.write_report
        write_report(path, data.ReportData.of_run(run, *baseline))


def _replace_pytests_report(config: pytest.Config, run: Run) -> None:
    path = _pytests_report(config)
    if path and "--junitxml" in resolved.usable_settings(config).outputs(path).safe:
        with contextlib.suppress(TopsError):  # pytest will report this.
            junit.write_report(path, run)


def _pytests_report(config: pytest.Config) -> Path | None:
    name = getattr(options.parsed(config), "xmlpath", None)
    expanded = name and os.path.expanduser(os.path.expandvars(name))  # noqa: PTH111
    return config.invocation_params.dir / expanded if expanded else None
