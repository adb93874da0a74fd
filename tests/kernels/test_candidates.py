import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tops.kernels import candidates
from pytest_tops.kernels.families import FFMA, MMA, WGMMA, WMMA
from pytest_tops.kernels.gemm import Gemm
from tests.kernels.jetsons import SHARED_BYTES_PER_BLOCK

# The family, the number of SMs, and the shared memory of a block.
XAVIER = (WMMA, 8, SHARED_BYTES_PER_BLOCK[7, 2])
ORIN = (MMA, 16, SHARED_BYTES_PER_BLOCK[8, 7])
H100 = (WGMMA, 132, SHARED_BYTES_PER_BLOCK[9, 0])
each_gpu = pytest.mark.parametrize("gpu", [XAVIER, ORIN, H100], ids=["xavier", "orin", "h100"])
sides = st.integers(1, 20_000)
gemms = st.builds(Gemm, st.sampled_from(["fp16", "int8"]), sides, sides, sides)


@given(gemms, st.sampled_from([XAVIER, ORIN, H100]), st.integers(1, 4))
def test_any_shape_gets_a_few_builds_that_can_run(gemm, gpu, blocks_per_sm):
    _, sms, shared_bytes = gpu
    tilings = candidates.choose_tilings(gemm, *gpu)
    assert 1 <= len(tilings) <= candidates.TILINGS_TRIED
    assert tilings[0].split_k == any(tiling.split_k for tiling in tilings)
    for tiling in tilings:
        assert tiling.shared_bytes <= shared_bytes
        wave = sms * blocks_per_sm
        splits = candidates.choose_splits(gemm, tiling, sms, wave)
        assert 1 in splits
        assert len(splits) <= candidates.SPLITS_TRIED + 1
        # A part with no k-tile would never end, and parts in a later wave would be waited for.
        assert max(splits) <= candidates.k_tiles(gemm, tiling)
        tiles = math.ceil(gemm.m / tiling.tile_m) * math.ceil(gemm.n / tiling.tile_n)
        assert tiles % wave * max(splits) <= wave


@each_gpu
def test_a_thin_gemm_gets_a_thin_tile(gpu):
    assert candidates.choose_tilings(Gemm("fp16", 1, 14336, 4096), *gpu)[0].tile_m == 16
    assert candidates.choose_tilings(Gemm("fp16", 50_000, 32, 512), *gpu)[0].tile_n == 32


@each_gpu
def test_a_deep_gemm_with_few_tiles_is_split(gpu):
    gemm, sms = Gemm("fp16", 16, 32, 65536), gpu[1]
    tiling = candidates.choose_tilings(gemm, *gpu)[0]
    assert candidates.choose_splits(gemm, tiling, sms, sms)[0] >= 4


@each_gpu
def test_a_large_gemm_keeps_the_builds_of_earlier_releases(gpu):
    tilings = candidates.choose_tilings(Gemm("int8", 16384, 16384, 16384), *gpu)
    assert not any(tiling.split_k for tiling in tilings)
    assert len(tilings) == len(gpu[0].tilings)


@given(gemms)
def test_a_family_without_split_k_tries_all_its_builds(gemm):
    fp32 = Gemm("fp32", gemm.m, gemm.n, gemm.k)
    expected = FFMA.tilings_for("fp32", False, 48 << 10)
    assert candidates.choose_tilings(fp32, FFMA, 1, 48 << 10) == expected
