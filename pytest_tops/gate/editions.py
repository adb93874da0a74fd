"""Which built-in tests are newer than a baseline. Each entry's stack says which suite saved it."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable

from pytest_tops.results.run import Entry
from pytest_tops.results.selection import is_built_in
from pytest_tops.results.suite import SUITE, edition_of

EDITION = "suite_edition"
"""The name in the stack. Entries from the first edition lack it."""
THIS_EDITION = max(test.edition for test in SUITE.values())


def edition_stack(identity: str) -> dict[str, str]:
    return {EDITION: str(THIS_EDITION)} if is_built_in(identity) else {}


def with_the_edition_of(old: Entry, new: Entry) -> Entry:
    """Gives `new` the edition of `old`, since accepting a regression adds no newer tests."""
    stack = {name: text for name, text in new.stack.items() if name != EDITION}
    if EDITION in old.stack:
        stack[EDITION] = old.stack[EDITION]
    return replace(new, stack=stack)


def is_newer_than_the_baseline(identity: str, stored: Iterable[Entry]) -> bool:
    """Whether this built-in test is newer than every release that saved a built-in entry."""
    ours = [entry for entry in stored if is_built_in(entry.id)]
    editions = {entry.stack.get(EDITION, "1") for entry in ours}
    if not ours or not editions <= {str(test.edition) for test in SUITE.values()}:
        return False  # An unknown edition may have had any test.
    newest = max(*map(int, editions), *(edition_of(entry.id) for entry in ours))
    return is_built_in(identity) and edition_of(identity) > newest
