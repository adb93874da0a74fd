"""`tops.bandwidth`: each kind of memory. A copy counts the bytes read and the bytes written."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from typing import Any, Callable

import numpy as np

from pytest_tops.errors import NotApplicable, WrongAnswer, one_of
from pytest_tops.kernels.formats import Array
from pytest_tops.kernels.gpu import Gpu, KernelSource, Launch, PreparedKernel
from pytest_tops.timing.sampling import Stopping
from pytest_tops.workloads.backends import CudaBackend
from pytest_tops.workloads.job import Job, JobContext, kernel_job

REVISION = 1  # Raise it with any change that can move a bandwidth.
DRAM_KINDS = ("read", "write", "copy")
KINDS = (
    *DRAM_KINDS,
    "l2",
    *("host-to-device", "device-to-host", "cpu-read-pinned", "cpu-read-managed"),
)
MIN_DRAM_BYTES = 128 << 20
L2_MULTIPLE = 8
HOST_BUFFER_BYTES = 64 << 20

THREADS, WARP = 256, 32
CHUNKS_PER_THREAD = {"read": 4, "write": 4, "copy": 1}
MAX_BLOCK_BYTES = THREADS * 16 * max(CHUNKS_PER_THREAD.values())
SCRAMBLER = 2654435761  # It is odd, so different indices give different products.
L2_PASSES = 128
# The host's memory seldom reaches the usual precision, and the suite allows it 15% or more.
HOST_STOPPING = Stopping(precision=0.02, max_seconds=1.0)


def prepare(context: JobContext, kind: str) -> Job:
    kind, backend = one_of("bandwidth kind", kind, KINDS), context.open_backend()
    if isinstance(backend, CudaBackend):
        kernel = gpu_bandwidth_kernel(backend.gpu, kind)
    else:
        kernel = host_bandwidth_kernel(kind)
    return kernel_job("bandwidth", kernel, backend, context.device)


def prepare_host_bound(context: JobContext, kind: str) -> Job:
    """The same work as `prepare`, for a test with a wide tolerance."""
    return replace(prepare(context, kind), stopping=HOST_STOPPING)


def stream_source(kind: str) -> KernelSource:
    constants = {"READS": int(kind != "write"), "WRITES": int(kind != "read")}
    sizes = {"CHUNKS_PER_THREAD": CHUNKS_PER_THREAD[kind], "SCRAMBLER": SCRAMBLER}
    return KernelSource("stream", {**constants, **sizes})


def gpu_bandwidth_kernel(gpu: Gpu, kind: str) -> PreparedKernel:
    if kind == "l2":
        return replace(_read_kernel(gpu, kind, gpu.l2_bytes // 4, L2_PASSES), in_dram=False)
    if kind not in DRAM_KINDS:
        kernel = (
            _cpu_read_kernel(gpu, kind) if kind.startswith("cpu") else _transfer_kernel(gpu, kind)
        )
        return replace(kernel, in_dram=False)
    size = max(MIN_DRAM_BYTES, L2_MULTIPLE * gpu.l2_bytes)
    return _read_kernel(gpu, kind, size, 1) if kind == "read" else _write_kernel(gpu, kind, size)


def host_bandwidth_kernel(kind: str) -> PreparedKernel:
    if kind not in DRAM_KINDS:
        raise NotApplicable(f"the cpu device has no {kind} bandwidth")
    words = _random_words(MIN_DRAM_BYTES)
    if kind == "read":
        return _summing_kernel(kind, words, words)
    source, target = words if kind == "copy" else words[:1], np.zeros_like(words)
    moved = words.nbytes * (2 if kind == "copy" else 1)
    kernel = _kernel(kind, moved, lambda: np.copyto(target, source), lambda: target, source)
    return replace(kernel, method="host")


def l2_flush(gpu: Gpu) -> Launch:
    """Flushes by reading. Writing would leave dirty lines, which would slow the next kernel."""
    return _read_kernel(gpu, "read", 2 * gpu.l2_bytes, 1).launch


def managed_memory(gpu: Gpu, size: int) -> Array:
    """Returns the CPU's view of its bytes."""
    memory = gpu.cupy.cuda.ManagedMemory(size)
    buffer: Any = (ctypes.c_char * size).from_address(memory.ptr)
    buffer.owner = memory
    # On Orin and older Jetsons, the CPU crashes if it uses managed memory while a kernel runs.
    gpu.cupy.cuda.runtime.deviceSynchronize()
    return np.frombuffer(buffer, np.uint8)


def _read_kernel(gpu: Gpu, kind: str, size: int, passes: int) -> PreparedKernel:
    words = _random_words(size)
    # The axes: block, the thread's chunk, warp, and the warp's word.
    shares = words.reshape(-1, CHUNKS_PER_THREAD["read"], THREADS // WARP, WARP * 4)
    expected = shares.sum(axis=(1, 3), dtype=np.uint32)
    source, sums = gpu.upload(words), gpu.poisoned((passes, *expected.shape), np.uint32)
    kernel, blocks = gpu.load(stream_source("read")), len(expected)
    return _kernel(
        kind,
        passes * words.nbytes,
        lambda: kernel(passes * blocks, THREADS, source, None, sums, np.uint32(blocks)),
        sums.get,
        expected,
    )


def _write_kernel(gpu: Gpu, kind: str, size: int) -> PreparedKernel:
    words = _random_words(size) if kind == "copy" else _scrambled_indices(size)
    source, target = gpu.upload(words if kind == "copy" else None), gpu.poisoned(words.shape, "u4")
    kernel = gpu.load(stream_source(kind))
    blocks = words.nbytes // (16 * THREADS * CHUNKS_PER_THREAD[kind])
    return _kernel(
        kind,
        words.nbytes * (2 if kind == "copy" else 1),
        lambda: kernel(blocks, THREADS, source, target, None, np.uint32(blocks)),
        target.get,
        words,
    )


def _transfer_kernel(gpu: Gpu, kind: str) -> PreparedKernel:
    words = _random_words(HOST_BUFFER_BYTES)
    pinned, stream = _pinned_like(gpu, words), gpu.cupy.cuda.Stream.null
    if kind == "host-to-device":
        pinned[:], target = words, gpu.poisoned(words.shape, words.dtype)
        kernel = _kernel(kind, words.nbytes, lambda: target.set(pinned, stream), target.get, words)
    else:
        pinned[:], source = 0, gpu.upload(words)

        def launch() -> None:
            source.data.copy_to_host_async(pinned.ctypes.data, words.nbytes, stream)

        kernel = _kernel(kind, words.nbytes, launch, lambda: pinned, words)
    return replace(kernel, method="eager")


def _cpu_read_kernel(gpu: Gpu, kind: str) -> PreparedKernel:
    """Some Jetsons leave memory that the GPU can see uncached for the CPU."""
    words = _random_words(HOST_BUFFER_BYTES)
    if kind == "cpu-read-pinned":
        shared = _pinned_like(gpu, words)
    else:
        shared = managed_memory(gpu, words.nbytes).view(words.dtype)
    shared[:] = words
    return _summing_kernel(kind, shared, words)


def _summing_kernel(kind: str, memory: Array, words: Array) -> PreparedKernel:
    wide, total = memory.view(np.uint64), np.zeros((), np.uint64)
    expected = words.view(np.uint64).sum()
    kernel = _kernel(kind, words.nbytes, lambda: wide.sum(out=total), lambda: total, expected)
    return replace(kernel, method="host")


def _pinned_like(gpu: Gpu, words: Array) -> Array:
    memory = gpu.cupy.cuda.alloc_pinned_memory(words.nbytes)
    return np.frombuffer(memory, words.dtype, words.size)


def _random_words(size: int) -> Array:
    count = _in_whole_blocks(size) // 8
    return np.random.default_rng().integers(1 << 64, size=count, dtype=np.uint64).view(np.uint32)


def _scrambled_indices(size: int) -> Array:
    """Returns what the kernel writes when it has nothing to copy."""
    return np.arange(_in_whole_blocks(size) // 4, dtype=np.uint32) * np.uint32(SCRAMBLER)


def _in_whole_blocks(size: int) -> int:
    return max(1, size // MAX_BLOCK_BYTES) * MAX_BLOCK_BYTES


def _kernel(
    kind: str, moved: int, launch: Launch, found: Callable[[], Array], expected: Array
) -> PreparedKernel:
    def verify() -> None:
        if not (found() == expected).all():
            raise WrongAnswer(f"the {kind} bandwidth test gave a wrong answer")

    return PreparedKernel(launch, verify, None, moved, {"memory": kind, "revision": REVISION})
