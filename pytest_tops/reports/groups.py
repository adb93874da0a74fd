"""The built-in suite's results by group, and notes on what it does not cover."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterable, Iterator, NamedTuple

from pytest_tops.gate.judge import NOT_GATED
from pytest_tops.reports.phrases import counted, is_not_gated, tone_of
from pytest_tops.results.run import LAUNCH_BLOCKING, Run, Verdict
from pytest_tops.results.suite import GROUPS, Group, group_of

NOT_COVERED = "A pass does not cover your own models, video decoding or the DLA."
NOT_COVERED_WITH_PROGRAMS = (
    "A pass does not cover video decoding or the DLA, unless your programs use them."
)


class GroupOutcome(NamedTuple):
    name: Group
    tone: str
    detail: str
    failed: bool = False


def group_of_verdict(verdict: Verdict) -> Group | None:
    """CUDA_LAUNCH_BLOCKING is a setting of the driver, whichever test it stops."""
    return "driver" if verdict.cause == LAUNCH_BLOCKING else group_of(verdict.id)


def place_of(group: Group | None) -> int:
    """Rows with no group come first, so that they are under no group's heading."""
    return GROUPS.index(group) if group else -1


def outcomes_by_group(verdicts: Iterable[Verdict]) -> list[GroupOutcome]:
    found: dict[Group | None, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        found[group_of_verdict(verdict)].append(verdict)
    return [_outcome(group, found[group]) for group in GROUPS if group in found]


def limits_of(run: Run) -> Iterator[str]:
    """The last lines of a report. There are none without the built-in suite."""
    newer = {verdict.id for verdict in run.verdicts if is_not_gated(verdict)}
    if newer:
        yield f"{counted(len(newer), 'built-in test')}: {NOT_GATED}."
    groups = set(map(group_of_verdict, run.verdicts)) - {None}
    if groups:
        yield NOT_COVERED_WITH_PROGRAMS if "programs" in groups else NOT_COVERED


def _outcome(group: Group, verdicts: list[Verdict]) -> GroupOutcome:
    red = [tone_of(verdict) for verdict in verdicts if verdict.failed]
    if red:
        tone = "slower" if "slower" in red else "open"
        return GroupOutcome(group, tone, f"{len(red)} of {len(verdicts)} FAILED", True)
    new = sum(verdict.status == "new" for verdict in verdicts)
    counts = {"passed": len(verdicts) - new, "not gated": new}
    detail = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    return GroupOutcome(group, "pass" if counts["passed"] else "unjudged", detail)
