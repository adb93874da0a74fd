"""A twin in NumPy of each CUDA kernel. It sees only what the real one sees: -D options, the grid
and the arguments' bytes. So a wrong pointer, pitch or grid gives a wrong answer or a fault.
"""

import math

import numpy as np

from tests.simulated_gpu import contract
from tests.simulated_gpu.errors import illegal_address
from tests.simulated_gpu.formats import BITS, STORED_AS, accumulator_of, decode, encode, with_zeros
from tests.simulated_gpu.gemm import WARP, gemm
from tests.simulated_gpu.memory import Increment, Work

CHUNK_BYTES, STREAM_THREADS, FFMA_ACCUMULATORS = 16, 256, 16
STAMP_SECONDS = 1e-6
FP16_STEPS_TO_STALL = 4200  # An FP16 sum stops growing at 4096 times its step, or sooner.

# The -D options without which each kind of kernel does not compile.
NEEDS = {
    "blocking": (),
    "stamp": (),
    "counter": (),
    "stream": ("reads", "writes", "chunks_per_thread", "scrambler"),
    "ceiling": ("dtype", "sparse", "threads", "unroll"),
    "gemm": (
        *("dtype", "sparse", "threads", "tile_m", "tile_n", "k_tile_bytes", "k_bytes"),
        *("stages", "schedule", "warp_m", "split_k", "shared_bytes"),
    ),
}


def launch(machine, queue, build, blocks, threads, shared_bytes, values):
    device, hardware = machine.device, machine.hardware
    arguments = dict(zip(contract.ARGUMENTS[build.kind], values))
    if build.kind == "blocking":
        fills = blocks * threads >= hardware.sms * hardware.architecture.threads_per_sm
        device.launch_small(queue, arguments["nanoseconds"] / 1e9, fills_the_gpu=fills)
    elif build.kind == "stamp":
        device.launch_small(queue, STAMP_SECONDS, work_at=_stamp(machine, blocks, **arguments))
    elif build.kind == "counter":
        device.launch(queue, [Increment(build.name, machine.memory.span(arguments["launches"], 8))])
    else:
        if threads != getattr(build, "threads", STREAM_THREADS):
            raise illegal_address(f"{build.name} was not compiled for {threads} threads")
        if shared_bytes < getattr(build, "shared_bytes", 0):
            raise illegal_address(f"{build.name} needs more than {shared_bytes} shared bytes")
        twin = {"stream": _stream, "ceiling": _ceiling, "gemm": gemm}[build.kind]
        key = (id(build), blocks, values)
        device.launch(queue, [machine.work(key, lambda: twin(machine, build, blocks, **arguments))])


def _stamp(machine, blocks, slots, slot_count):
    count, device = min(blocks, machine.hardware.sms, slot_count), machine.device
    output = machine.memory.span(slots, 16 * count)

    def work_at(moment):
        cycles = int(device.cycles_at(moment))
        # The counters of different SMs are not aligned.
        pairs = [(cycles + 1_000_003 * sm, int(moment * 1e9)) for sm in range(count)]
        return Work("stamp", [], output, lambda: [(output.view("i8").reshape(-1, 2), pairs)])

    return work_at


def _stream(machine, build, blocks, source, target, sums, blocks_per_pass):
    span, warps = machine.memory.span, STREAM_THREADS // WARP
    block_bytes = STREAM_THREADS * build.chunks_per_thread * CHUNK_BYTES
    size = min(blocks, blocks_per_pass) * block_bytes
    reads = [span(source, size)] if build.reads else []
    output = span(target, size) if build.writes else span(sums, 4 * blocks * warps)

    def answer():
        if build.reads:
            words = reads[0].view("u4")
        else:
            words = np.arange(size // 4, dtype="u4") * np.uint32(build.scrambler)
        if not build.writes:
            by_warp = words.reshape(-1, build.chunks_per_thread, warps, WARP * 4)
            words = np.resize(by_warp.sum(axis=3, dtype="u4").sum(1, dtype="u4"), blocks * warps)
        return [(output.view("u4"), words)]

    traffic = blocks * block_bytes * (build.reads + build.writes)
    return Work(build.name, reads, output, answer, traffic=traffic)


def _ceiling(machine, build, blocks, a, b, third, output, rounds):
    span, hardware = machine.memory.span, machine.hardware
    dtype, bits, repeats = build.dtype, BITS[build.dtype], rounds * build.unroll
    accumulator = accumulator_of(dtype)
    if build.instruction == "ffma":
        register = max(4, bits // 8)
        reads = [span(a, WARP * register), span(b, register)]
        reads.append(span(third, FFMA_ACCUMULATORS * register))
        accumulator = "fp16" if dtype == "fp16" else accumulator
        m, n, k = WARP, FFMA_ACCUMULATORS * (2 if dtype == "fp16" else 1), 4 if bits == 8 else 1
    else:
        m, n, k = {
            "wmma": (32, 32, 16),
            "mma": (64, 16, 256 // bits * (1 + build.sparse)),
            "wgmma": (64, 256, 1024 // bits),
        }[build.instruction]
        reads = [span(a, m * k * bits // 8 // (1 + build.sparse)), span(b, n * k * bits // 8)]
        reads += [span(third, m * max(k, 64) // 8)] if build.sparse else []
    groups = build.threads // (4 * WARP if build.instruction == "wgmma" else WARP)
    tiles = span(output, blocks * groups * m * n * np.dtype(STORED_AS[accumulator]).itemsize)

    def answer():
        left = decode(reads[0].view().reshape(m, -1), dtype).astype("f8")
        if build.instruction == "ffma":
            products = left * decode(reads[1].view(), dtype)
            start = reads[2].view(STORED_AS[accumulator])
            tile = _repeated_fma(products, start, repeats, dtype)
        else:
            left = with_zeros(left, reads[2].view(), dtype) if build.sparse else left
            tile = repeats * (left @ decode(reads[1].view().reshape(n, -1), dtype).T)
        return [(tiles.view(STORED_AS[accumulator]).reshape(-1, m, n), encode(tile, accumulator))]

    rate = hardware.ops_per_sm_clock(build.instruction, dtype, build.sparse)
    rate *= hardware.behaviour.share(build.instruction, dtype)
    cycles = math.ceil(blocks / hardware.sms) * groups * repeats * 2 * m * n * k / rate
    return Work(build.name, reads, tiles, answer, cycles=cycles)


def _repeated_fma(products, start, repeats, dtype):
    if dtype != "fp16":
        return start + repeats * products.sum(axis=1, keepdims=True)
    # Accumulators that start alike end alike, so only the distinct ones are stepped.
    starts, which = np.unique(start.view("u4"), return_inverse=True)
    sums = starts.view("f2").reshape(1, -1, 2)
    for _ in range(min(repeats, FP16_STEPS_TO_STALL)):
        sums = (sums + products[:, None]).astype("f2")
    return sums[:, which].reshape(WARP, -1)
