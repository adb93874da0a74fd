"""What an update does to a baseline."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterable, Mapping

from pytest_tops.results.document import VERSION, entry_to_document, run_from_document
from pytest_tops.results.measurement import speed_change
from pytest_tops.results.parsing import schema
from pytest_tops.results.run import Entry, Key

# These fields describe the run of a result file. An update turns such a file into a baseline.
RUN_FIELDS = ("run", "verdicts", "left_out", "selection", "skipped", "update")


@dataclass(frozen=True)
class Change:
    old: Entry
    new: Entry

    @property
    def speed(self) -> float | None:
        return speed_change(self.old.measurement, self.new.measurement)


@dataclass(frozen=True)
class Changes:
    added: tuple[Entry, ...] = ()
    changed: tuple[Change, ...] = ()
    removed: tuple[Entry, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)


@dataclass(frozen=True)
class Update:
    path: Path
    changes: Changes
    stored: int
    unfit: tuple[tuple[Entry, str], ...]
    """What was measured but not stored, each with the reason."""
    stale: int
    """How many entries stay in the file, though their tests are gone."""


def merged(
    document: Mapping[str, Any], entries: Iterable[Entry], prune: Iterable[Key]
) -> tuple[dict[str, Any], Changes]:
    """Returns the document with `entries` and without the keys in `prune`, and what changed.

    This edits the JSON itself, so the fields that this release does not know are kept.
    """
    old = {entry.key: entry for entry in run_from_document(document).as_baseline()}
    new = {entry.key: _without_a_needless_round(entry) for entry in entries}
    before = {
        key: {**fields, "unfit": entry.unfit} if entry.unfit else fields
        for (key, entry), fields in zip(old.items(), document["entries"])
    }
    gone = (set(prune) & old.keys()) - new.keys()
    after = {key: fields for key, fields in before.items() if key not in gone}
    # Every field in the schema is about the old measurement, so only the others are kept.
    known = schema()["definitions"]["entry"]["properties"]
    for key, entry in new.items():
        unknown = {name: value for name, value in before.get(key, {}).items() if name not in known}
        after[key] = {**entry_to_document(entry), **unknown}

    changes = Changes(
        tuple(new[key] for key in sorted(new.keys() - old.keys())),
        tuple(
            Change(old[key], new[key])
            for key in sorted(new.keys() & old.keys())
            if before[key] != after[key]
        ),
        tuple(old[key] for key in sorted(gone)),
    )
    kept = {name: value for name, value in document.items() if name not in RUN_FIELDS}
    return {**kept, "version": VERSION, "entries": [after[key] for key in sorted(after)]}, changes


def _without_a_needless_round(entry: Entry) -> Entry:
    """A round stores the tests' order, which must not change the entry of recorded samples."""
    is_needless = len(entry.rounds) == 1 and entry.measurement.timing.method == "recorded"
    return replace(entry, rounds=()) if is_needless else entry
