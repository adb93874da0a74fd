"""One core's speed, and the rate at which it reads memory.

The loops are the C library's, since an upgrade also brings another Python and another NumPy.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import mmap
from typing import Callable, NamedTuple

import numpy as np

from pytest_tops.errors import WrongAnswer
from pytest_tops.kernels.formats import Array
from pytest_tops.kernels.gpu import Launch
from pytest_tops.results.measurement import Workload
from pytest_tops.timing.fastest import fastest_samples
from pytest_tops.workloads.backends import Backend
from pytest_tops.workloads.job import Job, JobContext

REVISION = 1  # Raise it with any change that can move a figure.
BESSEL_ORDER, BESSEL_ERROR = 50_000, 1e-3
CORE_READ_BYTES = 128 << 20  # It must not fit in a server's last cache.
PART_BYTES = 2 << 20  # Other processes interrupt almost every longer read.


class HostWork(NamedTuple):
    """Work that the host's clock times."""

    call: Launch
    is_right: Callable[[], bool]
    """Checks what the timed calls did."""
    bytes: int | None = None
    repeats: int = 1
    """How many times one call does the work."""
    before: Launch | None = None


def prepare(context: JobContext, probe: str) -> Job:
    work = _arithmetic() if probe == "core" else reading(page_aligned(CORE_READ_BYTES))
    return host_job("host", probe, REVISION, work, context.host)


def host_job(kind: str, probe: str, revision: int, work: HostWork, backend: Backend) -> Job:
    def verify() -> None:
        if not work.is_right():
            raise WrongAnswer(f"the {kind}'s {probe} test gave a wrong answer")

    return Job(
        Workload(kind, bytes=work.bytes, parameters={"probe": probe, "revision": revision}),
        backend,
        work.call,
        "host",
        sampler=lambda: fastest_samples(work.call, work.before, work.repeats, backend.clock),
        verify=verify,
    )


def page_aligned(size: int) -> Array:
    """NumPy's own alignment, and its use of huge pages, differ between its versions."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)


def reading(memory: Array) -> HostWork:
    """Each call searches the next part for its only zero, which is its last byte."""
    memory[:] = 1
    # A hypervisor can merge equal pages, and they would then be read from the cache.
    marks = memory.reshape(-1, mmap.PAGESIZE)[:, :4]
    marks[:] = np.random.default_rng().integers(1, 256, marks.shape)
    size = min(PART_BYTES, memory.size)
    memory[size - 1 :: size] = 0
    memchr = ctypes.CDLL(None).memchr
    memchr.restype = ctypes.c_void_p
    memchr.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t
    parts = itertools.cycle([(part, part.ctypes.data) for part in memory.reshape(-1, size)])
    found = set()

    def search() -> None:
        _, address = next(parts)
        found.add((memchr(address, 0, size) or 0) - address)

    return HostWork(search, lambda: found == {size - 1}, size)


def _arithmetic() -> HostWork:
    """The Bessel function jn(n, x) takes n steps if x is above n, and each waits for the last."""
    jn = ctypes.CDLL(None).jn
    jn.restype, jn.argtypes = ctypes.c_double, (ctypes.c_int, ctypes.c_double)
    # This is Debye's formula for x = 2n. Its error is far below BESSEL_ERROR at this order.
    root = math.sqrt(3)
    phase = BESSEL_ORDER * (root - math.pi / 3) - math.pi / 4
    expected, found = math.sqrt(2 / (math.pi * BESSEL_ORDER * root)) * math.cos(phase), set()
    return HostWork(
        lambda: found.add(jn(BESSEL_ORDER, 2.0 * BESSEL_ORDER)),
        lambda: len(found) == 1 and abs(min(found) / expected - 1) < BESSEL_ERROR,
    )
