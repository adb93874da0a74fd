"""The data of a report: one run, an upgrade, a history or a fleet, as the files' targets show."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from pytest_tops.errors import TopsError
from pytest_tops.gate.gaps import Absence
from pytest_tops.gate.runs import (
    Comparison,
    Rules,
    compare_files,
    entries_to_judge_by,
    judged_against,
)
from pytest_tops.gate.shards import (
    are_one_run,
    before_the_newest_run,
    first_run_length,
    newest_results,
    require_a_known_order,
)
from pytest_tops.gate.targets import what_is_lacking, with_stored_targets
from pytest_tops.results.files import copies_among
from pytest_tops.results.order import in_time_order
from pytest_tops.results.run import Entry, Key, Run, Target, joined


class File(NamedTuple):
    name: str
    run: Run


@dataclass(frozen=True)
class ReportData:
    run: Run
    """The results to show. Their verdicts make the report red or green."""
    baseline: Mapping[Key, Entry] = field(default_factory=dict)
    files: tuple[File, ...] = ()
    """The files as they were read, oldest first."""
    histories: Mapping[Target, Sequence[File]] = field(default_factory=dict)
    """A target's files, oldest first, each with its verdicts against the first."""
    basis: tuple[str, ...] = ()
    """Says what the files were judged against, if that is not the usual baseline."""
    absences: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Reasons to doubt that the right files were compared."""
    replaced: Collection[str] = ()
    """The names of the files whose results all have newer ones."""

    @classmethod
    def of_run(cls, run: Run, baseline: Iterable[Entry], against: str | None = None) -> ReportData:
        return cls(run, {entry.key: entry for entry in baseline}, basis=judged_against(against))

    @property
    def kind(self) -> str:
        if self.histories:
            return "history"
        if len(self.run.targets) > 1:
            return "fleet"
        compared = any(entry.key in self.baseline for entry in self.run.entries)
        return "upgrade" if compared else "run"


class _Timeline(NamedTuple):
    """The files of a target that has something to compare."""

    first: Sequence[File]
    """The baseline, or else the shards of the first run."""
    later: Sequence[File]
    entries: tuple[Entry, ...]
    """The entries of `first`, which the later files are judged against."""
    newest: Sequence[File]
    """The parts of `later` that give the verdict."""

    @classmethod
    def of(cls, files: Sequence[File], count: int) -> _Timeline:
        first, later = files[:count], files[count:]
        entries = tuple(entry for _, run in first for entry in run.as_baseline())
        parts = newest_results([run for _, run in later], entries)
        return cls(first, later, entries, [File(later[n].name, run) for n, run in parts.items()])

    @property
    def is_a_history(self) -> bool:
        return list(self.newest) != list(self.later)

    def history(self, rules: Rules) -> list[File]:
        files = [File(name, Run(run.entries, header=run.header)) for name, run in self.first]
        for name, run in self.later:
            judged = compare_files(Run(self.entries), {name: run}, rules).run
            files.append(File(name, replace(judged, header=run.header)))
        return files


class _Inputs:
    """The files of a report, by time and by target."""

    def __init__(self, given: Sequence[File], rules: Rules, baseline: File | None) -> None:
        files = in_time_order(given, lambda file: file.run.header)
        if baseline:
            stored = entries_to_judge_by(baseline.run, (run for _, run in files), rules)
            files = [File(baseline.name, Run(stored, header=baseline.run.header)), *files]
        files = _with_one_name_per_mode(files)

        self._has_a_baseline = baseline is not None
        self._by_target: dict[Target, list[File]] = defaultdict(list)
        for name, run in files:
            for target in run.targets:
                self._by_target[target].append(File(name, _part_of(run, target)))
        self.timelines = _timelines(files, self._by_target, self._has_a_baseline)
        self.results = files[1:] if baseline else files
        self._earlier = before_the_newest_run(dict(self.results))
        self.replaced = self._replaced_files()

    def compare(self, rules: Rules) -> Comparison:
        parts = list(self._comparisons(rules))
        absent = [absence for part in parts for absence in part.absent]
        return Comparison(joined([part.run for part in parts]), (*absent, *self._absent_targets()))

    def _replaced_files(self) -> set[str]:
        """The names of the files whose results all have newer ones."""
        timelines = self.timelines.values()
        names = {name for each in timelines for name, _ in each.later}
        names -= {name for each in timelines for name, _ in each.newest}
        if any(each.is_a_history for each in timelines):
            names |= self._earlier & {name for name, run in self.results if not run.targets}
        return names

    def _comparisons(self, rules: Rules) -> Iterator[Comparison]:
        for target, each in self.timelines.items():
            files = each.later if self._has_a_baseline else self._by_target[target]
            require_a_known_order(files, dict(each.newest))
            yield compare_files(Run(each.entries), dict(each.newest), rules, self._earlier)

        for name, run in self.results:
            if not run.targets and name not in self.replaced:
                yield compare_files(Run(), {name: run}, rules)  # A run with no result is red.
            elif run.targets and self.timelines.keys().isdisjoint(run.targets):
                yield _with_its_own_verdicts(File(name, run), self._by_target[run.targets[0]])

    def _absent_targets(self) -> Iterator[Absence]:
        """The targets that have nothing to compare, in a report where others have."""
        if not (self.timelines or self._has_a_baseline):
            return
        # A board that first appears in the newest run is new, and not absent.
        newest = set()
        if any(each.first[-1].name in self._earlier for each in self.timelines.values()):
            newest = {name for name, run in self.results if run.header} - self._earlier
        for target, files in self._by_target.items():
            if target not in self.timelines and files[-1].name not in newest:
                detail = "" if self._has_a_baseline else f" after {files[-1].name}"
                yield Absence.of_target(target, files[0].run.entries, detail)


def report_data(
    files: Sequence[File], rules: Rules | None = None, baseline: File | None = None
) -> ReportData:
    """A target's newest results are judged against `baseline`, or else against its first run.

    Other files keep their verdicts.
    """
    rules = rules or Rules()
    if rules.against and not baseline:
        raise TopsError("--against needs --baseline FILE, which holds that unit's entries")
    # Equal files with no header may be two versions of a baseline, so they are kept. Under
    # --require-all they are dropped, since a copy does not show that a board has run.
    copies = copies_among(file for file in files if file.run.header or rules.require_all)
    inputs = _Inputs([file for file in files if file.name not in copies], rules, baseline)
    timelines = inputs.timelines
    # A job that died may have left a copy of the earlier file in place of its result.
    copy_notes = [] if timelines else [f"{a} is a copy of {b}" for a, b in copies.items()]
    # A first CI run often gives its own copy as the earlier run. Release 0.1 allowed that with
    # --tolerance and --strict.
    has_gate_options = rules.tolerance is not None or rules.strict
    needs_a_comparison = rules.require_all or (has_gate_options and not copies)
    if needs_a_comparison and not (timelines or baseline):
        need = "--tolerance, --strict and --require-all need --baseline, or two runs of one target"
        raise TopsError("; ".join((need, *copy_notes)))

    own_rules = rules._replace(against=None)  # The baseline already has that unit's entries.
    whole = inputs.compare(own_rules)
    basis = judged_against(rules.against)
    warnings = (*copy_notes, *dict.fromkeys(_compared_with_themselves(timelines.values())))
    if not baseline:
        remarks = tuple(islice(_on_the_first_run(timelines.values(), files), 1))
        # If a board's clock was wrong, old and new are swapped, and a loss looks like a gain.
        if any(verdict.status == "improved" for verdict in whole.run.verdicts):
            warnings += remarks
        else:
            basis += remarks
    return ReportData(
        run=whole.enforced(rules),
        baseline={entry.key: entry for each in timelines.values() for entry in each.entries},
        files=(baseline, *inputs.results) if baseline else tuple(inputs.results),
        histories={
            t: each.history(own_rules) for t, each in timelines.items() if each.is_a_history
        },
        basis=basis,
        absences=whole.absences(rules),
        warnings=warnings,
        replaced=inputs.replaced,
    )


def _on_the_first_run(timelines: Iterable[_Timeline], given: Sequence[File]) -> Iterator[str]:
    """Says what was judged against, where the user may expect another file."""
    places = {name: place for place, (name, _) in reversed(list(enumerate(given)))}
    for first, later, _, _ in timelines:
        updates = [name for name, run in later[:-1] if run.update is not None]
        if first[0].run.header and updates:
            yield (
                f"Judged against {first[0].name}, though {updates[-1]} saved a newer baseline: "
                "to judge by that, pass --baseline"
            )
        elif min(places[name] for name, _ in later) < min(places[name] for name, _ in first):
            yield f"Judged against {first[0].name}, whose run began first"


def _compared_with_themselves(timelines: Iterable[_Timeline]) -> Iterator[str]:
    for each in timelines:
        stored = {entry.key: entry.measurement for entry in each.entries}
        for name, run in each.newest:
            is_same = all(stored.get(entry.key) == entry.measurement for entry in run.entries)
            if run.update is not None and run.entries and is_same:
                yield f"{name} saved this baseline, so it was compared with itself"


def _timelines(
    files: Sequence[File], by_target: Mapping[Target, Sequence[File]], has_a_baseline: bool
) -> dict[Target, _Timeline]:
    if has_a_baseline:
        known = files[0].run.targets
        for target, own_files in by_target.items():
            if target not in known:
                lack = what_is_lacking(
                    files[0].run.entries, target, (), f"{target} of {own_files[0].name}"
                )
                raise TopsError(f"the baseline has {lack}")
        return {
            target: _Timeline.of(own_files, 1)
            for target, own_files in by_target.items()
            if len(own_files) > 1
        }
    timelines = {
        target: _Timeline.of(own_files, first_run_length(runs))
        for target, own_files in by_target.items()
        if not are_one_run(runs := [run for _, run in own_files])
    }
    _require_a_match(files, timelines)
    return timelines


def _with_its_own_verdicts(file: File, shards: Sequence[File]) -> Comparison:
    """An entry that all shards left out is counted once, with the first shard."""
    left_out = file.run.left_out if file.name == shards[0].name else ()
    left_out = tuple(each for each in left_out if all(each in run.left_out for _, run in shards))
    # Among other files' verdicts, a verdict on a whole run must name its target.
    verdicts = tuple(replace(verdict, target=target) for target, verdict, _ in file.run.judged())
    target, *others = file.run.targets
    absent = (Absence(target, left_out),) if left_out and not others else ()
    return Comparison(replace(file.run, verdicts=verdicts, left_out=left_out), absent)


def _with_one_name_per_mode(files: Sequence[File]) -> list[File]:
    """The first file that holds a target decides the name of its power mode."""
    first_entries: list[Entry] = []
    renamed = []
    for name, run in files:
        renamed.append(File(name, with_stored_targets(run, first_entries)))
        known = {entry.target for entry in first_entries}
        first_entries += [e for e in renamed[-1].run.entries if e.target not in known]
    return renamed


def _require_a_match(files: Sequence[File], compared: Collection[Target]) -> None:
    """Refuses a result whose baseline is for another target, which would look like a fleet."""
    first = files[0].run
    seen = set(first.targets)
    for name, run in files[1:]:
        unmatched = [target for target in run.targets if target not in compared]
        follows_a_baseline = run.verdicts and first.entries and not first.verdicts
        if unmatched and (follows_a_baseline or seen.intersection(run.targets, compared)):
            others = ", ".join(sorted(map(str, seen)))
            raise TopsError(
                f"the baseline has nothing for {unmatched[0]} of {name} (it has {others})"
            )
        seen.update(run.targets)


def _part_of(run: Run, target: Target) -> Run:
    return replace(
        run,
        entries=tuple(entry for entry in run.entries if entry.target == target),
        verdicts=tuple(
            replace(verdict, target=target)
            for verdict in run.verdicts
            if verdict.target in (target, None)
        ),
    )
