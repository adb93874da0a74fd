"""Our operation counts and our traffic model against Nsight Compute's counters, on a Hopper GPU.

python benchmarks/counters.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import cupy

from pytest_tops import read_ncu
from pytest_tops.kernels import own_gemm, traffic
from pytest_tops.kernels.families import FAMILIES
from pytest_tops.kernels.gemm import Gemm, Matrices
from pytest_tops.kernels.gpu import Gpu

COUNTED = [
    (path, Gemm(dtype, 1024, 1024, 1024, sparse), [4])
    for path in FAMILIES
    for sparse in (False, True)
    for dtype in FAMILIES[path].gemm_dtypes(sparse)
    if dtype != "int4"  # Hopper only emulates it.
]
MODELLED = [
    ("mma", Gemm("int8", 4096, 4096, 4096, True), [1, 8]),
    ("mma", Gemm("int8", 8192, 8192, 16384, True), [1, 2, 8, 32]),
    ("mma", Gemm("fp16", 8192, 8192, 8192), [1, 8]),
]
OPERATIONS = (
    r"regex:^sm__ops_path_tensor_.*\.sum$,"
    r"regex:^smsp__sass_thread_inst_executed_op_[dfh](add|mul|fma)_pred_on\.sum$"
)


def builds(gpu, cases):
    for path, gemm, bands in cases:
        tiling = FAMILIES[path].tilings_for(gemm.dtype, gemm.sparse, gpu.shared_bytes)[0]
        yield gemm, [own_gemm.Build(tiling, band) for band in bands]


def launch_each(cases):
    gpu = Gpu(cupy)
    for gemm, choices in builds(gpu, cases):
        matrices = Matrices(gpu, gemm, gemm)
        for build in choices:
            own_gemm.launcher(gpu, matrices, build, gemm.m)()
        cupy.cuda.runtime.deviceSynchronize()


def profiled(which, metrics):
    """Yields each launch's counters, in order."""
    command = ["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base"]
    command += ["--kernel-name", "regex:_gemm", "--metrics", f"gpu__time_duration.sum,{metrics}"]
    export = subprocess.check_output([*command, sys.executable, __file__, which], text=True)
    names, units, *launches = (line for line in export.splitlines() if line.startswith('"'))
    with tempfile.TemporaryDirectory() as folder:
        for launch in launches:
            Path(folder, "one.csv").write_text(f"{names}\n{units}\n{launch}\n")
            yield read_ncu(Path(folder, "one.csv"))[0]


def main():
    for (path, gemm, _), kernel in zip(COUNTED, profiled("COUNTED", OPERATIONS)):
        print(f"{path}: {gemm}: counted {kernel.ops / gemm.ops:.4f} of our operations")

    gpu = Gpu(cupy)
    launches = [(gemm, build) for gemm, choices in builds(gpu, MODELLED) for build in choices]
    for (gemm, (tiling, band, _)), kernel in zip(launches, profiled("MODELLED", "dram__bytes.sum")):
        order = traffic.Order(tiling.tile_m, tiling.tile_n, gpu.sms, band)
        model = traffic.bytes_read(gemm, order, gpu.l2_bytes) + gemm.output_bytes
        print(
            f"{gemm}, band {band}: model {model / 1e6:.0f} MB, "
            f"counted {kernel.dram_bytes / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    launch_each(globals()[sys.argv[1]]) if sys.argv[1:] else main()
