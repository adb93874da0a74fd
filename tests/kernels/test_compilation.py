"""Every kernel becomes a cubin, by real NVRTC, for each architecture that it claims."""

import functools
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_tops.kernels.families import Tiling
from pytest_tops.kernels.gpu import KernelSource, architecture
from tests.kernels import jetsons, nvrtc
from tests.kernels.cubin import Cubin

TARGETS = [
    *((11, capability) for capability in [(5, 3), (6, 2), (7, 2), (8, 7)]),
    *((12, capability) for capability in [(8, 7), (9, 0)]),
    *((13, capability) for capability in [(8, 7), (9, 0), (11, 0)]),
]
each_target = pytest.mark.parametrize(
    ("major", "capability"), TARGETS, ids=[f"cuda{m}-sm_{architecture(c)}" for m, c in TARGETS]
)


def compiled(major, capability, source):
    return Cubin(nvrtc.build(major, source, f"sm_{architecture(capability)}"), source.name)


def all_compiled(major, capability, sources):
    nvrtc.library(major)
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(functools.partial(compiled, major, capability), sources))


@each_target
def test_each_gemm_fits_its_registers_with_no_spill(major, capability):
    tilings = jetsons.tilings_on(capability)
    for tiling, cubin in zip(
        tilings, all_compiled(major, capability, [t.source(8192) for t in tilings])
    ):
        assert cubin.stack_bytes == 0, repr(tiling)
        assert cubin.registers * tiling.threads <= jetsons.REGISTERS_PER_BLOCK.get(
            capability, 65536
        )


@each_target
def test_each_ceiling_keeps_every_instruction_that_it_counts(major, capability):
    ceilings = jetsons.ceilings_on(capability)
    sources = [*(ceiling.source for ceiling in ceilings), *jetsons.HELPERS]
    for ceiling, cubin in zip(ceilings, all_compiled(major, capability, sources)):
        assert cubin.stack_bytes == 0, ceiling
        assert cubin.registers * ceiling.threads <= jetsons.REGISTERS_PER_BLOCK.get(
            capability, 65536
        )
        if capability >= (7, 0):
            name, ops = instruction_of(ceiling)
            counted = ceiling.unroll * 2 * ceiling.m * ceiling.n * ceiling.k // ops
            zeroing = 16 if name == "HFMA2" else 0  # ptxas also clears registers with it.
            assert counted <= cubin.count(name) <= counted + zeroing, ceiling


def instruction_of(ceiling):
    """Its name, and the operations of one for a whole warp or warpgroup."""
    integers = ceiling.dtype.startswith("int")
    if ceiling.path == "ffma":
        names = {"fp64": "DFMA", "fp32": "FFMA", "fp16": "HFMA2", "int8": "IDP"}
        return names[ceiling.dtype], 64 * {"fp16": 2, "int8": 4}.get(ceiling.dtype, 1)
    if ceiling.path == "wgmma":
        return "GMMA", 2 * 64 * 256 * ceiling.k // (2 if ceiling.sparse else 4)
    if ceiling.path == "wmma":
        return ("IMMA", 2 * 8 * 8 * 16) if integers else ("HMMA", 2 * 8 * 8 * 4)
    return "IMMA" if integers else "HMMA", 2 * 16 * 8 * ceiling.k


def test_every_dtype_has_a_tiling_that_fits_each_gpu():
    for capability in jetsons.SHARED_BYTES_PER_BLOCK:
        offered = {(t.path, t.dtype, t.sparse) for t in jetsons.tilings_on(capability)}
        for path in ("ffma", "wmma", "mma", "wgmma"):
            assert {(path, *kind) for kind in jetsons.kinds_on(capability, path)} <= offered


def test_the_check_sees_a_spill_and_an_instruction_that_xavier_lacks():
    too_few_threads = Tiling("ffma", "fp32", False, False, 256, 128, 32, 2, 128)
    assert compiled(11, (7, 2), too_few_threads.source(8192)).stack_bytes > 0
    ampere_only = KernelSource(
        "mma_ceiling", {"DTYPE_FP16": 1, "SPARSE": 0, "THREADS": 32, "UNROLL": 1}
    )
    with pytest.raises(RuntimeError, match="sm_80"):
        compiled(11, (7, 2), ampere_only)
