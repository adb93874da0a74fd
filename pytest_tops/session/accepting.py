"""Chooses the entries of a result file that `pytest-tops accept` takes into a baseline."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterator, NamedTuple

from pytest_tops.errors import TopsError
from pytest_tops.gate.editions import with_the_edition_of
from pytest_tops.gate.judge import judge
from pytest_tops.gate.metrics import OUTPUT, tolerance_for
from pytest_tops.gate.start_up import pays_for_earlier_tests
from pytest_tops.gate.storing import warnings_for, why_too_noisy, why_unfit
from pytest_tops.gate.targets import what_is_lacking, with_stored_targets
from pytest_tops.gate.wording import slowdown_reasons
from pytest_tops.results.metrics import SECONDS, metrics_of
from pytest_tops.results.run import PASSING, Entry, Finding, Run, Target, Verdict, key_of
from pytest_tops.workloads.backends import SECOND_STREAM

CUT_SHORT = ("interrupted", "lost-worker", "refused")
MIN_STEADY_ROUNDS = 4
"""Fewer rounds show too little of the noise; see benchmarks/accepted.py."""


class Accepted(NamedTuple):
    entry: Entry
    losses: tuple[str, ...]
    warnings: tuple[str, ...]


class Refused(NamedTuple):
    id: str
    target: Target | None
    why: str


@dataclass
class Choice:
    accepted: list[Accepted] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    other_targets: list[Target] = field(default_factory=list)
    """The targets that the baseline lacks. Each board may have a baseline of its own."""


def choose(baseline: Run, results: Run, reason: str, text: str = "") -> Choice:
    """Judges again each entry whose id has `text`, since the run may have had another baseline."""
    run = with_stored_targets(results, baseline.entries)
    stored = {entry.key: entry for entry in baseline.as_baseline()}
    known = {entry.target for entry in stored.values()}
    choice = Choice(other_targets=[target for target in run.targets if target not in known])
    if run.targets and known.isdisjoint(run.targets):
        lack = what_is_lacking(baseline.entries, run.targets[0], (), str(run.targets[0]))
        raise TopsError(f"the baseline has {lack}")
    ids = {each.id for each in run.entries} | {each.id for each in run.verdicts}
    chosen = {identity for identity in ids if text.lower() in identity.lower()}
    if text and not chosen:
        raise TopsError(f"no id in the results has {text!r}: -k takes a part of an id, as it is")

    faults = [verdict for verdict in run.verdicts if verdict.fails_without_a_baseline]
    for entry in run.as_baseline():
        old = stored.get(entry.key)
        if old is None or entry.id not in chosen:
            continue
        verdict = judge(entry, old)
        if not verdict.failed:
            continue
        objection = next(_objections(entry, old, verdict, run, faults), None)
        if objection:
            choice.refused.append(Refused(entry.id, entry.target, objection))
        else:
            losses = tuple(_headline(each) for each in verdict.findings if each.status != "pass")
            # An answer within the tolerance must not become the standard, or errors could add up.
            measurement = replace(entry.measurement, output=old.measurement.output)
            taken = replace(
                with_the_edition_of(old, entry), measurement=measurement, accepted=reason
            )
            choice.accepted.append(Accepted(taken, losses, tuple(_warnings(entry, old))))

    # These stay red with any baseline, though they may have no entry.
    named = {key_of(each.target, each.id) for each in choice.refused}
    choice.refused += [
        Refused(fault.id, fault.target, fault.headline)
        for fault in faults
        if fault.id in chosen
        and fault.target not in choice.other_targets
        and key_of(fault.target, fault.id) not in named
    ]
    return choice


def _objections(
    new: Entry, old: Entry, verdict: Verdict, run: Run, faults: list[Verdict]
) -> Iterator[str]:
    for fault in (each for each in faults if each.target in (None, new.target)):
        if fault.cause in CUT_SHORT:
            yield f"its run did not reach its end (cause: {fault.cause})"
        if fault.of_a_failed_test and fault.id == new.test:
            yield f"its test failed: {fault.headline}"
    if run.selection and old.file in run.selection.other_files:
        yield f"the baseline's entry belongs to a test of the same name in {old.file}"
    for finding in verdict.findings:
        if finding.status not in (*PASSING, "regressed"):
            yield f"its status is {finding.status}: {_headline(finding)}"
        if finding.cause == OUTPUT:
            yield "its output changed, so it may be wrong; if it is right, use --tops-update"
    if new.unfit:
        yield new.unfit
    yield from _other_conditions(new, old)
    yield from filter(None, [why_too_noisy(new)])


def _other_conditions(new: Entry, old: Entry) -> Iterator[str]:
    """Heat or load that the run allowed is no reason to refuse, if the baseline had it too."""
    before = [each.measurement.telemetry for each in old.all_rounds]
    allow_load = any(each.other_load for each in before)
    is_a_soak = new.measurement.workload.kind == "soak"
    allow_heat = is_a_soak or any(each.throttled_abnormally for each in before)
    for sensors in (each.measurement.telemetry for each in new.all_rounds):
        if why_unfit(sensors, allow_load, allow_heat):
            yield f"it was held back by {slowdown_reasons(sensors)}, and its baseline was not"
    # One such entry would turn the second stream off for all others, and hide their losses.
    if SECOND_STREAM in old.stack and "cupy" in new.stack and SECOND_STREAM not in new.stack:
        yield "its run used no second stream, unlike its baseline: repeat it with --tops-baseline"


def _warnings(new: Entry, old: Entry) -> Iterator[str]:
    """Each says how the gate will see less than it did with the old entry."""
    now, before = len(new.all_rounds), len(old.all_rounds)
    if now < min(before, MIN_STEADY_ROUNDS):
        yield (
            f"it has fewer rounds than its baseline had ({now}, not {before}), so less is known of "
            "its noise; to get more, save a spare baseline with --tops-update, and accept from that"
        )
    lost = old.measurement.metrics.keys() - new.measurement.metrics.keys()
    for metric in metrics_of(new.measurement):
        if metric.name in lost and metric is not SECONDS and tolerance_for(metric, old) is not None:
            yield f"it has no {metric.title}, unlike its baseline, so that is no longer judged"
        if metric.start_up and pays_for_earlier_tests(metric, old, new):
            yield (
                f"its {metric.title} includes costs that earlier tests paid in its baseline, which "
                "could hide a later loss; to avoid that, accept from a run of all tests"
            )
    yield from warnings_for(new)


def _headline(finding: Finding) -> str:
    return finding.message.partition("\n")[0]
