"""Verdicts on what should have been measured but was not."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple, Sequence

from pytest_tops.gate.wording import paragraph
from pytest_tops.results.run import RUN_ID, Cause, Entry, Run, Target, Verdict
from pytest_tops.results.selection import BUILT_IN_MODULE, Selection, is_built_in, why_skipped

PRUNE = "if that is meant, rerun with --tops-update --tops-prune"
MAX_NAMES = 20


class Absence(NamedTuple):
    """Entries of the baseline for which no file has a result."""

    target: Target
    ids: tuple[str, ...]
    whole_target: bool = False
    detail: str = ""

    @classmethod
    def of_target(cls, target: Target, entries: Iterable[Entry], detail: str = "") -> Absence:
        return cls(target, tuple(sorted(e.id for e in entries if e.target == target)), True, detail)

    @property
    def message(self) -> str:
        more = len(self.ids) - MAX_NAMES
        names = ", ".join(self.ids[:MAX_NAMES]) + f" and {more} more" * (more > 0)
        what = "is absent: it sent no result" if self.whole_target else f"has no result for {names}"
        return paragraph(f"{self.target} {what}{self.detail}")

    def verdicts(self) -> Iterator[Verdict]:
        """For a run that requires every result."""
        parts = [self] if self.whole_target else [self._replace(ids=(each,)) for each in self.ids]
        for part in parts:
            identity = RUN_ID if self.whole_target else part.ids[0]
            message = f"{part.message}; cause: absent"
            yield Verdict(identity, "missing", "absent", message, target=self.target)


def gaps_in(shards: Sequence[Run], baseline: Iterable[Entry]) -> Run:
    """Finds the entries that one target's run has no result for. Each is missing or left out."""
    measured = {entry.id: entry.test for run in shards for entry in run.entries}
    broken = {v.id for run in shards for v in run.verdicts if v.of_a_failed_test}
    skipped = {test: reason for run in shards for test, reason in run.skipped.items()}
    asked = [(_selection_of(run), set(run.left_out)) for run in shards]
    ran = set(measured.values()).union(*(chosen.selected for chosen, _ in asked))
    maybe_present = {test: at for chosen, _ in asked for test, at in chosen.maybe_present.items()}
    verdicts, left_out = [], []
    for old in baseline:
        if old.id in measured or old.test in broken:  # A test that broke has its own verdict.
            continue
        if not (
            old.test in ran
            or old.test in skipped
            or any(
                chosen.includes(old.test, old.file) and old.id not in out for chosen, out in asked
            )
        ):
            left_out.append(old.id)
            continue
        reason = why_skipped(old.test, skipped)
        if reason is not None:
            outcome = f"skipped: {reason}"
        elif old.test in ran:
            outcome = f"no longer measures it; {PRUNE}"
        elif old.test in maybe_present:
            outcome = (
                f"has vanished. It may be in {maybe_present[old.test]}, which this run did not "
                "collect, so --tops-prune keeps it. Update it from there, or delete the entry"
            )
        else:
            outcome = f"has vanished; {PRUNE}"
        cause: Cause = "vanished" if reason is None else "skipped"
        message = paragraph(f"{old.id} is in the baseline, but its test {outcome}")
        verdicts.append(Verdict(old.id, "missing", cause, message, target=old.target))
    return Run(verdicts=tuple(verdicts), left_out=tuple(left_out))


def _selection_of(run: Run) -> Selection:
    """A file with no selection must have all tests of each suite that it has results for."""
    if run.selection:
        return run.selection
    suites = {is_built_in(entry.test) for entry in run.entries}
    return Selection(suites != {True}, frozenset([BUILT_IN_MODULE] if True in suites else []))
