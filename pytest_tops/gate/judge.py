"""Gives a measurement one verdict, from a finding for each of its metrics and floors."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Iterator, Sequence

from pytest_tops.gate.comparison import compare_time
from pytest_tops.gate.editions import is_newer_than_the_baseline
from pytest_tops.gate.fallback import layer_fallback, whole_fallback
from pytest_tops.gate.floors import above_peak, below_floor
from pytest_tops.gate.metrics import (
    OUTPUT,
    check_metrics,
    compare_metrics,
    compare_outputs,
    tolerance_for,
)
from pytest_tops.gate.rounds import history_differs
from pytest_tops.gate.start_up import RoundKind
from pytest_tops.gate.wording import describe, listed, paragraph
from pytest_tops.results.measurement import VALUE, is_a_program, is_timed
from pytest_tops.results.metrics import KERNELS, SECONDS, WALL, metrics_of
from pytest_tops.results.rounding import as_stored
from pytest_tops.results.run import PASSING, Entry, Finding, Status, Verdict

# A regression ranks above a missed floor, and both rank above an inconclusive result.
WORST_FIRST: tuple[Status, ...] = (
    *("regressed", "below-floor", "error", "changed", "missing", "inconclusive"),
    *("improved", "new", "pass"),
)
NEW_DEFAULTS = "a new release can have other defaults, so give the program the old values; "
ACCEPTED = "its baseline is an accepted regression"
NOISE_COULD_HIDE = "noise could hide a loss of up to"
NOT_GATED = "newer than the baseline, so not gated until the next update"
HALF_A_DIGIT = 0.0005
OUTWEIGHING_GAIN = 0.2  # The gaps between kernels cannot give this much by chance.


def judge(entry: Entry, baseline: Entry | None) -> Verdict:
    """The verdict if the entry gets no more rounds."""
    entry, baseline = as_stored(entry), baseline and as_stored(baseline)
    impossible = above_peak(entry)
    if impossible:
        return verdict_from(entry, [impossible])
    compared = _compare(baseline, entry) if baseline else []
    verdict = verdict_from(
        entry, [*compared, *filter(None, [below_floor(entry)]), *check_metrics(entry)]
    )
    remarks = _remarks(entry, baseline, verdict) if baseline else ()
    lines = (verdict.message, *(paragraph(f"{entry.id}: {remark}") for remark in remarks))
    return replace(verdict, message="\n".join(filter(None, lines)))


def next_round(entry: Entry, baseline: Entry, verdict: Verdict) -> RoundKind | None:
    """The kind of round that the verdict still needs, if any."""
    if len(baseline.rounds) < 2 or verdict.status in ("changed", "missing", "error"):
        return None
    for finding in verdict.findings:
        if finding.in_doubt:
            return "after" if finding.replay else "alone"
        if finding.status == "regressed":  # A later finding cannot change the status or cause.
            return None
    return "alone" if len(entry.all_rounds) == 1 and history_differs(baseline, entry) else None


def verdict_from(entry: Entry, findings: Sequence[Finding]) -> Verdict:
    """The worst finding gives the status, cause and message. Others add their headlines."""
    if not findings:
        return Verdict(entry.id, "pass", target=entry.target)
    worst, *others = sorted(findings, key=lambda finding: WORST_FIRST.index(finding.status))
    also = [each for each in others if (each.status in PASSING) == (worst.status in PASSING)]
    lines = [worst.message, *(each.message.partition("\n")[0] for each in also)]
    message = "\n".join(filter(None, lines))
    change = next((each.change for each in findings if each.metric in (SECONDS.name, VALUE)), None)
    return Verdict(
        *(entry.id, worst.status, worst.cause, message, change, entry.target, tuple(findings)),
        resolution=min(_resolutions_of_speed(findings), default=None),
    )


def blind_spots(entry: Entry, verdict: Verdict) -> str:
    """As "14% in its wall time", for each metric whose noise is larger than its tolerance."""
    found = {each.metric: each.resolution for each in verdict.findings if each.resolution}
    if SECONDS.name in found and KERNELS.name in found:  # The steadier one judges the GPU's side.
        del found[max(SECONDS.name, KERNELS.name, key=found.__getitem__)]
    spots = [
        f"{found[metric.name]:.1%} in its {metric.title}"
        for metric in metrics_of(entry.measurement)
        if round(found.get(metric.name, 0), 3) > (tolerance_for(metric, entry) or 0) + HALF_A_DIGIT
    ]
    return listed(spots) if spots else ""


def without_entry(verdict: Verdict, strict: bool, stored: Iterable[Entry]) -> Verdict:
    """The verdict on a measurement that is not among the baseline's entries for its target."""
    if verdict.failed:
        return verdict
    if is_newer_than_the_baseline(verdict.id, stored):
        return replace(verdict, status="new", message=paragraph(f"{verdict.id} is {NOT_GATED}"))
    if not strict:
        return replace(verdict, status="new")
    message = paragraph(
        f"{verdict.id} is not in the baseline, and this run is strict: add it with --tops-update"
    )
    return replace(verdict, status="missing", cause="no-entry", message=message)


def with_failed_tests(verdicts: Iterable[Verdict], failures: Sequence[Verdict]) -> list[Verdict]:
    """A test's own failure replaces a green verdict of the same id, and is added to a red one."""
    broken = {failure.id for failure in failures}
    return [*(each for each in verdicts if each.failed or each.id not in broken), *failures]


def _compare(old: Entry, new: Entry) -> list[Finding]:
    if old.unfit:
        message = paragraph(
            f"{new.id} cannot be compared with its baseline entry, since {old.unfit}; "
            "use another baseline, or store this run with --tops-update"
        )
        return [Finding(SECONDS.name, "missing", "unfit-entry", message=message)]
    if fallback := whole_fallback(old, new):
        return [fallback]
    changed = old.measurement.workload.differences(new.measurement.workload)
    if changed:
        advice = NEW_DEFAULTS if is_a_program(new.measurement) else ""
        message = paragraph(
            f"{new.id} cannot be compared, since its workload changed ({describe(changed)}); "
            f"{advice}if that is meant, rerun with --tops-update"
        )
        return [Finding(SECONDS.name, "changed", "workload", message=message)]
    times = [_time(old, new)] if is_timed(new.measurement) else []
    layers = filter(None, [layer_fallback(old, new)])
    findings = [*compare_outputs(old, new), *layers, *times, *compare_metrics(old, new)]
    gain = (times[0].change or 0) if times and times[0].status == "improved" else 0
    if gain >= OUTWEIGHING_GAIN and KERNELS.name not in new.gate:
        findings = [_unless_outweighed(new, each) for each in findings]
    if not any(each.cause == "host" and each.status == "regressed" for each in findings):
        return findings
    # The GPU's side does not explain the loss, so a smaller change there must not be the cause.
    return sorted(findings, key=lambda each: each.metric != OUTPUT and each.cause != "host")


def _time(old: Entry, new: Entry) -> Finding:
    time = compare_time(old, new)
    if new.gate.get(SECONDS.name) is not False:
        return time
    remark = "" if time.status in PASSING else paragraph(f"{new.id}: its time is not gated")
    return Finding(SECONDS.name, "pass", change=time.change, message=remark)


def _unless_outweighed(entry: Entry, finding: Finding) -> Finding:
    """A faster call can have more kernel time, if work moved to the GPU or now overlaps."""
    if finding.metric != KERNELS.name or (finding.status in PASSING and not finding.in_doubt):
        return finding
    remark = paragraph(f"{entry.id}: its kernels take longer, but the call is faster")
    return Finding(KERNELS.name, "pass", change=finding.change, message=remark)


def _resolutions_of_speed(findings: Iterable[Finding]) -> Iterator[float]:
    for each in findings:
        if each.resolution is not None and each.metric in (SECONDS.name, KERNELS.name, VALUE):
            yield each.resolution
        elif each.resolution is not None and each.metric == WALL.name:
            yield each.resolution / (1 + each.resolution)


def _remarks(entry: Entry, baseline: Entry, verdict: Verdict) -> Iterator[str]:
    if baseline.accepted:
        yield f"{ACCEPTED}: {baseline.accepted}"
    if len(entry.all_rounds) == 1 and next_round(entry, baseline, verdict):
        yield "it is judged on one round, though the doubt needs more"
    if not verdict.failed and (spots := blind_spots(entry, verdict)):
        yield f"{NOISE_COULD_HIDE} {spots}"
