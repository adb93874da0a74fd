"""Our GEMMs beside their peers on small, thin and odd shapes, on a Hopper GPU.

pip install --no-deps 'nvidia-cutlass==4.2.*'
python benchmarks/gemm_shapes.py

It prints a Markdown table, and then each path's geometric mean and lowest ratio. Both sides
read the same matrices, are tuned in the same way, and take turns in CUDA graphs.
"""

import collections
import ctypes
import statistics

import numpy as np
from gemm_peers import KeptOperands, Peers, best_of, gpu, in_turns, our_launches

from pytest_tops.kernels import cublas, own_gemm
from pytest_tops.kernels.formats import CUDA_TYPES, STORAGE, sum_type
from pytest_tops.kernels.gemm import Matrices

SECONDS_PER_TURN = 0.04
SHAPES = {
    "nine": [
        *((side, side, side) for side in (512, 1024, 2048, 3000, 4096)),
        *((16, 4096, 4096), (128, 11008, 4096), (4096, 4096, 256), (50176, 64, 576)),
    ],
    # These were not used to fit the model, and the last three not to choose the tiles either.
    "other": [
        *((1, 14336, 4096), (197, 3072, 768), (12544, 256, 1152), (1300, 700, 5000)),
        *((48, 6144, 2560), (3136, 512, 2304), (900, 900, 900)),
    ],
}
# dtype, sparse, paths
CASES = [
    ("fp16", False, ("mma", "wgmma", "wmma")),
    ("int8", False, ("mma", "wgmma")),
    ("int8", True, ("mma",)),
]
COMPUTE_TYPES = {"fp32": cublas.COMPUTE_32F, "int32": 72}


def cublas_launch(matrices):
    """CuPy refuses to call cuBLAS while a graph is captured, so this calls the library itself."""
    library = ctypes.CDLL(f"libcublas.so.{gpu.cublas_version[0]}")
    gemm, padded, pointer = matrices.gemm, matrices.padded, ctypes.c_void_p
    aligned, sums = gemm.padded_to(1, 8, 16), sum_type(gemm.dtype)
    handle = pointer(gpu.cublas_handle)
    one, zero = np.ones(1, STORAGE[sums]), np.zeros(1, STORAGE[sums])
    workspace = gpu.cupy.empty(cublas.WORKSPACE_BYTES, "u1")
    a, b, c = (pointer(each.data.ptr) for each in (matrices.a, matrices.b, matrices.c))
    operand, output = CUDA_TYPES[gemm.dtype], CUDA_TYPES[gemm.output_dtype]

    def launch():
        # Setting the stream also resets the workspace.
        library.cublasSetStream_v2(handle, pointer(gpu.cupy.cuda.get_current_stream().ptr))
        size = ctypes.c_size_t(workspace.nbytes)
        assert not library.cublasSetWorkspace_v2(handle, pointer(workspace.data.ptr), size)
        assert not library.cublasGemmEx(
            *(handle, cublas.TRANSPOSED, cublas.NOT_TRANSPOSED, aligned.n, aligned.m, aligned.k),
            *(one.ctypes, b, operand, padded.k, a, operand, padded.k, zero.ctypes),
            *(c, output, padded.n, COMPUTE_TYPES[sums], cublas.DEFAULT_ALGORITHM),
        )

    return {"cuBLAS": launch}


def compare(matrices, path):
    """Prints a row, and returns how many times faster ours is."""
    peers = cublas_launch(matrices) if path == "wgmma" else Peers(matrices, path).cutlass()
    names, launches = zip(best_of(our_launches(matrices, path), matrices), best_of(peers, matrices))
    (ours, _), (peer, _) = in_turns(*launches, method="graph", seconds_per_turn=SECONDS_PER_TURN)
    figures = (f"{ours * 1e6:.2f}", f"{peer * 1e6:.2f}", f"{peer / ours:.2f}")
    print("|", " | ".join([f"{path}: {matrices.gemm}", *figures, *names]), "|", flush=True)
    return peer / ours


def main():
    print("| work | ours, µs | peer, µs | ratio | build | peer |\n" + "|---" * 6 + "|")
    ratios = collections.defaultdict(list)
    for group, shapes in SHAPES.items():
        for dtype, sparse, paths in CASES:
            for shape in shapes:
                gemm = KeptOperands(dtype, *shape, sparse)
                matrices = Matrices(gpu, gemm, own_gemm.pad(gemm))
                for path in paths:
                    title = f"{group} shapes, {path}, {'sparse ' * sparse}{dtype}"
                    ratios[title].append(compare(matrices, path))
    for title, found in ratios.items():
        print(f"{title}: mean {statistics.geometric_mean(found):.2f}, lowest {min(found):.2f}")


if __name__ == "__main__":
    main()
