"""Compares the metrics that include costs which a process pays only once: first call and memory.

The first test that uses a library pays for loading it. So a round may exceed the baseline by what
the earlier tests paid there, and have not paid in its own process.
"""

from __future__ import annotations

import statistics
from typing import Literal, Mapping, NamedTuple, Sequence

from pytest_tops.results.measurement import value_of
from pytest_tops.results.metrics import Metric
from pytest_tops.results.rounding import ROUNDING_ERROR
from pytest_tops.results.run import NO_HISTORY, Entry, Round, Status

RoundKind = Literal["alone", "after"]
"""A round of the test alone, or after the tests that came before it in the baseline."""


class StartUp(NamedTuple):
    """One round, compared with the baseline's rounds that are most like it."""

    before: float
    after: float
    unpaid: float
    """The costs of earlier tests that may have moved to this one. Negative if they paid more."""
    min_change: float
    same_history: bool
    replayed: bool

    @property
    def looks_worse(self) -> bool:
        return self.after - self.before >= self.min_change

    @property
    def surely_worse(self) -> bool:
        return self.after - self.before - max(0, self.unpaid) >= self.min_change

    @property
    def may_be_worse(self) -> bool:
        return self.after - self.before - min(0, self.unpaid) >= self.min_change


def compare_start_up(
    metric: Metric, old: Entry, new: Entry, tolerance: float
) -> tuple[Status, StartUp, RoundKind | None]:
    """Returns the status, the round that shows it, and the round that could still change it."""
    stored = _rounds_with(metric, old)
    first, *fresh = rounds = [
        _compare_round(metric, stored, each, tolerance) for each in _rounds_with(metric, new)
    ]
    worse = [each for each in rounds if each.surely_worse]
    if len(worse) > 1 or (
        worse and (len(stored) == 1 or (worse[0].replayed and first.looks_worse))
    ):
        return "regressed", worse[0], None
    # A test that runs alone pays every cost itself, so such a round clears it if it is no worse.
    bound = first.before + first.min_change
    cleared = any(each.after < bound and not each.replayed for each in fresh)
    kind = None if cleared or len(stored) == 1 else _next_round(first, fresh)
    if kind:
        # Rounds that lack the metric would never settle it.
        can_go_on = len(new.all_rounds) == len(rounds)
        return "regressed" if worse else "pass", (worse or rounds)[0], kind if can_go_on else None
    gained = first.same_history and first.before - first.after >= first.min_change
    shown = min(rounds, key=lambda each: (each.surely_worse, each.looks_worse, each.unpaid))
    return ("improved", first, None) if gained else ("pass", shown, None)


def _next_round(first: StartUp, fresh: Sequence[StartUp]) -> RoundKind | None:
    if first.surely_worse and not fresh:
        return "alone"  # This is the quicker kind.
    is_suspect = first.surely_worse or (first.may_be_worse and not first.same_history)
    if is_suspect and not any(each.replayed for each in fresh):
        return "after"
    for each in fresh:  # One round is never enough for red, so it is repeated.
        if each.surely_worse and sum(other.replayed == each.replayed for other in fresh) == 1:
            return "after" if each.replayed else "alone"
    return None


def _rounds_with(metric: Metric, entry: Entry) -> list[Round]:
    rounds = [each for each in entry.rounds if metric.name in each.measurement.metrics]
    return rounds or [Round(entry.measurement)]


def _compare_round(
    metric: Metric, stored: Sequence[Round], taken: Round, tolerance: float
) -> StartUp:
    same = [each for each in stored if each.history == taken.history]
    if len(stored) > 1 and stored[1].history == NO_HISTORY:
        before, paid = _from_a_gated_run(metric, stored, same)
    else:
        # Round 2 has the tests' usual order, but runs only those that measure something.
        usual = [each for each in stored if each.history == stored[len(stored) > 1].history]
        before, paid = _value_and_paid(metric, same or usual)
    return StartUp(
        before,
        value_of(taken.measurement, metric.name) or 0,
        paid - taken.earlier_costs.get(metric.name, 0),
        max(metric.min_change, before * tolerance) - (before + metric.min_change) * ROUNDING_ERROR,
        bool(same),
        taken.replayed,
    )


def _from_a_gated_run(
    metric: Metric, stored: Sequence[Round], same: Sequence[Round]
) -> tuple[float, float]:
    """For an accepted entry, or any other whose round 2 ran alone and so paid every cost itself.

    That round bounds round 1, which can be too large after a compile that is then cached on disk,
    and too small after a test that measures nothing.
    """
    alone = [each for each in stored[1:] if each.history == NO_HISTORY]
    most, paid_alone = _value_and_paid(metric, alone)
    like = same or [each for each in stored if each.replayed] or stored[:1]
    value, paid = _value_and_paid(metric, like)
    if not same:
        value = max(value, most - max(0, paid - paid_alone))
    return min(value, most), paid


def _value_and_paid(metric: Metric, rounds: Sequence[Round]) -> tuple[float, float]:
    return (
        statistics.median(value_of(each.measurement, metric.name) or 0 for each in rounds),
        min(each.earlier_costs.get(metric.name, 0) for each in rounds),
    )


def pays_for_earlier_tests(metric: Metric, old: Entry, new: Entry) -> bool:
    """Whether costs have moved to `new`, as after -k, and no round shows it without them."""
    before, paid_before = _value_and_paid(metric, old.all_rounds[:1])
    after, paid_after = _value_and_paid(metric, new.all_rounds[:1])
    moved = min(after - before, paid_before - paid_after)
    return moved >= metric.min_change and not any(each.replayed for each in new.rounds)


def usual_costs(entry: Entry) -> dict[str, float]:
    """The start-up costs that an entry's test paid in its usual order."""
    first = entry.all_rounds[0]
    place = first.position, first.replayed
    like = [each for each in entry.all_rounds if (each.position, each.replayed) == place]
    return {
        name: statistics.median(each.own_costs.get(name, 0) for each in like)
        for name in first.own_costs
    }


def total_costs(parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = sorted({name for part in parts for name in part})
    return {name: sum(part.get(name, 0) for part in parts) for name in names}
