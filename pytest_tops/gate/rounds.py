"""Compares two entries by their rounds, against the noise between processes.

A round's cost is the logarithm of its figure, so a difference of costs is a ratio. Round 1 ran in
pytest's own process, and only decides whether there is doubt. The fresh rounds decide the rest.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, median
from typing import Callable, NamedTuple, Sequence

from pytest_tops.results.measurement import Measurement
from pytest_tops.results.rounding import ROUNDING_ERROR
from pytest_tops.results.run import Entry, Status

MAX_FRESH_ROUNDS = 8
# Processes settle at a few distinct levels, which can lie a third apart. Five rounds can all have
# the same level, so only a larger loss may end the rounds early. These are pairs of a loss and the
# fresh rounds that it needs.
EARLY_ENDS = ((math.log(1.8), 1), (math.log(1.5), 3))
MIN_FRESH_ROUNDS = 3
"""With fewer, the rule for one round judges a doubt."""
# Simulation chose the next three; see benchmarks/rounds.py. A run of 50 tests, with several metrics
# each, may raise a false alarm one time in twenty, and a loss of the resolution's size must be
# caught about nine times in ten. The first two are in standard errors.
Z_OF_A_LOSS = 3.2
Z_OF_THE_RESOLUTION = 3.7
NEW_NOISE = 8
"""Fresh rounds with this many times the baseline's spread are inconclusive, if they are slower."""
# Groups of rounds that lie this many standard deviations apart ran under different conditions.
FAR_APART = 20
DOUBTFUL_LOSS, CLEAR_LOSS = 2, 3  # In standard deviations.


class Cost(NamedTuple):
    value: float
    measurement: Measurement
    history: str | None


@dataclass(frozen=True)
class Outcome:
    status: Status | None
    """None if there is doubt, and too few rounds to settle it."""
    in_doubt: bool
    resolution: float
    """The smallest loss that would be caught, as a cost."""
    before: Measurement
    """The middle one of the baseline's rounds that were compared."""
    after: Measurement
    description: str


def compare_rounds(
    old: Entry,
    new: Entry,
    cost_of: Callable[[Measurement], float | None],
    tolerance: float,
    noise_of: Callable[[Measurement], float],
    level_scale: float = 1.0,
) -> Outcome | None:
    """Returns None unless the baseline has the figure in several rounds.

    `tolerance` is a cost. `noise_of` gives the figure's noise within one round, as a
    fraction. `level_scale` is how much further apart its levels can lie than those of a median.
    """
    stored, measured = (_costs(entry, cost_of) for entry in (old, new))
    if len(stored) < 2 or not measured:
        return None
    tolerance = max(tolerance - ROUNDING_ERROR, ROUNDING_ERROR)
    first, *fresh = measured
    # Any process can settle at a level that the baseline's own samples have already reached.
    known_noise = [math.log1p(noise_of(each.measurement)) for each in stored]
    like_the_first, reference = _references(stored, max(tolerance / 2, median(known_noise)))
    spread = _spread(reference)
    first_loss = first.value - _mean(like_the_first)
    before, after = (reference, fresh) if fresh else (like_the_first, [first])
    loss = _mean(after) - _mean(before)
    margin = _margin(reference, fresh, len(before), len(after))

    # A t test alone trusts a normal distribution. Rounds that do not overlap are rare in any.
    slowest = max(each.value for each in reference)
    slower = [each for each in fresh if each.value > slowest]
    apart, clear = len(slower) == len(fresh), loss >= CLEAR_LOSS * spread
    # A fault can affect only some processes, so one good round does not clear a very bad one.
    very_bad_start = first_loss >= max(tolerance, margin) and len(fresh) == 1
    worth_a_process = loss >= max(tolerance, (1 if fresh else DOUBTFUL_LOSS) * spread)
    in_doubt = very_bad_start or (worth_a_process and (apart or clear))
    status: Status | None = "improved" if -loss >= max(tolerance, margin) else "pass"
    if fresh and apart and loss >= max(tolerance, margin):
        shown = loss if len(fresh) > 1 else min(loss, first_loss)
        status = "regressed"
        in_doubt = all(shown < level_scale * size or len(fresh) < n for size, n in EARLY_ENDS)
    elif in_doubt and clear and loss >= level_scale * tolerance:
        unusual = slowest + max(tolerance, *known_noise)
        often_slow = 2 * sum(each.value > unusual for each in fresh) >= len(fresh)
        if often_slow and _spread(fresh) >= NEW_NOISE * spread:
            status = "inconclusive"
    if in_doubt and len(fresh) < MIN_FRESH_ROUNDS:
        status = None

    description = (
        f"{_described(stored, reference)} in the baseline, {_described(measured, fresh)} now"
    )
    return Outcome(
        status,
        in_doubt and len(new.all_rounds) <= MAX_FRESH_ROUNDS,
        max(tolerance, _resolution(reference, fresh)),
        _middle(before),
        _middle(after),
        description,
    )


def history_differs(old: Entry, new: Entry) -> bool:
    """Whether other tests ran before round 1 than in the baseline, which can hide a loss."""
    before, after = old.all_rounds[0].history, new.all_rounds[0].history
    return None not in (before, after) and before != after


def _costs(entry: Entry, cost_of: Callable[[Measurement], float | None]) -> list[Cost]:
    found = ((cost_of(each.measurement), each) for each in entry.all_rounds)
    return [Cost(cost, each.measurement, each.history) for cost, each in found if cost is not None]


def _references(stored: Sequence[Cost], min_far: float) -> tuple[list[Cost], list[Cost]]:
    """The baseline's rounds that round 1 is compared with, and those that fresh rounds are.

    An update runs its tests in two orders. If another test slowed this one in one of them, the
    faster order is the one that is like a process with no other test.
    """
    orders: dict[str | None, list[Cost]] = defaultdict(list)
    for each in stored[1:]:
        orders[each.history].append(each)
    groups = [[stored[0]], *orders.values()]
    if len(stored) - len(groups) < 2:  # Nothing shows what distance is usual.
        return list(stored), list(stored)
    far = max(FAR_APART * _spread(*groups), min_far)

    def like(anchor: Sequence[Cost]) -> list[Cost]:
        near = (group for group in groups if abs(_mean(group) - _mean(anchor)) <= far)
        return [each for group in near for each in group]

    first, fresh = like(groups[0]), like(min((g for g in orders.values() if len(g) > 1), key=_mean))
    # A slow round 1 that no other round confirms may be an accident, which would hide a loss.
    return first if len(first) > 1 else min(first, fresh, key=_mean), fresh


def _margin(reference: Sequence[Cost], fresh: Sequence[Cost], before: int, after: int) -> float:
    """The largest difference between the means of so many rounds that can be chance."""
    freedom = len(reference) - 1 + max(len(fresh) - 1, 0)
    return _student(freedom) * _spread(reference, fresh) * math.sqrt(1 / before + 1 / after)


def _resolution(reference: Sequence[Cost], fresh: Sequence[Cost]) -> float:
    error = _spread(reference, fresh) * math.sqrt(1 / len(reference) + 1 / MAX_FRESH_ROUNDS)
    return (_student(len(reference) + MAX_FRESH_ROUNDS - 2) + Z_OF_THE_RESOLUTION) * error


def _student(freedom: int) -> float:
    """The value of Student's t that is as rare as `Z_OF_A_LOSS`, by Wallace's formula (1959)."""
    return math.sqrt(freedom * math.expm1(Z_OF_A_LOSS**2 / (freedom - 0.5)))


def _spread(*groups: Sequence[Cost]) -> float:
    """The standard deviation within the groups."""
    squares = sum((each.value - _mean(group)) ** 2 for group in groups for each in group)
    return math.sqrt(squares / max(1, sum(len(group) - 1 for group in groups if group)))


def _mean(group: Sequence[Cost]) -> float:
    return fmean(each.value for each in group)


def _middle(group: Sequence[Cost]) -> Measurement:
    return sorted(group, key=lambda each: each.value)[len(group) // 2].measurement


def _described(rounds: Sequence[Cost], compared: Sequence[Cost]) -> str:
    return f"{len(rounds)}" + (f" (spread {_spread(compared):.1%})" if len(compared) > 1 else "")
