"""Our GEMMs and our copy beside their peers on a Hopper GPU, as a Markdown table.

pip install torch && pip install --no-deps 'nvidia-cutlass==4.2.*'
python benchmarks/gemm_peers.py [WORDS]      only the rows whose title has all the words

Both sides read the same random operands, write the same output type and have their answers
checked. Each side's best build is found first; then the two take turns.
"""

import re
import statistics
import sys
import time
import warnings

import cupy
import cutlass_peer

from pytest_tops.kernels import candidates, own_gemm
from pytest_tops.kernels.cublas import cublas_launcher
from pytest_tops.kernels.families import FAMILIES
from pytest_tops.kernels.gemm import Gemm, Matrices
from pytest_tops.kernels.gpu import Gpu, poison
from pytest_tops.kernels.instruments import Instruments
from pytest_tops.timing.event_timer import EventTimer
from pytest_tops.timing.gpu import GpuTimers
from pytest_tops.workloads.bandwidth import gpu_bandwidth_kernel

TURNS, SECONDS_PER_TURN = 4, 0.25  # Long enough for the power limit to set each side's own clock.
CUBE = {side: (side, side, side) for side in (4096, 8192, 16384)}
LIMITED_TO_8_SMS = (512, 512, 8192)
# path, dtype, sparse, shape, peers
CASES = [
    *(
        ("mma", dtype, sparse, CUBE[side], ["cutlass"])
        for side in (4096, 16384)
        for dtype in ("int8", "fp16")
        for sparse in (True, False)
    ),
    ("mma", "int8", True, LIMITED_TO_8_SMS, ["cutlass"]),
    *(("wmma", dtype, False, CUBE[4096], ["cutlass"]) for dtype in ("int8", "fp16")),
    ("ffma", "fp32", False, CUBE[4096], ["cublas"]),
    *(("wgmma", dtype, False, CUBE[8192], ["cublas"]) for dtype in ("fp16", "bf16", "fp8")),
    ("wgmma", "int8", False, CUBE[8192], ["cublas", "int_mm"]),
    ("wgmma", "int8", True, CUBE[8192], ["cusparselt_default", "cusparselt_best"]),
]

gpu = Gpu(cupy)
warnings.filterwarnings("ignore", "torch._cslt_sparse_mm_search is deprecated")
timers = GpuTimers(
    EventTimer(cupy, Instruments(gpu), time.perf_counter), lambda: None, time.perf_counter
)


class KeptOperands(Gemm):
    def draw_operands(self):
        drawn = super().draw_operands()
        object.__setattr__(self, "a", drawn[0])
        return drawn


class Peers:
    """Each method gives launches by name, which leave their answer in `matrices.c`."""

    def __init__(self, matrices, path):
        self.matrices, self.path, self.gemm = matrices, path, matrices.gemm
        self.collect = lambda: None

    def cutlass(self):
        return cutlass_peer.launches(gpu, self.matrices, self.gemm.a.codes, self.path)

    def cublas(self):
        return {"cuBLAS": cublas_launcher(gpu, self.matrices, self.gemm.m)}

    def int_mm(self):
        import torch

        a, b, c = map(torch.from_dlpack, (self.matrices.a, self.matrices.b, self.matrices.c))
        return {"cuBLAS, by torch._int_mm": lambda: torch._int_mm(a, b.t(), out=c)}

    def cusparselt_default(self, search=False):
        import torch

        a = torch._cslt_compress(torch.from_numpy(self.gemm.a.dense().astype("int8")).cuda())
        b, last = torch.from_dlpack(self.matrices.b).t(), [None]
        best = torch._cslt_sparse_mm_search(a, b, out_dtype=torch.int32) if search else 0

        def launch():
            last[0] = torch._cslt_sparse_mm(a, b, out_dtype=torch.int32, alg_id=best)

        self.collect = lambda: torch.from_dlpack(self.matrices.c).copy_(last[0])
        return {f"cuSPARSELt, {'best' if search else 'default'} algorithm": launch}

    def cusparselt_best(self):
        return self.cusparselt_default(search=True)


def our_launches(matrices, path):
    """Returns the launches that the autotuner would try, by name."""
    gemm, family, sms = matrices.gemm, FAMILIES[path], sms_for(matrices.gemm)
    tilings = candidates.choose_tilings(gemm, family, sms, gpu.shared_bytes)
    return {
        "{}, band {}, split {}".format(*build): own_gemm.launcher(gpu, matrices, build, gemm.m)
        for build in own_gemm.builds_of(gpu, gemm, tilings)
    }


def sms_for(gemm):
    return 8 if (gemm.m, gemm.n, gemm.k) == LIMITED_TO_8_SMS else gpu.sms


def best_of(launches, matrices, collect=lambda: None):
    if sms_for(matrices.gemm) == 8:  # Eight whole tiles are eight blocks, so at most 8 SMs.
        launches = {n: f for n, f in launches.items() if re.search("256x128.*split 1$", n)}
    name = list(launches)[timers.fastest_of(list(launches.values()))]
    poison(matrices.c)
    launches[name]()
    collect()
    matrices.verify(name)
    return name, launches[name]


def in_turns(*launches, method="eager", seconds_per_turn=SECONDS_PER_TURN):
    """Returns the median seconds and cycles of each."""
    sides = [(timers.timer_for(launch, method, single_stream=True), []) for launch in launches]
    for timer, samples in sides * TURNS:
        end = time.perf_counter() + seconds_per_turn
        while time.perf_counter() < end:
            samples.append(timer.take())
    return [
        (
            statistics.median(seconds for seconds, _ in samples),
            statistics.median([seconds * hz for seconds, hz in samples if hz] or [float("nan")]),
        )
        for _, samples in sides
    ]


def print_row(title, work, sms, ours, peer):
    figures = in_turns(ours[1], peer[1])
    rates = [f"{work / seconds / 1e12:.4g}" for seconds, _ in figures]
    per_clock = [f"{work / cycles / sms:.4g}" for _, cycles in figures]
    ratio = f"{figures[1][0] / figures[0][0]:.2f}"
    print("|", " | ".join([title, *rates, ratio, *per_clock, ours[0], peer[0]]), "|", flush=True)


def main(words):
    print("| work | ours, T/s | peer, T/s | ratio | ours/clock | peer/clock | build | peer |")
    print("|---" * 8 + "|")
    for path, dtype, sparse, shape, peer_names in CASES:
        gemm = KeptOperands(dtype, *shape, sparse)
        title = f"{path}: {gemm}"
        if set(words) <= set(title.replace(":", "").split()):
            matrices = Matrices(gpu, gemm, gemm)
            ours = best_of(our_launches(matrices, path), matrices)
            for name in peer_names:
                peers = Peers(matrices, path)
                peer = best_of(getattr(peers, name)(), matrices, peers.collect)
                print_row(title, gemm.ops, sms_for(gemm), ours, peer)
    if set(words) <= {"copy"}:
        job = gpu_bandwidth_kernel(gpu, "copy")
        source, target = (
            cupy.random.randint(1 << 30, size=job.bytes // 8, dtype="i4") for _ in "st"
        )
        peer = (
            "cudaMemcpy",
            lambda: target.data.copy_from_device_async(source.data, source.nbytes),
        )
        print_row("copy, in bytes", job.bytes, gpu.sms, ("stream", job.launch), peer)
        job.verify()


if __name__ == "__main__":
    main(sys.argv[1:])
