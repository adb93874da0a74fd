"""What the driver's calls cost the host: launches, allocations, copies and managed memory.

They go through CuPy's direct bindings, which use no pool and convert no arrays.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from pytest_tops.kernels.formats import Array
from pytest_tops.kernels.gpu import Gpu, KernelSource, Launch
from pytest_tops.timing.sampling import repeated
from pytest_tops.workloads.backends import CudaBackend
from pytest_tops.workloads.bandwidth import managed_memory
from pytest_tops.workloads.host import HostWork, host_job, page_aligned, reading
from pytest_tops.workloads.job import Job, JobContext

REVISION = 1  # Raise it with any change that can move a figure.
LAUNCH_COUNTER = KernelSource("launch_counter")
# A batch is far shorter than the driver's queue, so the host never waits for the GPU.
LAUNCHES_PER_BATCH, WAITS_PER_BATCH, KERNELS_PER_GRAPH = 32, 8, 32
# The driver serves less than 2 MiB from blocks that it already has.
DRIVER_BUFFER_BYTES = 4 << 20
TO_DEVICE, TO_HOST, BY_ADDRESS = 1, 2, 4  # cudaMemcpyKind
PINNED_MEMORY, DEVICE_MEMORY = 1, 2  # cudaMemoryType


def prepare(context: JobContext, probe: str) -> Job:
    backend = context.cuda_backend("CUDA driver")
    return host_job("driver", probe, REVISION, PROBES[probe](backend), backend)


class _Counter:
    """Launches a kernel that counts its own runs."""

    def __init__(self, gpu: Gpu) -> None:
        self._kernel, self._runs = gpu.load(LAUNCH_COUNTER), gpu.upload(np.zeros(1, np.uint64))
        self._address = np.array([self._runs.data.ptr], np.uint64)
        self._parameters = np.array([self._address.ctypes.data], np.uint64)
        self._expected = 0

    def launcher(self, stream: int = 0) -> Launch:
        return self._kernel.single_thread_launcher(stream, self._parameters.ctypes.data)

    def work(self, step: Launch, repeats: int, kernels: int, before: Launch | None) -> HostWork:
        """One `step` runs so many `kernels`."""
        batch = repeated(step, repeats)

        def call() -> None:
            batch()
            self._expected += repeats * kernels

        return HostWork(call, lambda: self._runs.get()[0] == self._expected, None, repeats, before)


def _launch(backend: CudaBackend) -> HostWork:
    counter = _Counter(backend.gpu)
    return counter.work(counter.launcher(), LAUNCHES_PER_BATCH, 1, backend.synchronize)


def _launch_and_wait(backend: CudaBackend) -> HostWork:
    counter = _Counter(backend.gpu)
    return counter.work(_and_wait(backend, counter.launcher()), WAITS_PER_BATCH, 1, None)


def _graph_replay(backend: CudaBackend) -> HostWork:
    counter, cuda = _Counter(backend.gpu), backend.gpu.cupy.cuda
    replay = backend.capture(
        lambda: repeated(counter.launcher(cuda.get_current_stream().ptr), KERNELS_PER_GRAPH)()
    )
    return counter.work(_and_wait(backend, replay), WAITS_PER_BATCH, KERNELS_PER_GRAPH, None)


def _device_allocation(backend: CudaBackend) -> HostWork:
    runtime = backend.gpu.cupy.cuda.runtime
    return _allocation(runtime, runtime.malloc, runtime.free, DEVICE_MEMORY)


def _pinned_allocation(backend: CudaBackend) -> HostWork:
    runtime = backend.gpu.cupy.cuda.runtime
    return _allocation(runtime, lambda n: runtime.hostAlloc(n, 0), runtime.freeHost, PINNED_MEMORY)


def _allocation(
    runtime: Any, allocate: Callable[[int], int], free: Callable[[int], None], memory_type: int
) -> HostWork:
    """A timed call that fails raises. One more shows that such memory holds data."""
    size = DRIVER_BUFFER_BYTES

    def is_right() -> bool:
        written, read, address = _random_bytes(), page_aligned(size), allocate(size)
        try:
            runtime.memcpy(address, written.ctypes.data, size, BY_ADDRESS)
            runtime.memcpy(read.ctypes.data, address, size, BY_ADDRESS)
            found = runtime.pointerGetAttributes(address).type
        finally:
            free(address)
        return bool(found == memory_type and np.array_equal(read, written))

    return HostWork(lambda: free(allocate(size)), is_right)


def _pageable_to_device(backend: CudaBackend) -> HostWork:
    source = _random_bytes()
    target = backend.gpu.poisoned(source.shape, source.dtype)
    copy = _copy(backend, target.data.ptr, source.ctypes.data, TO_DEVICE)
    return HostWork(copy, lambda: np.array_equal(target.get(), source), source.size)


def _pageable_to_host(backend: CudaBackend) -> HostWork:
    expected, target = _random_bytes(), page_aligned(DRIVER_BUFFER_BYTES)
    source = backend.gpu.upload(expected)
    copy = _copy(backend, target.ctypes.data, source.data.ptr, TO_HOST)

    def is_right(_keep_alive: object = source) -> bool:
        return np.array_equal(target, expected)

    return HostWork(copy, is_right, target.size)


def _cpu_read_managed(backend: CudaBackend) -> HostWork:
    """The buffer may fit in the CPU's cache, which shows uncached memory most clearly."""
    work = reading(managed_memory(backend.gpu, DRIVER_BUFFER_BYTES))
    return work._replace(before=backend.synchronize)  # A warm-up can come in between.


def _copy(backend: CudaBackend, target: int, source: int, direction: int) -> Launch:
    memcpy = backend.gpu.cupy.cuda.runtime.memcpy
    # A copy to the device returns as soon as the driver has staged the data.
    return _and_wait(
        backend, functools.partial(memcpy, target, source, DRIVER_BUFFER_BYTES, direction)
    )


def _and_wait(backend: CudaBackend, launch: Launch) -> Launch:
    wait = backend.gpu.cupy.cuda.runtime.deviceSynchronize
    return lambda: (launch(), wait())


def _random_bytes() -> Array:
    memory = page_aligned(DRIVER_BUFFER_BYTES)
    memory[:] = np.random.default_rng().integers(256, size=memory.size, dtype=np.uint8)
    return memory


PROBES: dict[str, Callable[[CudaBackend], HostWork]] = {
    "launch": _launch,
    "launch-and-wait": _launch_and_wait,
    "graph-replay": _graph_replay,
    "device-allocation": _device_allocation,
    "pinned-allocation": _pinned_allocation,
    "pageable-to-device": _pageable_to_device,
    "pageable-to-host": _pageable_to_host,
    "cpu-read-managed": _cpu_read_managed,
}
