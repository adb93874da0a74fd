"""The red verdicts, worst first, with their causes in plain words."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Sequence

from pytest_tops.gate.judge import WORST_FIRST
from pytest_tops.reports.summary import Row, Section
from pytest_tops.results.measurement import value_of
from pytest_tops.results.metrics import KERNELS, METRICS, SECONDS
from pytest_tops.results.run import SLOWER, Finding, Verdict
from pytest_tops.text import printable, printable_lines

# Each cause has a few words for a table, and a sentence. A cause that is not here needs neither,
# since its message is already plain.
CAUSES = {
    "clock": ("the GPU's clock", "The GPU ran at a lower clock, which points to power or heat."),
    "memory-clock": (
        "the memory's clock",
        "The memory ran at a lower clock, which points to the power mode.",
    ),
    "efficiency": (
        "the software",
        "The clock does not explain it, which points to software, such as a driver or library.",
    ),
    "unknown": ("not known", "The cause is not known, since no clock reading shows it."),
    "host": (
        "the CPU's side",
        "The time was lost outside the GPU, which points to the framework or the CPU.",
    ),
    "memory": ("memory use", "The work needs more memory."),
    "first-call": ("start-up", "Starting takes longer, which points to compiling or loading."),
    "tail": ("the slowest calls", "Some calls stall, which points to other load or the CPU."),
    "energy": ("energy use", "Each call takes more energy."),
    "output": ("a different result", "The work returns something else, so check its precision."),
    "throughput": (
        "transfers or the CPU",
        "Fewer queries finish per second, which points to transfers or the CPU.",
    ),
    "fallback": (
        "a fallback",
        "Work has moved from the DLA to the GPU, or from the GPU to the CPU.",
    ),
    "metric": ("the test's own number", "The test itself reports this number."),
    "noise": ("noise", "The measurements vary too much to tell, so run it on a quiet machine."),
    "workload": ("other work", "The test no longer does the same work as in the baseline."),
    "launch-blocking": ("CUDA_LAUNCH_BLOCKING", "The suite stopped, since it cannot time the GPU."),
    "absent": ("no result", "Check that the board is up, and that its job ran with the others."),
    "lagging": ("this board", "The same kind of board does better, which points to this one."),
}
METHODS = {
    "graph": "as a CUDA graph",
    "eager": "without waiting for the GPU",
    "drained": "with a wait for the whole GPU",
    "end-to-end": "from end to end",
    "host": "on the CPU",
}
_CAUSE = re.compile(f"; cause: ({'|'.join(CAUSES)})(?=;|$)")
_METHOD_CHANGE = re.compile(r"timing ({0}) -> ({0})".format("|".join(METHODS)))
_RATIOS_OF_SPEED = {SECONDS.name, KERNELS.name, *(m.name for m in METRICS if m.better == "higher")}


@dataclass(frozen=True)
class Failure:
    section: Section
    row: Row
    verdict: Verdict

    @property
    def lines(self) -> list[str]:
        return plain_message(self.row)

    @property
    def needs_its_target(self) -> bool:
        """Whether the message leaves out the target that it is about."""
        return bool(self.section.target) and self.verdict.cause not in ("absent", "lagging")

    @property
    def why(self) -> str:
        """A sentence with none of the user's text, or nothing."""
        if self.verdict.status == "below-floor" and self.verdict.cause == "unknown":
            return ""  # A missed limit has this cause, whatever the sensors read.
        return CAUSES.get(self.verdict.cause or "", ("", ""))[1]


def failures_in(sections: Sequence[Section]) -> list[Failure]:
    """A changed output is the worst, then the largest loss. What was not judged comes last."""

    def rank(failure: Failure) -> tuple[object, ...]:
        verdict = failure.verdict
        return (
            verdict.status not in SLOWER,
            verdict.cause not in ("output", "absent"),
            -_severity(failure.row, verdict),
            WORST_FIRST.index(verdict.status),
        )

    rows = ((section, row) for section in sections for row in section.rows if row.failed)
    return sorted((Failure(s, row, row.verdict) for s, row in rows if row.verdict), key=rank)


def plain_cause(row: Row) -> str:
    """A later release's cause is text from a file, so only its letters are kept."""
    cause = (row.verdict.cause if row.verdict else None) or ""
    return CAUSES[cause][0] if cause in CAUSES else re.sub("[^a-z]", " ", cause)


def plain_message(row: Row) -> list[str]:
    """The message's lines. The first loses its cause, which `Failure.why` gives."""
    headline, *rest = lines = printable_lines(row.message)
    if row.verdict is None or row.verdict.of_a_failed_test:  # That text is the test's own.
        return lines
    again = f"{printable(row.verdict.id)} regressed: "
    rest = [f"  {'also':<10}  {x[len(again) :]}" if x.startswith(again) else x for x in rest]
    return [in_plain_words(line) for line in (_CAUSE.sub("", headline), *rest)]


def in_plain_words(text: str) -> str:
    """Replaces the short names of causes and timing methods.

    It works on the text, since a result file keeps a message and not its parts.
    """
    text = _CAUSE.sub(lambda found: f"; cause: {CAUSES[found[1]][0]}", text)
    return _METHOD_CHANGE.sub(lambda found: method_change(*found.groups()), text)


def method_change(before: str, now: str) -> str:
    if (before, now) == ("eager", "drained"):
        return "the work now waits for the GPU or uses other streams"
    return f"it is now timed {METHODS.get(now, now)}, and was timed {METHODS.get(before, before)}"


def deciding_finding(verdict: Verdict) -> Finding | None:
    outcome = verdict.status, verdict.cause
    return next((each for each in verdict.findings if (each.status, each.cause) == outcome), None)


def times_worse(metric: str, change: float) -> float:
    """Half of the speed and twice the memory both give 2."""
    if metric not in _RATIOS_OF_SPEED:
        return 1 - change
    return 1 / (1 + change) if change > -1 else math.inf


def _severity(row: Row, verdict: Verdict) -> float:
    """As `times_worse`, but a missed floor or limit counts from that bound."""
    finding = deciding_finding(verdict)
    if finding and finding.change is not None:
        return times_worse(finding.metric, finding.change)
    if finding and row.entry and verdict.status == "below-floor":
        name, measurement = finding.metric, row.entry.measurement
        if row.entry.floors.get(name):
            return row.entry.floors[name] / (getattr(measurement, name) or math.inf)
        if row.entry.limits.get(name):
            ratio = (value_of(measurement, name) or 0) / row.entry.limits[name]
            return max(ratio, 1 / ratio) if ratio > 0 else math.inf
    return times_worse(SECONDS.name, min(verdict.change or 0, 0))
