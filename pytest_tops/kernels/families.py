"""The instruction families that our kernels use. Users and files call a family a `path`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Mapping, Tuple

from pytest_tops.errors import NotApplicable, TopsError
from pytest_tops.kernels.formats import bits_of
from pytest_tops.kernels.gpu import KernelSource, type_constants

Capability = Tuple[int, int]
# Each row has tile_m, tile_n, k_tile_bytes, stages and threads, and may add schedule and warp_m.
TilingSizes = Tuple[Tuple[int, ...], ...]

HOPPER = (9, 0)
MAX_TILE, MAX_K_TILE_BYTES = 256, 128
# n and k of a CUDA-core tile: packed FP16 has two sums per register, and DP4A has four products.
FFMA_SHAPES = {"fp64": (16, 1), "fp32": (16, 1), "fp16": (32, 1), "int8": (16, 4)}


@dataclass(frozen=True)
class Tiling:
    """One build of a family's GEMM kernel."""

    path: str
    dtype: str
    sparse: bool
    split_k: bool
    """Whether it can split a tile along K. The other builds suit large shapes in whole waves."""
    tile_m: int
    tile_n: int
    k_tile_bytes: int
    """The bytes of K in each row of B, for one stage."""
    stages: int
    threads: int
    schedule: int = 0
    warp_m: int = 64
    """The rows of C that one warp computes, or one warpgroup in wgmma."""

    def __str__(self) -> str:
        tile = f"{self.tile_m}x{self.tile_n}x{self.k_tile_bytes}B"
        name = f"{tile}/{self.stages}/{self.threads}/{self.schedule}"
        return f"{name}/{self.warp_m}" if self.split_k else name

    @property
    def family(self) -> Family:
        return FAMILIES[self.path]

    @property
    def blocks_per_tile(self) -> int:
        return 2 if self.family.uses_tma and self.tile_m == MAX_TILE else 1

    @property
    def block_m(self) -> int:
        """The rows of C that one block computes."""
        return self.tile_m // self.blocks_per_tile

    @property
    def metadata_by_thread(self) -> bool:
        return self.family.uses_tma and self.schedule == 1

    @property
    def parameters(self) -> dict[str, int | str]:
        """Results compare only if these are equal."""
        layout = {"metadata": "by-thread"} if self.metadata_by_thread else {}
        return {"path": self.path, "revision": self.family.revision, **layout}

    @property
    def shared_bytes(self) -> int:
        """Each kernel asserts, as it compiles, that this is what it needs."""
        return self.family.shared_bytes(self)

    @property
    def stage_bytes(self) -> int:
        """The bytes of one block's A and B in one stage, with no padding."""
        depth = self.k_tile_bytes
        if not self.sparse:
            return (self.block_m + self.tile_n) * depth
        # Metadata is stored in slabs of 64 rows.
        metadata = max(self.block_m, 64) * depth // bits_of(self.dtype)
        return self.block_m * depth // 2 + metadata + self.tile_n * depth

    def source(self, k_bytes: int) -> KernelSource:
        """`k_bytes` is the length of a row of B, padding included."""
        sizes = ("tile_m", "tile_n", "k_tile_bytes", "stages", "threads", "schedule")
        names = (*sizes, "warp_m", "split_k", "shared_bytes")
        constants = {name.upper(): int(getattr(self, name)) for name in names}
        constants["K_BYTES"] = k_bytes
        return KernelSource(
            f"{self.path}_gemm", {**type_constants(self.dtype, self.sparse), **constants}
        )


@dataclass(frozen=True)
class CeilingLayout:
    """Each group of `threads_per_tile` threads adds A times B' to its own m x n tile."""

    m: int
    n: int
    k: int
    threads: int
    threads_per_tile: int
    unroll: int


@dataclass(frozen=True)
class Family:
    name: str
    runs_on: Callable[[Capability], bool]
    dtypes: tuple[str, ...]
    """The dtypes of its dense GEMM."""
    tilings: TilingSizes
    """The sizes of each `Tiling`. The usual best is first, since tuning has a time limit."""
    shared_bytes: Callable[[Tiling], int]
    ceiling: Callable[[str, bool], CeilingLayout]
    """The ceiling kernel's layout for a dtype, dense or sparse."""
    revision: int = 1
    """Raise it with any change that can move the speed of a GEMM build that is listed here."""
    sparse_dtypes: tuple[str, ...] = ()
    sparse_tilings: TilingSizes = ()
    retired_sparse_tilings: TilingSizes = ()
    """Slower builds that autotuning never tries, but that a baseline may name."""
    split_k_tilings: TilingSizes = ()
    sparse_split_k_tilings: TilingSizes = ()
    persistent: bool = False
    uses_tma: bool = False
    reach: Callable[[Capability, str, bool], float | None] = lambda *_: None
    """The largest share of a GPU's peak that it can give for a dtype; None if it gives all."""

    def gemm_dtypes(self, sparse: bool) -> tuple[str, ...]:
        return self.sparse_dtypes if sparse else self.dtypes

    def tilings_for(
        self, dtype: str, sparse: bool, shared_bytes: int, *, retired: bool = False
    ) -> list[Tiling]:
        """Returns the tilings that fit in a block's shared memory."""
        listed = self.sparse_tilings if sparse else self.tilings
        older = self.retired_sparse_tilings if sparse and retired else ()
        splitting = self.sparse_split_k_tilings if sparse else self.split_k_tilings
        tilings = [Tiling(self.name, dtype, sparse, False, *sizes) for sizes in (*listed, *older)]
        tilings += [Tiling(self.name, dtype, sparse, True, *sizes) for sizes in splitting]
        return [tiling for tiling in tilings if tiling.shared_bytes <= shared_bytes]


def _reach_on_newer_gpus(capability: Capability, half_on_hopper: bool) -> float | None:
    """Hopper's shares are measured with the ceiling kernels."""
    if capability == HOPPER:
        return 1 / 2 if half_on_hopper else 2 / 3
    return 1 / 4 if capability[0] in (10, 11) else None


def _ffma_ceiling(dtype: str, sparse: bool) -> CeilingLayout:
    if dtype not in FFMA_SHAPES:
        raise TopsError(f"we have no {dtype} ffma kernel: choose from {', '.join(FFMA_SHAPES)}")
    return CeilingLayout(32, *FFMA_SHAPES[dtype], 512, 32, 16)


def _wgmma_shared_bytes(tiling: Tiling) -> int:
    """Each stage has 16 bytes of barriers, and each consumer has buffers for its output."""
    stage = math.ceil(tiling.stage_bytes / 1024) * 1024 + 16  # The swizzle repeats at 1024 bytes.
    consumers = (tiling.threads - 1) // 128  # The last warp or warpgroup is the producer.
    return tiling.stages * stage + consumers * (8192 if tiling.sparse else 16384)


WGMMA = Family(
    "wgmma",
    runs_on=lambda capability: capability == HOPPER,  # Later GPUs replaced it.
    dtypes=("tf32", "fp16", "bf16", "fp8", "int8"),
    tilings=((256, 256, 128, 4, 384), (128, 256, 128, 4, 384)),
    sparse_dtypes=("fp16", "bf16", "int8"),
    sparse_tilings=((256, 256, 128, 5, 384, 1), (128, 256, 128, 5, 384, 1)),
    retired_sparse_tilings=((256, 256, 128, 5, 384, 0), (128, 256, 128, 5, 384, 0)),
    split_k_tilings=(
        (128, 256, 128, 4, 384, 2),
        (128, 192, 128, 4, 384, 2),
        (128, 160, 128, 5, 384, 2),
        (128, 128, 128, 6, 384, 2),
        (128, 96, 128, 6, 384, 2),
        (128, 64, 128, 8, 384, 2),
        (128, 32, 128, 9, 384, 2),
        (64, 128, 128, 8, 160, 2),
        (64, 96, 128, 10, 160, 2),
        (64, 64, 128, 13, 160, 2),
        (64, 32, 128, 8, 160, 2),
        (16, 64, 128, 8, 160, 2),
    ),
    sparse_split_k_tilings=(
        (128, 256, 128, 5, 384, 1),
        (128, 192, 128, 6, 384, 1),
        (128, 160, 128, 7, 384, 1),
        (128, 128, 128, 8, 384, 1),
        (128, 96, 128, 9, 384, 1),
        (128, 64, 128, 11, 384, 1),
        (128, 32, 128, 15, 384, 1),
        (64, 64, 128, 7, 160, 1),
        (64, 32, 128, 8, 160, 1),
    ),
    shared_bytes=_wgmma_shared_bytes,
    ceiling=lambda dtype, sparse: CeilingLayout(64, 256, 1024 // bits_of(dtype), 256, 128, 4),
    persistent=True,
    uses_tma=True,
)
MMA = Family(
    "mma",
    runs_on=lambda capability: capability >= (8, 0),
    dtypes=("tf32", "fp16", "bf16", "int8", "int4"),
    tilings=((256, 128, 64, 4, 256, 2), (256, 128, 128, 3, 256, 0), (128, 128, 64, 4, 128, 0)),
    sparse_dtypes=("fp16", "bf16", "int8"),
    sparse_tilings=(
        (256, 128, 128, 4, 256, 1),
        (256, 128, 128, 4, 256, 0),
        (128, 128, 128, 3, 128, 0),
    ),
    split_k_tilings=(
        (256, 128, 128, 3, 256, 0, 64),
        (128, 128, 128, 3, 128, 1, 64),
        (128, 128, 128, 5, 128, 1, 64),
        (128, 64, 128, 4, 128, 1, 32),
        (64, 64, 128, 4, 64, 1, 32),
        (64, 64, 128, 6, 128, 1, 32),
        (128, 32, 128, 4, 128, 1, 32),
        (32, 32, 128, 6, 64, 1, 16),
        (16, 128, 128, 4, 128, 1, 16),
    ),
    sparse_split_k_tilings=(
        (128, 128, 128, 3, 128, 1, 64),
        (64, 128, 128, 4, 128, 1, 64),
        (64, 64, 128, 5, 64, 1, 64),
        (128, 32, 128, 4, 128, 1, 32),
        (64, 32, 128, 6, 64, 1, 32),
        (16, 64, 128, 6, 64, 1, 16),
    ),
    shared_bytes=lambda t: t.stages * t.stage_bytes,
    ceiling=lambda dtype, sparse: CeilingLayout(
        64, 16, (512 if sparse else 256) // bits_of(dtype), 256, 32, 8
    ),
    persistent=True,
    reach=lambda capability, dtype, sparse: _reach_on_newer_gpus(capability, sparse),
)
WMMA = Family(
    "wmma",
    runs_on=lambda capability: capability >= (7, 0),
    dtypes=("fp16", "int8"),
    tilings=((256, 128, 64, 2, 256), (128, 128, 64, 2, 128)),
    split_k_tilings=(
        (128, 128, 64, 2, 256, 0, 64),
        (128, 64, 128, 2, 128, 0, 64),
        (64, 64, 128, 2, 128, 0, 32),
        (64, 32, 128, 2, 128, 0, 16),
        (16, 128, 128, 2, 128, 0, 16),
    ),
    shared_bytes=lambda t: t.stages * (t.tile_m + t.tile_n) * (t.k_tile_bytes + 16),
    ceiling=lambda dtype, sparse: CeilingLayout(32, 32, 16, 256, 32, 4),
    reach=lambda capability, dtype, sparse: _reach_on_newer_gpus(capability, dtype == "int8"),
)
FFMA = Family(
    "ffma",
    runs_on=lambda capability: True,
    dtypes=("fp32",),
    tilings=((128, 128, 32, 2, 128), (128, 128, 64, 2, 128)),
    shared_bytes=lambda t: t.stages * (t.tile_m + t.tile_n + 4) * t.k_tile_bytes,
    ceiling=_ffma_ceiling,
)
# The fastest comes first.
FAMILIES: Mapping[str, Family] = {family.name: family for family in (WGMMA, MMA, WMMA, FFMA)}
TENSOR_PATHS = tuple(name for name in FAMILIES if name != FFMA.name)


def families_for(capability: Capability, dtype: str, sparse: bool) -> list[Family]:
    """Returns the families that have a GEMM for this GPU and dtype, the fastest first."""
    families = FAMILIES.values()
    return [f for f in families if f.runs_on(capability) and dtype in f.gemm_dtypes(sparse)]


def choose_family(
    capability: Capability, dtype: str, sparse: bool, wanted: str | None, stored: object = None
) -> Family:
    """Returns the `wanted` path, else the baseline's `stored` one, else the fastest.

    Using the stored path keeps a baseline valid after a release that adds a faster family.
    """
    if wanted and not FAMILIES[wanted].runs_on(capability):
        raise NotApplicable("compute capability {}.{} has no {}".format(*capability, wanted))
    usable = [f for f in families_for(capability, dtype, sparse) if wanted in (None, f.name)]
    if not usable:
        kind = f"{'sparse ' if sparse else ''}{dtype}"
        raise TopsError(f"we have no {kind} kernel for {wanted or 'this GPU'}")
    return next((family for family in usable if family.name == stored), usable[0])
