"""Where work runs and is timed: on the CPU, or on a GPU through CuPy."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np

from pytest_tops.devices import Device
from pytest_tops.kernels.ceilings import Ceiling, ceiling_kernel
from pytest_tops.kernels.cudnn import Cudnn
from pytest_tops.kernels.families import FFMA
from pytest_tops.kernels.gpu import Gpu, Launch
from pytest_tops.kernels.instruments import Instruments
from pytest_tops.results.timing import Method, Samples
from pytest_tops.timing import sampling
from pytest_tops.timing.cupti import Activities, Cupti, Trace, open_cupti
from pytest_tops.timing.event_timer import EventTimer
from pytest_tops.timing.gpu import GpuTimers, ReportedClock
from pytest_tops.timing.memory import Allocators, GpuAllocators, ProcessMemory
from pytest_tops.timing.sampling import Clock, Stopping, Timer, WarmUp

# A Jetson's governor takes about a second to raise an idle GPU's clock.
COLD_WARM_UP = WarmUp(min_seconds=1.0, max_seconds=5.0)
SECOND_STREAM = "second_stream"
"""The name in the stack which says that `use_a_second_stream` was called."""
SECOND_STREAM_LAUNCHES = 20
TRACED_CALLS, TRACE_SECONDS = 9, 0.25


class Backend:
    """The base of both back ends. The methods that do nothing here matter only for a GPU."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.allocators: Allocators = ProcessMemory()

    def stack(self) -> dict[str, str]:
        """Returns the versions of the libraries that the work runs on."""
        return {"numpy": np.__version__}

    def timer(
        self, call: Launch, method: Method, before: Launch | None, single_stream: bool
    ) -> Timer:
        """`before` runs ahead of each call, untimed. The timer says which method it uses."""
        return sampling.host_timer(call, before, self.clock, end_to_end=method == "end-to-end")

    def collect(self, timer: Timer, warm_up: WarmUp, stopping: Stopping) -> Samples:
        return sampling.collect(timer, warm_up, stopping, self.clock)

    def single_calls(
        self, call: Launch, before: Launch | None, seconds: float, count: int, max_seconds: float
    ) -> list[float]:
        """Times each call by the host's clock, until the device is idle."""

        def take() -> float:
            self.run_and_wait(before)
            start = self.clock()
            self.run_and_wait(call)
            return self.clock() - start

        self.synchronize()
        return sampling.single_calls(take, self.clock, seconds, count, max_seconds)

    def run_and_wait(self, call: Launch | None) -> object:
        result = call() if call else None
        if call:
            self.synchronize()
        return result

    def trace(self, call: Launch | None, before: Launch | None) -> Trace | None:
        """Finds the time of each kernel. With no `call`, it only attaches. Raises CannotTrace."""

    def use_a_second_stream(self) -> None:
        """Puts the GPU in the state that any test could put it in. Call it before each measurement.

        After a kernel has run on a second stream, every kernel starts later, until another process
        uses the GPU. So a test that used a stream would otherwise slow the tests after it.
        """

    def warm_up(self) -> None:
        """Raises the device's clock from idle."""

    def synchronize(self) -> None:
        """Waits for all the work that has been launched."""

    def free_memory(self) -> None:
        """Frees the memory that the last workload used."""


class CpuBackend(Backend):
    """Runs the `cpu` device's work, and host-side work on a GPU machine. It needs no CuPy."""


class CudaBackend(Backend):
    def __init__(
        self, cupy: Any, device: Device, reported_clock_hz: ReportedClock, clock: Clock
    ) -> None:
        super().__init__(clock)
        self.gpu = Gpu(cupy)
        self._device = device
        self.allocators = GpuAllocators()
        self._instruments = Instruments(self.gpu)
        self._events = EventTimer(cupy, self._instruments, clock)
        self._cupti: Cupti | None = None
        self._second_stream: Any = None
        self.timers = GpuTimers(self._events, reported_clock_hz, clock)

    @functools.cached_property
    def cudnn(self) -> Cudnn:
        """It takes time and memory to load, so only its own tests load it."""
        return Cudnn(self.gpu, system_first=self._device.kind == "jetson")

    def stack(self) -> dict[str, str]:
        cuda = self.gpu.cupy.cuda
        driver = cuda.runtime.driverGetVersion()
        versions = {
            **super().stack(),
            **({SECOND_STREAM: "used"} if self._second_stream else {}),
            "cupy": self.gpu.cupy.__version__,
            "cuda_driver": f"{driver // 1000}.{driver % 1000 // 10}",
            "nvrtc": "{}.{}".format(*cuda.nvrtc.getVersion()),
        }
        # Only tests that ask for cuBLAS should fail without it.
        with contextlib.suppress(ImportError, RuntimeError):
            versions["cublas"] = "{}.{}.{}".format(*self.gpu.cublas_version)
        return versions

    def timer(
        self, call: Launch, method: Method, before: Launch | None, single_stream: bool
    ) -> Timer:
        if method == "host":
            return super().timer(call, method, before, single_stream)
        return self.timers.timer_for(call, method, before, single_stream=single_stream)

    def trace(self, call: Launch | None, before: Launch | None) -> Trace | None:
        if call is None and self._cupti:
            return None
        self._cupti = self._cupti or open_cupti(self.gpu.cupy.cuda.nvrtc.getVersion()[0])
        self.synchronize()
        calls: list[Activities] = []
        with self._cupti.tracing(self.synchronize) as take:
            end = self.clock() + TRACE_SECONDS
            while call and len(calls) < TRACED_CALLS and (not calls or self.clock() < end):
                if before:
                    before()
                    take()
                call()
                calls.append(take())
        trace = Trace.of(calls) if calls else None
        return trace if trace and trace.seconds else None

    def capture(self, call: Launch) -> Launch:
        """Returns what replays the call as a CUDA graph."""
        return self._events.capture(call)

    def use_a_second_stream(self) -> None:
        self._second_stream = self._second_stream or self.gpu.cupy.cuda.Stream(non_blocking=True)
        for _ in range(SECOND_STREAM_LAUNCHES):
            with self._second_stream:
                self._instruments.hold(1e-6)
        self.synchronize()

    def warm_up(self) -> None:
        kernel = ceiling_kernel(self.gpu, Ceiling.of(FFMA, "fp32", False), self._device.sms, None)
        timer = self.timers.timer_for(kernel.launch, "graph", single_stream=True)
        sampling.run_until(COLD_WARM_UP, timer, self.clock)

    def synchronize(self) -> None:
        self._events.synchronize()

    def free_memory(self) -> None:
        self.gpu.free_memory()
