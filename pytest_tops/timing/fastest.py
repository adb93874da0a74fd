"""Times short calls on a host that other processes disturb.

Other load only adds time, so the fastest calls repeat far better than the median does.
"""

from __future__ import annotations

import os
from typing import Callable

from pytest_tops.results.timing import Samples
from pytest_tops.timing.sampling import Clock

FASTEST_SECONDS = 0.4
SAMPLE_COUNT = 9
MAX_CORES = 8


def fastest_samples(
    call: Callable[[], object], before: Callable[[], object] | None, count: int, clock: Clock
) -> Samples:
    """Each sample is the fastest of every ninth call. One call does the work `count` times.

    The calls visit several cores. One core can be slow for seconds, or far from the memory, and the
    figure must not depend on where the system has put this thread.
    """
    allowed = sorted(os.sched_getaffinity(0))
    cores = allowed[:: -(-len(allowed) // MAX_CORES)]
    times: list[float] = []
    start = clock()
    try:
        for visits, core in enumerate(cores, 1):
            os.sched_setaffinity(0, [core])
            share = visits / len(cores)
            while len(times) < share * SAMPLE_COUNT or clock() < start + share * FASTEST_SECONDS:
                if before:
                    before()
                began = clock()
                call()
                times.append((clock() - began) / count)
    finally:
        os.sched_setaffinity(0, allowed)
    return Samples(tuple(min(times[first::SAMPLE_COUNT]) for first in range(SAMPLE_COUNT)))
