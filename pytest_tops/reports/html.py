"""One page that needs no network, no other file and no script."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Sequence

import jinja2

from pytest_tops.gate.twins import laggards
from pytest_tops.gate.wording import describe_soak, slowdown_reasons
from pytest_tops.reports import (
    charts,
    details,
    failures,
    fleet,
    groups,
    output,
    phrases,
    summary,
    trends,
)
from pytest_tops.reports.advice import advice_on
from pytest_tops.reports.data import ReportData
from pytest_tops.reports.soak_charts import soak_charts
from pytest_tops.reports.summary import Row
from pytest_tops.text import printable

# The bars of change end at one of these. A larger change is cut off, but its figure is shown.
BAR_LIMITS = (0.05, 0.1, 0.2, 0.5, 1.0)


def write_report(path: Path, data: ReportData) -> None:
    output.write(path, render(data))


def render(data: ReportData) -> str:
    sections, changes = summary.sections_of(data), trends.changes_of(data)
    return (
        _environment()
        .get_template("page.html")
        .render(
            data=data,
            sections=sections,
            advice=advice_on(data, sections, changes),
            changes=changes,
            histories=trends.histories_of(data, sections, changes),
            names=phrases.short_names(data.run),
            groups=groups.outcomes_by_group(data.run.verdicts),
            limits=list(groups.limits_of(data.run)),
            runs=summary.runs_of(data),
            lagging={lag.entry.key for lag in laggards(data.run)},
        )
    )


@functools.lru_cache(maxsize=None)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pytest_tops.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        achieved=phrases.achieved,
        describe_run=phrases.describe_run,
        percent=phrases.percent,
        outcome=summary.outcome_of,
        describe_change=trends.in_words,
        arithmetic=phrases.arithmetic,
        describe_soak=describe_soak,
        slowdown_reasons=slowdown_reasons,
        bar_limit=_bar_limit,
    )
    environment.globals.update(
        charts=charts, details=details, failures=failures, fleet=fleet, soak_charts=soak_charts
    )
    return environment


def _shown(value: object) -> object:
    """Escapes the control characters in users' text. A macro's markup is a subclass of str."""
    return printable(value) if type(value) is str else value


def _bar_limit(rows: Sequence[Row]) -> float:
    largest = max(abs(size or 0) for row in rows for size in (row.change, *(row.parts or ())))
    return next((reach for reach in BAR_LIMITS if reach >= largest), BAR_LIMITS[-1])
