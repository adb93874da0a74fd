"""Errors that reach the user as a message, with no traceback. Every layer may import them."""

from __future__ import annotations

import difflib
import numbers
from typing import Any, Callable, Collection, Iterable, Mapping

MAX_SECONDS = 30 * 24 * 3600


class TopsError(Exception):
    """A problem that the user can fix. Its text gives the cause and the remedy."""


class NotApplicable(TopsError):
    """The device lacks the hardware for this work, such as sparsity on Xavier."""


class NoGpu(TopsError):
    """This machine has no GPU. One that is present but unusable is a plain TopsError."""


class WrongAnswer(TopsError):
    """The work computed the wrong result, so its time means nothing."""


class NeedsReboot(TopsError):
    """The board cannot reach the power mode of this run without a reboot."""


class LaunchesBlock(TopsError):
    """Each launch waits for its kernel, so the built-in suite cannot time the GPU."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> TopsError:
    """The error for a misspelt name: its near matches, or else every choice."""
    choices = sorted(known)
    near = difflib.get_close_matches(str(name).lower(), choices, n=3)
    if near:
        return TopsError(f"unknown {what} {name!r}: did you mean {' or '.join(near)}?")
    return TopsError(f"unknown {what} {name!r}: choose from {', '.join(choices)}")


def missing_baseline(path: object) -> TopsError:
    return TopsError(f"the baseline {path} is missing: write it with --tops-update")


def is_number(value: object) -> bool:
    """Python counts True and False as numbers, but a user who passes one has made a mistake."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def checked_seconds(what: str, value: Any, most: float = MAX_SECONDS) -> float:
    if not is_number(value) or not 0 < value <= most:
        raise TopsError(f"{what} must be seconds, above 0 and up to {most:,.0f}, not {value!r}")
    return float(value)


def one_of(what: str, name: object, known: Iterable[str]) -> str:
    """`name` as it is spelt in `known`, whatever its letter case."""
    choices = list(known)
    spelt = name.strip().lower() if isinstance(name, str) else None
    if spelt is None or spelt not in choices:
        raise unknown_name(what, name, choices)
    return spelt


def with_known_keys(
    table: Mapping[str, Any], known: Collection[str], spell: Callable[[str], str] = str
) -> dict[str, Any]:
    """A config table with each key as it is spelt in `known`. `spell` rewrites a key first."""
    values = {one_of("key", spell(key), known): value for key, value in table.items()}
    if len(values) < len(table):
        raise TopsError(f"a key is given twice, spelt in two ways: {', '.join(table)}")
    return values
