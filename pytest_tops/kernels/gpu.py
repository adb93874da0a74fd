"""The GPU as our kernels use it: compile, load and hold arrays, all through CuPy 12.3 calls."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Literal, Mapping, Union

import numpy as np

from pytest_tops.errors import TopsError
from pytest_tops.kernels.formats import Array

Launch = Callable[[], object]
Choices = Mapping[str, Union[int, str]]


@dataclass(frozen=True)
class PreparedKernel:
    """A kernel with its operands in place."""

    launch: Launch
    verify: Callable[[], None]
    """Checks the output that the timed launches left, and raises WrongAnswer."""
    ops: int | None
    bytes: int | None
    parameters: Choices
    """All that defines the work. Two results compare only if these are equal."""
    tuning: Choices = field(default_factory=dict)
    method: Literal["graph", "eager", "host"] = "graph"
    """How to time it. Work that a CUDA graph cannot capture is "eager"."""
    in_dram: bool = True
    """Whether the memory's peak applies to `bytes`."""
    reach: float | None = None
    """The largest share of the peak that its instruction can give; None if it gives all."""
    occupancy: float | None = None
    """The share of an SM's threads that the kernel can keep resident."""


CUDA_FOLDER = Path(__file__).with_name("cuda")


@dataclass(frozen=True)
class KernelSource:
    name: str
    """The name of the file, and of the kernel in it."""
    constants: Mapping[str, int] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return (CUDA_FOLDER / f"{self.name}.cu").read_text(encoding="utf-8")

    def options(self, target: str) -> tuple[str, ...]:
        """Returns NVRTC's options for a target such as "sm_87" or "compute_72"."""
        defines = (f"-D{name}={value}" for name, value in self.constants.items())
        return (f"-arch={target}", "--std=c++14", f"-I{CUDA_FOLDER}", *defines)


def type_constants(dtype: str, sparse: bool) -> dict[str, int]:
    return {f"DTYPE_{dtype.upper()}": 1, "SPARSE": int(sparse)}


def architecture(compute_capability: tuple[int, int]) -> str:
    """Returns the suffix of NVRTC's target. Hopper's own instructions need the "a" variant."""
    major, minor = compute_capability
    return f"{major}{minor}" + ("a" if compute_capability == (9, 0) else "")


MAX_DYNAMIC_SHARED_BYTES = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
DEFAULT_SHARED_BYTES = 48 << 10
FIRST_NVRTC_WITH_CUBINS = (11, 1)


class Gpu:
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.require_current()
        properties = cupy.cuda.runtime.getDeviceProperties(0)
        self.compute_capability: tuple[int, int] = (properties["major"], properties["minor"])
        self.sms: int = properties["multiProcessorCount"]
        self.threads_per_sm: int = properties["maxThreadsPerMultiProcessor"]
        self.shared_bytes: int = max(properties["sharedMemPerBlockOptin"], DEFAULT_SHARED_BYTES)
        self.l2_bytes: int = properties["l2CacheSize"]
        self.memory_bytes: int = properties["totalGlobalMem"]
        self._kernels: dict[str, Kernel] = {}

    def require_current(self) -> None:
        """Raises unless CuPy uses device 0, which is the GPU that was identified and rated."""
        current = self.cupy.cuda.runtime.getDevice()
        if current != 0:
            raise TopsError(
                f"CUDA's current device is {current}, but this run gates device 0: choose the GPU "
                "with CUDA_VISIBLE_DEVICES, and do not switch devices in the tests"
            )

    def compile(self, source: KernelSource) -> bytes:
        """Calls NVRTC directly, with no disk cache, since the compiler is under test too."""
        nvrtc = self.cupy.cuda.nvrtc
        cubin = nvrtc.getVersion() >= FIRST_NVRTC_WITH_CUBINS
        target = ("sm_" if cubin else "compute_") + architecture(self.compute_capability)
        program = nvrtc.createProgram(source.text, f"{source.name}.cu", (), ())
        try:
            nvrtc.compileProgram(program, source.options(target))
            return bytes(nvrtc.getCUBIN(program) if cubin else nvrtc.getPTX(program))
        except nvrtc.NVRTCError:
            log = nvrtc.getProgramLog(program)
            raise TopsError(f"NVRTC cannot compile {source.name} for {target}:\n{log}") from None
        finally:
            nvrtc.destroyProgram(program)

    def load(self, source: KernelSource, shared_bytes: int = 0) -> Kernel:
        key = repr(source)
        if key not in self._kernels:
            module = self.cupy.cuda.Module()
            module.load(self.compile(source))
            self._kernels[key] = Kernel(self, module.get_function(source.name), shared_bytes)
        return self._kernels[key]

    def upload(self, array: Array | None) -> Any:
        """None stays None, which a kernel gets as a null pointer."""
        if array is None:
            return None
        # cupy.asarray would make a pinned staging copy, of up to twice the array's size.
        uploaded = self.cupy.empty(array.shape, array.dtype)
        uploaded.set(np.ascontiguousarray(array))
        return uploaded

    def poisoned(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return poison(self.cupy.empty(shape, dtype))

    def free_memory(self) -> None:
        """Empties CuPy's pools, since on a Jetson the CPU needs the same memory."""
        self.cupy.get_default_memory_pool().free_all_blocks()
        self.cupy.get_default_pinned_memory_pool().free_all_blocks()

    @functools.cached_property
    def cublas_handle(self) -> int:
        """We use our own handle, since a math mode on CuPy's could turn FP32 into TF32."""
        return int(self.cupy.cuda.cublas.create())

    @property
    def cublas_version(self) -> tuple[int, int, int]:
        version = self.cupy.cuda.cublas.getVersion(self.cublas_handle)
        major, rest = divmod(version, 10000 if version >= 100000 else 1000)
        return major, rest // 100, rest % 100


class Kernel:
    def __init__(self, gpu: Gpu, function: Any, shared_bytes: int) -> None:
        self._gpu, self._function, self._shared_bytes = gpu, function, shared_bytes
        self._driver = gpu.cupy.cuda.driver
        if shared_bytes > DEFAULT_SHARED_BYTES:
            self._driver.funcSetAttribute(function.ptr, MAX_DYNAMIC_SHARED_BYTES, shared_bytes)

    def __call__(self, blocks: int, threads: int, *arguments: object) -> None:
        self._function((blocks,), (threads,), arguments, shared_mem=self._shared_bytes)

    def single_thread_launcher(self, stream: int, parameters: int) -> Launch:
        """Calls the driver directly. `parameters` is the address of the arguments' addresses."""
        grid = block = (1, 1, 1)
        launch = self._driver.launchKernel
        return functools.partial(
            launch, self._function.ptr, *grid, *block, 0, stream, parameters, 0
        )

    def blocks_per_sm(self, threads: int) -> int:
        count = self._driver.occupancyMaxActiveBlocksPerMultiprocessor
        return int(count(self._function.ptr, threads, self._shared_bytes))

    def occupancy(self, threads: int) -> float:
        return self.blocks_per_sm(threads) * threads / self._gpu.threads_per_sm


def poison(array: Any) -> Any:
    """Sets every bit of an output, which is NaN in floats, so that unwritten parts fail."""
    array.data.memset(0xFF, array.nbytes)
    return array
