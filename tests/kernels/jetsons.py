"""What each Jetson's GPU offers a kernel, and the kernels that it is claimed to run."""

from pytest_tops.kernels import instruments
from pytest_tops.kernels.ceilings import Ceiling
from pytest_tops.kernels.families import FAMILIES, FFMA_SHAPES, TENSOR_PATHS, families_for
from pytest_tops.workloads import bandwidth, driver

# By compute capability, from deviceQuery and the CUDA programming guide.
SHARED_BYTES_PER_BLOCK = {
    (5, 3): 48 << 10,
    (6, 2): 48 << 10,
    (7, 2): 96 << 10,
    (8, 7): 163 << 10,
    (9, 0): 227 << 10,
    (11, 0): 227 << 10,
}
L2_BYTES = {
    (5, 3): 256 << 10,
    (6, 2): 512 << 10,
    (7, 2): 512 << 10,
    (8, 7): 2 << 20,
    (11, 0): 32 << 20,
}
REGISTERS_PER_BLOCK = {(5, 3): 32768, (6, 2): 32768}

HELPERS = [
    instruments.BLOCKING_KERNEL,
    instruments.STAMP,
    *map(bandwidth.stream_source, bandwidth.CHUNKS_PER_THREAD),
    driver.LAUNCH_COUNTER,
]


def kinds_on(capability, path):
    """Each dtype and density for which `path` is the one chosen."""
    return [
        (dtype, sparse)
        for sparse in (False, True)
        for dtype in FAMILIES[path].gemm_dtypes(sparse)
        if families_for(capability, dtype, sparse)[:1] == [FAMILIES[path]]
        and (dtype != "int4" or capability < (9, 0))
    ]


def tilings_on(capability):
    return [
        tiling
        for path in FAMILIES
        for dtype, sparse in kinds_on(capability, path)
        for tiling in FAMILIES[path].tilings_for(
            dtype, sparse, SHARED_BYTES_PER_BLOCK[capability], retired=True
        )
    ]


def ceilings_on(capability):
    cuda = [dtype for dtype in FFMA_SHAPES if dtype != "int8" or capability >= (7, 0)]
    tensor = [(path, *kind) for path in TENSOR_PATHS for kind in kinds_on(capability, path)]
    return [
        Ceiling.of(FAMILIES[path], *kind)
        for path, *kind in (*(("ffma", dtype, False) for dtype in cuda), *tensor)
    ]


def sources_on(capability):
    """Every build for this GPU. New ones go last, since scripts/same_cubins.py uses the order."""
    tilings = tilings_on(capability)
    return [
        *(ceiling.source for ceiling in ceilings_on(capability)),
        *(tiling.source(8192) for tiling in tilings if not tiling.split_k),
        *HELPERS,
        *(tiling.source(8192) for tiling in tilings if tiling.split_k),
    ]
