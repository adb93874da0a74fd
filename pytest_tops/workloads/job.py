"""A job is work that is ready to be measured. A workload prepares it from a context."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, ContextManager, Mapping

from pytest_tops.devices import DTYPES, Device, Peak, peak_of
from pytest_tops.errors import NotApplicable, TopsError, is_number, one_of
from pytest_tops.kernels.families import Capability, Family, choose_family
from pytest_tops.kernels.gpu import Choices, Launch, PreparedKernel
from pytest_tops.results.fingerprint import Fingerprint
from pytest_tops.results.measurement import Measurement, Workload
from pytest_tops.results.metrics import Metric
from pytest_tops.results.timing import Method, Samples
from pytest_tops.timing.sampling import Stopping
from pytest_tops.workloads.backends import Backend, CudaBackend

# Above this, the product of two values would leave the range that a baseline stores.
MAX_COUNT = 1e30


@dataclass(frozen=True)
class JobContext:
    id: str
    device: Device
    stored: Measurement | None
    """The baseline's measurement, whose choices a gated run repeats."""
    once: bool
    """Whether the work will run once, untimed, so that tuning is needless."""
    host: Backend
    open_backend: Callable[[], Backend]
    """Gives the device's back end, warmed up. On a GPU, the first call imports CuPy."""
    progress: Callable[[str], ContextManager[None]]
    """Shows the user a slow step while it runs."""

    def cuda_backend(self, needed: str) -> CudaBackend:
        """For work that needs a GPU. `needed` names what the cpu device lacks."""
        backend = self.open_backend()
        if not isinstance(backend, CudaBackend):
            raise NotApplicable(f"the cpu device has no {needed}")
        return backend


@dataclass(frozen=True)
class Job:
    workload: Workload
    """What is stored about the work. Two measurements compare only if it is the same."""
    backend: Backend
    work: Launch | Samples
    """One call of the work, or samples that were timed elsewhere."""
    method: Method = "eager"
    """How to time it: "host" on the CPU, or one of those that `timing/gpu.py` describes."""
    before: Launch | None = None
    """Runs ahead of each call, untimed."""
    stopping: Stopping = field(default_factory=Stopping)
    """When the back end's timer has taken enough samples."""
    sampler: Callable[[], Samples] | None = None
    """Takes the samples, in place of the back end's timer."""
    taken: Mapping[str, float] = field(default_factory=dict)
    """The metrics that came with samples that were timed elsewhere."""
    check: Callable[[Any], None] | None = None
    """Gets the result of a call before the timed ones, and of one after. It raises if wrong."""
    fingerprint: Callable[[Any], Fingerprint] | None = None
    """Summarises the result of the first call, for a comparison with the baseline's."""
    verify: Callable[[], None] = lambda: None
    """Runs after the timed calls, and raises if the output that they left is wrong."""
    single_stream: bool = False
    """Whether the work is known to use only the current stream, and never to wait for it."""
    metrics: Collection[Metric] = ()
    """What to measure besides `seconds`, even if the test does not name it."""
    peak: Peak | None = None
    peak_bytes_per_second: float | None = None
    soak_seconds: float | None = None
    """How long a soak lasts. Heat is its subject, so it gets no cool-down, and is stored if hot."""
    stack: Mapping[str, str] = field(default_factory=dict)
    """The versions of the libraries that only this job loads."""


def kernel_job(
    kind: str,
    kernel: PreparedKernel,
    backend: Backend,
    device: Device,
    *,
    dtype: str | None = None,
    sparse: bool = False,
    peak: Peak | None = None,
) -> Job:
    """Returns the job for one of our own kernels."""
    workload = Workload(
        kind,
        dtype,
        sparse,
        ops=kernel.ops,
        bytes=kernel.bytes,
        parameters=kernel.parameters,
        tuning=kernel.tuning,
        reach=kernel.reach,
        occupancy=kernel.occupancy,
    )
    return Job(
        workload,
        backend,
        kernel.launch,
        kernel.method,
        verify=kernel.verify,
        single_stream=True,
        peak=peak,
        peak_bytes_per_second=device.bytes_per_second if kernel.in_dram else None,
    )


def family_for(
    capability: Capability, dtype: str, sparse: bool, path: str | None, stored: Measurement | None
) -> Family:
    """Without a `path` from the test, a gated run keeps that of its baseline."""
    stored_path = stored and stored.workload.parameters.get("path")
    return choose_family(capability, dtype, sparse, path, stored_path)


def user_workload(
    kind: str, ops: object, size: object, dtype: str | None, sparse: bool, parameters: Choices
) -> Workload:
    """Checks the counts that a test gives for its own work."""
    dtype = None if dtype is None else one_of("dtype", dtype, DTYPES)
    return Workload(
        kind, dtype, bool(sparse), _count("ops", ops), _count("bytes", size), parameters
    )


def user_peak(device: Device, workload: Workload) -> Peak | None:
    """Returns None if the device lacks the dtype, since the user's work can still run."""
    if workload.ops and workload.dtype:
        with contextlib.suppress(NotApplicable):
            return peak_of(device, workload.dtype, sparse=workload.sparse)
    return None


def _count(what: str, value: Any) -> float | None:
    """Returns a built-in number. None and 0 both mean that there is nothing to count."""
    if value is None:
        return None
    if not is_number(value) or not (value == 0 or 1 <= value <= MAX_COUNT):
        raise TopsError(f"{what} must be a count for one call, not {value!r}")
    return (int(value) if value == int(value) else float(value)) or None
