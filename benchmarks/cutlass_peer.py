"""Builds CUTLASS GEMMs with nvcc, from the headers in PyPI's nvidia-cutlass."""

import ctypes
import functools
import importlib.metadata
import itertools
import math
import re
import subprocess
from pathlib import Path

import numpy

SOURCE = Path(__file__).with_suffix(".cu")
BUILDS = SOURCE.parent.parent / "build" / "cutlass"
MACROS = ("TILE_M", "TILE_N", "K_TILE_BYTES", "STAGES", "WARP_M", "WARP_N", "SPLIT_K")
# These are from CUTLASS's own lists for each instruction. The benchmark takes the fastest.
TILINGS = {
    ("mma", False): [
        (256, 128, 64, 3, 64, 64, 0),
        (128, 256, 128, 3, 64, 64, 0),
        (128, 128, 64, 4, 64, 64, 0),
        (128, 128, 128, 3, 64, 64, 1),
        (256, 64, 128, 4, 64, 64, 1),
        (128, 64, 128, 3, 64, 32, 1),
        (64, 128, 128, 3, 32, 64, 1),
        (64, 64, 128, 5, 32, 32, 1),
    ],
    ("mma", True): [
        (256, 128, 128, 3, 64, 64, 0),
        (128, 128, 128, 3, 64, 64, 0),
        (128, 128, 256, 3, 64, 64, 1),
        (256, 64, 128, 3, 64, 64, 1),
        (128, 64, 128, 3, 64, 32, 1),
        (64, 128, 128, 6, 32, 64, 1),
        (64, 64, 256, 3, 32, 32, 1),
    ],
    ("wmma", False): [(256, 128, 64, 2, 64, 64, 0), (128, 128, 64, 2, 64, 64, 0)],
}
SPLITS = (1, 2, 3, 4, 6, 8, 16)
MAX_SPLIT_BLOCKS_PER_SM = 6


def corrected_headers(root):
    """CUTLASS 4.2's sparse GEMM reads the wrong metadata with split-K, so we correct its offset."""
    name = "cutlass/gemm/kernel/sparse_gemm.h"
    text = Path(root, "include", name).read_text(encoding="utf-8")
    text, count = re.subn(r"(tb_offset_E\{[^}]*/ kSparse)", r"\1 / kElementsPerElementE", text)
    assert count == 1
    corrected = BUILDS / "include" / name
    corrected.parent.mkdir(parents=True, exist_ok=True)
    corrected.write_text(text, encoding="utf-8")
    return BUILDS / "include"


def build(path, dtype, sparse, tiling):
    macros = dict(zip(MACROS, tiling))
    macros.update(WMMA=int(path == "wmma"), INTEGERS=int(dtype == "int8"), SPARSE=int(sparse))
    library = BUILDS / f"{'-'.join(map(str, macros.values()))}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        package = importlib.metadata.distribution("nvidia-cutlass")
        root = package.locate_file("cutlass_library/source")
        command = ["nvcc", "-O3", "-DNDEBUG", "-std=c++17", "-arch=sm_90", "-shared"]
        command += ["--expt-relaxed-constexpr", "-Xcompiler=-fPIC", f"-I{corrected_headers(root)}"]
        command += [f"-I{root}/include", f"-I{root}/tools/util/include"]
        command += [f"-D{name}={value}" for name, value in macros.items()]
        subprocess.run([*command, str(SOURCE), "-o", str(library)], check=True)
    return library


def launches(gpu, matrices, codes, path):
    """Returns a launch for each tiling, swizzle and split, by name. They use our own matrices."""
    gemm, padded, found, metadata = matrices.gemm, matrices.padded, {}, None
    # These are the smallest multiples that CUTLASS accepts.
    aligned = gemm.padded_to(32, 16, 128) if gemm.sparse else gemm.padded_to(1, 8, 16)
    locks = gpu.cupy.zeros(1 << 16, "i4")
    for tiling in TILINGS[path, gemm.sparse]:
        library = ctypes.CDLL(str(build(path, gemm.dtype, gemm.sparse, tiling)))
        library.prepare.restype = ctypes.c_void_p
        if gemm.sparse and metadata is None:
            whole = numpy.full((aligned.m, aligned.k // 4), codes[0, 0])
            whole[: gemm.m, : gemm.k // 4] = codes
            plain = numpy.ascontiguousarray(whole[:, 0::2] | whole[:, 1::2] << 4)
            reordered = numpy.empty_like(plain)
            library.reorder(reordered.ctypes, plain.ctypes, aligned.m, aligned.k)
            metadata = gpu.upload(reordered)
        arrays = (matrices.a, matrices.b, metadata, matrices.c, locks)
        pointers = [ctypes.c_void_p(None if x is None else x.data.ptr) for x in arrays]
        sizes = (aligned.m, aligned.n, aligned.k, padded.k, padded.n)

        def launch(prepared, library=library, _keep_alive=arrays):
            stream = ctypes.c_void_p(gpu.cupy.cuda.get_current_stream().ptr)
            assert library.launch(ctypes.c_void_p(prepared), stream) == 0

        tiles = math.ceil(gemm.m / tiling[0]) * math.ceil(gemm.n / tiling[1])
        swizzles = range(4 if tiles > gpu.sms and gemm.n > tiling[1] else 1)
        max_splits = min(
            MAX_SPLIT_BLOCKS_PER_SM * gpu.sms // tiles, gemm.b_row_bytes // tiling[2] // 2
        )
        for swizzle, splits in itertools.product(swizzles, SPLITS):
            prepared = splits <= max(1, max_splits) and library.prepare(
                *pointers, *sizes, swizzle, splits
            )
            if prepared:
                name = "CUTLASS {}x{}x{}B/{}".format(*tiling)
                name += f", swizzle {1 << swizzle}, split {splits}"
                found[name] = functools.partial(launch, prepared)
    return found


if __name__ == "__main__":
    for (path, sparse), tilings in TILINGS.items():
        for dtype in ("int8", "fp16"):
            for tiling in tilings:
                print(build(path, dtype, sparse, tiling))
