"""Judges whole result files against a baseline, as the plugin would have."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple

from pytest_tops.errors import TopsError
from pytest_tops.gate.gaps import Absence, gaps_in
from pytest_tops.gate.judge import judge, verdict_from, with_failed_tests, without_entry
from pytest_tops.gate.targets import against_unit, what_is_lacking, with_stored_targets
from pytest_tops.gate.twins import lagging_verdicts
from pytest_tops.results.run import RUN_ID, Entry, Finding, Run, Target, Verdict, joined, key_of
from pytest_tops.results.selection import is_built_in


@dataclass
class _Part:
    """What one file holds for one target."""

    name: str
    run: Run
    entries: dict[str, Entry] = field(default_factory=dict)
    failures: list[Verdict] = field(default_factory=list)

    @property
    def shard(self) -> Run:
        entries = tuple(self.entries.values())
        return replace(self.run, entries=entries, verdicts=tuple(self.failures))


class Rules(NamedTuple):
    """The options that `compare` and `report` share."""

    tolerance: float | None = None
    strict: bool = False
    require_all: bool = False
    fail_lagging: bool = False
    against: str | None = None


class Comparison(NamedTuple):
    run: Run
    absent: tuple[Absence, ...] = ()

    def enforced(self, rules: Rules) -> Run:
        """The run, with a red verdict for each absent result or lagging unit that is forbidden."""
        run = self.run
        if rules.require_all:
            red = [verdict for absence in self.absent for verdict in absence.verdicts()]
            replaced = {key_of(verdict.target, verdict.id) for verdict in red}
            kept = (v for v in run.verdicts if v.failed or key_of(v.target, v.id) not in replaced)
            run = replace(run, verdicts=(*kept, *red), left_out=())
        if rules.fail_lagging:
            run = replace(run, verdicts=(*run.verdicts, *lagging_verdicts(self.run)))
        return run

    def absences(self, rules: Rules) -> tuple[str, ...]:
        """A message for each absence, unless --require-all has made it a verdict."""
        return () if rules.require_all else tuple(each.message for each in self.absent)


def judged_against(unit: str | None) -> tuple[str, ...]:
    return (f"Judged against the baseline of unit {unit}",) if unit else ()


def compare_files(
    old: Run, new: Mapping[str, Run], rules: Rules, earlier: Collection[str] = ()
) -> Comparison:
    """`new` holds each file's run by its name. Raises TopsError if `old` has nothing for one.

    Files of one target are shards of one run, unless two of them hold the same id. Then they are
    twins without unit labels, and each is shown as a unit of its file's name. The files in
    `earlier` are from before the newest run. They are judged, but their results count as absent.
    """
    stored = entries_to_judge_by(old, new.values(), rules)
    baselines: dict[Target, dict[str, Entry]] = defaultdict(dict)
    for entry in stored:
        baselines[entry.target][entry.id] = entry
    parts: dict[Target, list[_Part]] = defaultdict(list)
    results: list[Run] = []
    absent: list[Absence] = []
    for name, run in new.items():
        if not run.targets:
            results.append(Run(verdicts=tuple(_on_an_empty_run(name, run))))
        for target, part in _parts_of(name, with_stored_targets(run, stored)).items():
            suites = set(map(is_built_in, part.entries))
            lack = what_is_lacking(stored, target, suites, f"{target} of {name}")
            if lack:
                raise TopsError(f"the baseline has {lack}")
            parts[target].append(part)

    for target in sorted(baselines, key=lambda target: key_of(target, "")):
        if not parts[target]:
            absent.append(Absence.of_target(target, stored))
            continue
        ids = [identity for part in parts[target] for identity in part.entries]
        twins = len(set(ids)) < len(ids)
        judged = []
        for shards in [[part] for part in parts[target]] if twins else [parts[target]]:
            unit = ", ".join(filter(None, (target.unit, shards[0].name))) if twins else target.unit
            shown = target._replace(unit=unit)
            run = _judge_unit(shown, shards, baselines[target], rules.tolerance, rules.strict)
            results.append(run)
            judged.append((shown, shards, set(run.left_out)))
        if target.unit:  # A label means one board, whose files may overlap.
            judged = [(target, parts[target], set.intersection(*(out for _, _, out in judged)))]
        for shown, shards, left_out in judged:
            absent += _absences(shown, shards, baselines[target], left_out, earlier)
    return Comparison(joined(results), tuple(absent))


def _absences(
    board: Target,
    shards: list[_Part],
    expected: Collection[str],
    left_out: Collection[str],
    earlier: Collection[str],
) -> Iterator[Absence]:
    late = sorted(
        (part.run.header.time, part.name, part.run.header.time_and_commit, part.entries.keys())
        for part in shards
        if part.name in earlier and part.run.header
    )
    whole = len(late) == len(shards)
    if left_out and not whole:
        yield Absence(board, tuple(sorted(left_out)))
    lacking = set(expected).difference(
        *(part.entries for part in shards if part.name not in earlier)
    )
    for _, name, when, measured in reversed(late):
        ids = set(lacking) if whole else lacking.intersection(measured)
        lacking -= ids
        if ids:
            detail = f" in the newest run; its last is in {name} ({when})"
            yield Absence(board, tuple(sorted(ids)), whole, detail)


def entries_to_judge_by(old: Run, new: Iterable[Run], rules: Rules) -> tuple[Entry, ...]:
    if rules.against is None:
        return old.as_baseline()
    boards = (target for run in new for target in run.targets)
    return against_unit(old.as_baseline(), rules.against, boards)


def _parts_of(name: str, run: Run) -> dict[Target, _Part]:
    parts = {target: _Part(name, run) for target in run.targets}
    for entry in run.entries:
        parts[entry.target].entries[entry.id] = entry
    for verdict in run.verdicts:
        if verdict.failed:
            for target in [verdict.target] if verdict.target else parts:
                parts[target].failures.append(verdict)
    return parts


def _on_an_empty_run(name: str, run: Run) -> Iterator[Verdict]:
    faults = [verdict for verdict in run.verdicts if verdict.fails_without_a_baseline]
    for fault in faults:
        yield replace(fault, message=f"{fault.message} (in {name})")
    if not faults:
        yield Verdict(RUN_ID, "missing", "nothing-measured", f"nothing was measured in {name}")


def _judge_unit(
    target: Target,
    shards: list[_Part],
    baseline: Mapping[str, Entry],
    tolerance: float | None,
    strict: bool,
) -> Run:
    entries = {key: entry for part in shards for key, entry in part.entries.items()}
    if tolerance is not None:
        entries = {key: replace(entry, run_tolerance=tolerance) for key, entry in entries.items()}
    stored = [verdict for part in shards for verdict in reversed(part.failures)]
    broken = {verdict.id: verdict for verdict in stored if verdict.of_a_failed_test}
    failures = {verdict.id: verdict for verdict in stored if not verdict.of_a_failed_test}
    faults = {key: verdict for key, verdict in failures.items() if verdict.fails_without_a_baseline}
    verdicts = dict(faults)
    selections = {
        entry.id: part.run.selection for part in shards for entry in part.entries.values()
    }
    for identity, entry in entries.items():
        old, selection = baseline.get(identity), selections[identity]
        if old and selection and old.file in selection.other_files:
            old = replace(old, unfit=f"it belongs to a test of the same name in {old.file}")
        verdict, fault = judge(entry, old), faults.get(identity)
        # The run's own failure stays, unless judging the entry again has found it too.
        if fault and all(each.status != fault.status for each in verdict.findings):
            kept = Finding("", fault.status, fault.cause, message=fault.message)
            verdict = replace(
                verdict_from(entry, [*verdict.findings, kept]), findings=verdict.findings
            )
        verdicts[identity] = verdict if old else without_entry(verdict, strict, baseline.values())

    # What the run itself found missing stays so, whatever its selection says.
    verdicts.update(
        {key: failures[key] for key in baseline.keys() & failures.keys() - verdicts.keys()}
    )
    unmeasured = (old for old in baseline.values() if old.id not in verdicts)
    gaps = gaps_in([part.shard for part in shards], unmeasured)
    found = with_failed_tests((*verdicts.values(), *gaps.verdicts), list(broken.values()))
    found.sort(key=lambda verdict: verdict.id)
    return Run(
        tuple(replace(entry, target=target) for entry in entries.values()),
        tuple(
            replace(verdict, target=target)
            for verdict in found or _on_an_empty_run(shards[0].name, Run())
        ),
        gaps.left_out,
    )
