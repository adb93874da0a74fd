"""Compares the rounds of a built-in test whose time the host's speed decides.

A busy host only adds time, and it does so in some processes and not in others. So one round at the
baseline's speed clears a test, and the baseline's slowest rounds say what is still normal.
"""

from __future__ import annotations

import math
from statistics import median

from pytest_tops.gate.blame import GPU_TIMED_METHODS
from pytest_tops.gate.expectation import tolerance_of
from pytest_tops.gate.rounds import MAX_FRESH_ROUNDS, MIN_FRESH_ROUNDS, Outcome
from pytest_tops.results.measurement import Measurement, is_timed
from pytest_tops.results.run import Entry, Status
from pytest_tops.results.suite import times_built_in_work

# All of these are ratios of times; benchmarks/host_noise.py tests them.
DRIFT = 1.15
MARGIN = 1.05
MAX_EXCUSED = 1.9
"""No noise in the baseline excuses a loss of half the speed."""
MIN_ROUNDS_FOR_AN_OUTLIER = 4
# These pairs are how far past the limit the best round is, and the fresh rounds that this needs.
ROUNDS_BY_EXCESS = ((2.0, 1), (1.5, MIN_FRESH_ROUNDS), (1.0, MAX_FRESH_ROUNDS))


def is_host_bound(entry: Entry) -> bool:
    """The suite gives such a test a tolerance, which serves for one round, and on a shared host."""
    has_a_tolerance = entry.test_tolerance is not None
    return has_a_tolerance and times_built_in_work(entry.test) and is_timed(entry.measurement)


def compare_on_a_host(old: Entry, new: Entry) -> Outcome | None:
    """Returns None unless the baseline has several rounds."""
    if len(old.rounds) < 2:
        return None
    stored = sorted((each.measurement for each in old.rounds), key=lambda each: each.seconds)
    first, *fresh = (each.measurement for each in new.all_rounds)
    fastest, middle = stored[0].seconds, stored[len(stored) // 2]
    best = min(fresh or [first], key=lambda each: each.seconds)
    # One slow round may be an accident, such as a cold disk cache, and would hide a loss.
    slow = stored[-2 if len(stored) >= MIN_ROUNDS_FOR_AN_OUTLIER else -1]
    reached = max(slow.seconds, median(map(_slow_samples, stored)))
    limit = max(
        min(MARGIN * reached, MAX_EXCUSED * middle.seconds),
        _drift(old, new) * fastest,
        middle.seconds / (1 - (new.run_tolerance or 0)),
    )

    status: Status | None = "improved" if best.seconds * limit <= fastest**2 else "pass"
    in_doubt = False
    if best.seconds > limit:
        shown = min(best.seconds, first.seconds) / limit
        is_sure = any(shown > ratio and len(fresh) >= count for ratio, count in ROUNDS_BY_EXCESS)
        in_doubt = not is_sure and len(fresh) < MAX_FRESH_ROUNDS
        status = None if in_doubt and len(fresh) < MIN_FRESH_ROUNDS else "regressed"
    description = (
        f"{len(stored)} in the baseline, up to {stored[-1].seconds / fastest - 1:.1%} apart; "
        f"{1 + len(fresh)} now, and the best fresh one counts"
    )
    return Outcome(status, in_doubt, math.log(limit / middle.seconds), middle, best, description)


def _slow_samples(measurement: Measurement) -> float:
    """A level that some samples have reached can last for a whole process."""
    slow = measurement.timing.slow_part
    return slow.p80_seconds if slow else measurement.seconds


def _drift(old: Entry, new: Entry) -> float:
    """Rounds cannot show drift over minutes. It is large on a server, whose cores may be shared."""
    on_a_jetson = "l4t" in old.stack
    if on_a_jetson or old.measurement.timing.method in GPU_TIMED_METHODS:
        return DRIFT
    return 1 / (1 - tolerance_of(new))
