"""Chooses the few builds of a GEMM that are worth timing, from its shape and the number of SMs.

The model counts the cycles of the busiest SM. It only ranks the builds, and timing decides.
"""

from __future__ import annotations

import math

from pytest_tops.kernels.families import MAX_K_TILE_BYTES, Family, Tiling
from pytest_tops.kernels.gemm import Gemm

TILINGS_TRIED, SPLITS_TRIED = 8, 2
MAX_SPLITS = 32
# Where the builds without split-K are this close to the best, only they are tried. Their results
# then still compare with those of every release.
MIN_GAIN = 0.05
# These rates are per SM and cycle. The first two count multiply-adds of 8-bit values.
MMA_RATE, WGMMA_RATE = 2048, 4096
# These count bytes.
SHARED_MEMORY_RATE, L2_RATE, PARTIAL_SUM_RATE = 128, 64, 32
SPARSE_SHARE_OF_A = 5 / 8  # A sparse A has half of the values, and their metadata.
THREADS_PER_SM = 256  # This many fit if each thread has the most registers.
# Adding up a split tile takes several round trips to L2.
SPLIT_CYCLES, CYCLES_PER_PART = 2000, 150
# The builds without split-K start later, and wait for copies that they do not use.
SLOW_START_CYCLES = 2000


def choose_tilings(gemm: Gemm, family: Family, sms: int, shared_bytes: int) -> list[Tiling]:
    """Returns the tilings to try, the most likely first."""

    def best_cycles(tiling: Tiling) -> float:
        # The true number of blocks per SM is known only after compiling.
        blocks = min(shared_bytes // tiling.shared_bytes, THREADS_PER_SM // tiling.threads)
        wave = max(1, sms * max(1, blocks) // tiling.blocks_per_tile)
        return _cycles(gemm, tiling, choose_splits(gemm, tiling, sms, wave)[0], sms, wave)

    tilings = family.tilings_for(gemm.dtype, gemm.sparse, shared_bytes)
    ranked = sorted(tilings, key=best_cycles)
    plain = [tiling for tiling in tilings if not tiling.split_k]
    if plain and min(map(best_cycles, plain)) <= (1 + MIN_GAIN) * best_cycles(ranked[0]):
        return plain
    return ranked[:TILINGS_TRIED]


def choose_splits(gemm: Gemm, tiling: Tiling, sms: int, wave: int) -> list[int]:
    """Returns the numbers of parts to try for the last wave's tiles, the most likely first."""
    left_over = _tiles(gemm, tiling) % wave
    if not tiling.split_k or not left_over:
        return [1]
    max_splits = max(1, min(wave // left_over, k_tiles(gemm, tiling) // 2, MAX_SPLITS))
    ranked = sorted(
        range(1, max_splits + 1), key=lambda splits: _cycles(gemm, tiling, splits, sms, wave)
    )
    return list(dict.fromkeys([*ranked[:SPLITS_TRIED], 1]))


def k_tiles(gemm: Gemm, tiling: Tiling) -> int:
    """The number of k-tiles, with K padded for the deepest tiling."""
    return math.ceil(gemm.b_row_bytes / MAX_K_TILE_BYTES) * MAX_K_TILE_BYTES // tiling.k_tile_bytes


def _cycles(gemm: Gemm, tiling: Tiling, splits: int, sms: int, wave: int) -> float:
    tiles, concurrent = _tiles(gemm, tiling), max(1, sms // tiling.blocks_per_tile)
    split_tiles = tiles % wave if splits > 1 else 0
    # The busiest SM computes this many whole tiles, and this many parts of split tiles.
    whole = math.ceil((tiles - split_tiles) / concurrent)
    parts = math.ceil(split_tiles * splits / concurrent)
    sum_bytes = 4 * tiling.block_m * tiling.tile_n
    total = (whole + parts / splits) * k_tiles(gemm, tiling) * _k_tile_cycles(tiling)
    total += (whole + parts) * sum_bytes / L2_RATE
    if split_tiles:
        total += SPLIT_CYCLES + splits * CYCLES_PER_PART + parts * sum_bytes / PARTIAL_SUM_RATE
    return total if tiling.split_k else total + SLOW_START_CYCLES


def _k_tile_cycles(tiling: Tiling) -> float:
    """The tensor cores, shared memory or L2 sets the time of one block's k-tile."""
    rows, depth = max(tiling.block_m, tiling.warp_m), tiling.k_tile_bytes
    # Each warp, or each warpgroup in wgmma, reads its own rows of A and B from shared memory.
    if tiling.family.uses_tma:
        readers, rate = rows // tiling.warp_m, WGMMA_RATE
    else:
        readers, rate = tiling.threads // 32, MMA_RATE
    a_rows = tiling.warp_m * (SPARSE_SHARE_OF_A if tiling.sparse else 1)
    b_rows = rows * tiling.tile_n / readers / tiling.warp_m

    multiplying = rows * tiling.tile_n * depth / rate / (2 if tiling.sparse else 1)
    loading = tiling.stage_bytes / L2_RATE
    reading = readers * (a_rows + b_rows) * depth / SHARED_MEMORY_RATE
    # Without TMA, loads and reads take turns in shared memory.
    return max(multiplying, loading, reading if tiling.family.uses_tma else reading + loading)


def _tiles(gemm: Gemm, tiling: Tiling) -> int:
    return math.ceil(gemm.m / tiling.tile_m) * math.ceil(gemm.n / tiling.tile_n)
