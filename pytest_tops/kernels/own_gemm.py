"""Launches and tunes our own GEMM kernels."""

from __future__ import annotations

import ctypes
import math
import struct
import time
from itertools import islice
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from pytest_tops.errors import TopsError
from pytest_tops.kernels import candidates, traffic
from pytest_tops.kernels.families import MAX_K_TILE_BYTES, MAX_TILE, Family, Tiling
from pytest_tops.kernels.formats import Array, bits_of
from pytest_tops.kernels.gemm import Gemm, Matrices
from pytest_tops.kernels.gpu import Choices, Gpu, Kernel, Launch, PreparedKernel, poison

MAX_COMPILING_SECONDS = 10.0  # No further build starts after this.
BANDS_TRIED = 2
# These are for cuTensorMapEncodeTiled.
MAP_BYTES, MAP_ALIGNMENT = 128, 64
UINT8, NO_INTERLEAVE, L2_PROMOTION_128B, NO_FILL = 0, 0, 2, 0
SWIZZLES = {64: 2, 128: 3}


class Build(NamedTuple):
    tiling: Tiling
    band: int
    splits: int = 1
    """The number of parts along K, for each tile of a last wave that is not full."""


def own_gemm_kernel(
    gpu: Gpu,
    gemm: Gemm,
    family: Family,
    ops_per_second: float,
    stored_tuning: Choices,
    fastest_of: Callable[[Sequence[Launch]], int] | None,
) -> PreparedKernel:
    """Reuses the stored tuning if it names a build of this revision.

    Without one, it autotunes if `fastest_of` is given, and else takes the first candidate.
    """
    padded = pad(gemm)
    panel = padded.panel_rows(MAX_TILE, ops_per_second, stored_tuning)
    matrices = Matrices(gpu, gemm, padded)
    stored = _stored_build(gpu, gemm, family, stored_tuning)
    if stored:
        builds, by_shape = [stored], "splits" in stored_tuning
    else:
        tilings = candidates.choose_tilings(gemm, family, gpu.sms, gpu.shared_bytes)
        by_shape = any(tiling.split_k for tiling in tilings)
        builds = list(islice(builds_of(gpu, gemm, tilings), None if fastest_of else 1))
    launches = [launcher(gpu, matrices, build, panel) for build in builds]
    best = fastest_of(launches) if fastest_of and len(launches) > 1 else 0
    poison(matrices.c)  # The other candidates' answers must not be taken for the chosen one's.
    tiling, band, splits = builds[best]
    # Builds that suit the shape can be several times faster, which could hide a regression from an
    # older baseline. The mark is the same whichever of them wins, so that runs compare.
    mark: Choices = {"tiles": "by-shape"} if by_shape else {}
    tuning: Choices = {"tiling": str(tiling), "band": band, "panel": panel}
    return PreparedKernel(
        launches[best],
        lambda: matrices.verify("our"),
        gemm.ops,
        gemm.bytes,
        {**gemm.parameters, "impl": "tops", **tiling.parameters, **mark},
        {**tuning, "splits": splits} if by_shape else tuning,
        reach=family.reach(gpu.compute_capability, gemm.dtype, gemm.sparse),
        occupancy=_kernel(gpu, gemm, tiling).occupancy(tiling.threads),
    )


def pad(gemm: Gemm) -> Gemm:
    """Pads for every tiling, so that all can be tried on the same matrices."""
    return gemm.padded_to(MAX_TILE, MAX_TILE, MAX_K_TILE_BYTES * 8 // bits_of(gemm.dtype))


def launcher(gpu: Gpu, matrices: Matrices, build: Build, panel: int) -> Launch:
    tiling, gemm = build.tiling, matrices.gemm
    kernel, wave = _kernel(gpu, gemm, tiling), _tiles_per_wave(gpu, gemm, tiling)
    columns, pitch = math.ceil(gemm.n / tiling.tile_n), matrices.padded.n
    # The panels run one after another, and each splits at most one wave.
    workspace = _workspace(gpu, tiling, wave if build.splits > 1 else 0)
    launches = []
    for top in range(0, gemm.m, panel):
        height = min(panel, gemm.m - top)
        rows = math.ceil(height / tiling.tile_m)
        tiles, units = _tiles_struct(build, rows, columns, pitch, wave, workspace)
        # A persistent kernel launches only one wave, and its blocks loop over the units.
        blocks = (min(units, wave) if tiling.family.persistent else units) * tiling.blocks_per_tile
        launches.append((blocks, (*_operands(matrices, tiling, top, height), tiles)))

    def launch(_keep_alive: object = (matrices, workspace)) -> None:
        for blocks, arguments in launches:
            kernel(blocks, tiling.threads, *arguments)

    return launch


def _stored_build(gpu: Gpu, gemm: Gemm, family: Family, stored_tuning: Choices) -> Build | None:
    """Returns None unless the tuning names a build that can run."""
    name, band = stored_tuning.get("tiling"), stored_tuning.get("band", 0)
    splits = stored_tuning.get("splits", 1)
    for tiling in family.tilings_for(gemm.dtype, gemm.sparse, gpu.shared_bytes, retired=True):
        max_splits = candidates.k_tiles(gemm, tiling) if tiling.split_k else 1
        if str(tiling) == name and band in range(1, 33) and splits in range(1, max_splits + 1):
            return Build(tiling, int(band), int(splits))
    return None


def builds_of(gpu: Gpu, gemm: Gemm, tilings: Sequence[Tiling]) -> Iterator[Build]:
    """Yields the candidates. A tiling is compiled only when it is reached."""
    deadline = time.monotonic() + MAX_COMPILING_SECONDS
    for tiling in tilings:
        wave = _tiles_per_wave(gpu, gemm, tiling)
        orders = traffic.best_orders(gemm, tiling.tile_m, tiling.tile_n, wave, gpu.l2_bytes)
        for splits in candidates.choose_splits(gemm, tiling, gpu.sms, wave):
            yield from (Build(tiling, order.band, splits) for order in orders[:BANDS_TRIED])
        if time.monotonic() > deadline:
            return


def _kernel(gpu: Gpu, gemm: Gemm, tiling: Tiling) -> Kernel:
    return gpu.load(tiling.source(pad(gemm).b_row_bytes), tiling.shared_bytes)


def _tiles_per_wave(gpu: Gpu, gemm: Gemm, tiling: Tiling) -> int:
    blocks = _kernel(gpu, gemm, tiling).blocks_per_sm(tiling.threads)
    return max(1, gpu.sms * blocks // tiling.blocks_per_tile)


def _workspace(gpu: Gpu, tiling: Tiling, parts: int) -> tuple[Any, Any]:
    """Returns room for the partial sums of split tiles, and a counter for each warp."""
    sums = parts * max(tiling.tile_m, tiling.warp_m) * tiling.tile_n
    arrivals = gpu.upload(np.zeros(max(1, parts * tiling.threads // 32), np.uint32))
    return gpu.poisoned((max(1, sums),), np.uint32), arrivals


def _tiles_struct(
    build: Build, rows: int, columns: int, pitch: int, wave: int, workspace: tuple[Any, Any]
) -> tuple[Array, int]:
    """Returns the struct Tiles of cuda/tiles.cuh, and its number of units."""
    left_over = rows * columns % wave
    # The parts of a tile wait for each other, so they must all fit in the last wave.
    splits = min(build.splits, wave // left_over) if left_over else 1
    split_tiles = left_over if splits > 1 else 0
    whole_tiles = rows * columns - split_tiles
    units = whole_tiles + split_tiles * splits
    if build.tiling.split_k:
        band = min(build.band, rows)
        packed = struct.pack("4i", units, pitch, whole_tiles, rows // band)
        for divisor in (splits, band * columns, band, rows % band or band):
            multiplier = -(-(1 << 63) // divisor)  # The struct Divisor explains this value.
            packed += struct.pack("2Q", multiplier, divisor)
        packed += struct.pack("2Q", *(array.data.ptr for array in workspace))
    else:
        packed = struct.pack("4i", rows, columns, build.band, pitch)
    # CuPy passes a host array of one element to the kernel as a struct.
    return np.frombuffer(packed, f"V{len(packed)}").copy(), units


def _operands(matrices: Matrices, tiling: Tiling, top: int, height: int) -> tuple[Any, ...]:
    a, b, c = matrices.a[top:], matrices.b, matrices.c[top:]
    metadata = matrices.metadata_by_thread if tiling.metadata_by_thread else matrices.metadata
    if tiling.family.uses_tma:
        # TMA skips what is outside a map. The builds without split-K also load and store the
        # padding, so that their baselines still compare.
        m, n = (height, matrices.gemm.n) if tiling.split_k else (len(a), len(b))
        a = _tensor_map(a, m, a.shape[1], tiling.block_m, 64 if tiling.sparse else 128)
        b = _tensor_map(b, n, b.shape[1], tiling.tile_n // tiling.blocks_per_tile, 128)
        # A box of C is 128 bytes wide, or 64 if a tile's row is not a multiple of that.
        c_box_bytes = math.gcd(128, tiling.tile_n * c.itemsize)
        c = _tensor_map(c, m, math.ceil(n / 32) * 32, 16, c_box_bytes)
    return a, b, None if metadata is None else metadata[top // 64 :], c


def _tensor_map(matrix: Any, rows: int, columns: int, box_rows: int, box_bytes: int) -> Array:
    """Describes the top left of a matrix to Hopper's TMA. CuPy 12 has no call for this.

    Boxes are swizzled as wgmma reads them. The result has one element, so CuPy passes it by value.
    """
    buffer = np.zeros(MAP_BYTES + MAP_ALIGNMENT, np.uint8)
    descriptor = buffer[-buffer.ctypes.data % MAP_ALIGNMENT :][:MAP_BYTES]
    width, pitch = columns * matrix.itemsize, matrix.shape[1] * matrix.itemsize
    sizes, counts = ctypes.c_uint64 * 2, ctypes.c_uint32 * 2
    status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
        *(ctypes.c_void_p(descriptor.ctypes.data), UINT8, 2, ctypes.c_void_p(matrix.data.ptr)),
        *(sizes(width, rows), sizes(pitch), counts(box_bytes, box_rows), counts(1, 1)),
        *(NO_INTERLEAVE, SWIZZLES[box_bytes], L2_PROMOTION_128B, NO_FILL),
    )
    if status:
        raise TopsError(f"the NVIDIA driver fails in cuTensorMapEncodeTiled (error {status})")
    return descriptor.view(f"V{MAP_BYTES}")
