"""Measures the energy of one call, over a window that is long enough for the power sensor."""

from __future__ import annotations

import statistics
import time
from typing import NamedTuple

from pytest_tops.kernels.gpu import Launch
from pytest_tops.session.board_session import BoardSession
from pytest_tops.timing.gpu import MAX_CALLS
from pytest_tops.timing.sampling import BATCH_SECONDS, repeated
from pytest_tops.workloads.backends import Backend
from pytest_tops.workloads.job import Job

ENERGY_SECONDS = 1.0  # A card's power controller swings about once per second.
IDLE_SECONDS = 0.05
MIN_SHARE_OF_A_LOAD = 0.1


class _Window(NamedTuple):
    watts: float
    seconds: float
    """The time of one call with its setup."""
    setup_seconds: float
    setup_wait_seconds: float
    """The part of the setup that was spent waiting for its GPU work."""


def joules_per_call(
    session: BoardSession, job: Job, work: Launch, seconds: float, is_named: bool
) -> float | None:
    """The setup's energy is subtracted. `is_named` says that the user asked for energy."""
    count = 1 if job.before else max(1, min(MAX_CALLS, int(BATCH_SECONDS / seconds)))
    both = _window(session, job.backend, repeated(work, count), job.before)
    if both is None or job.before is None:
        return both and both.watts * both.seconds / count
    # A setup may not be safe to run twice in a row, so a light one counts as idle time.
    loads_the_gpu = both.setup_wait_seconds > MIN_SHARE_OF_A_LOAD * both.seconds
    alone = job.before if is_named or loads_the_gpu else lambda: time.sleep(IDLE_SECONDS)
    setup = _window(session, job.backend, alone, None)
    joules = setup and both.watts * both.seconds - setup.watts * both.setup_seconds
    return joules if joules and joules > 0 else None


def _window(
    session: BoardSession, backend: Backend, call: Launch, before: Launch | None
) -> _Window | None:
    if session.response_seconds is None:
        return None
    count, seconds, launching, waiting = 0, 0.0, 0.0, 0.0
    with session.sampling_sensors(backend) as sensors:
        start = backend.clock()
        while seconds < session.response_seconds + ENERGY_SECONDS:
            if before:
                before()
                launched = backend.clock()
                backend.synchronize()
                launching += launched - start - seconds
                waiting += backend.clock() - launched
            backend.run_and_wait(call)
            count, seconds = count + 1, backend.clock() - start
    if not sensors.watts():
        return None
    times = (each / count for each in (seconds, launching + waiting, waiting))
    return _Window(statistics.fmean(sensors.watts()), *times)
