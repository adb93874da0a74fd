"""What the simulated GPU is, and how fast. No figure comes from the product's catalogue."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import NamedTuple

BEHAVIOUR_FILE = "sim/gpu"
# A test can write this, for memory that runs below its cap.
MEMORY_CLOCK_FILE = "sys/class/devfreq/bwmgr/cur_freq"
# An Orin NX with 8 SMs at 408 MHz has been measured at 43.8 GB/s, far below its memory's peak.
DRAM_BYTES_PER_SM_CLOCK = 13.4
L2_BYTES_PER_SM_CLOCK = 32
# By the module's part number. The first match counts.
BUS_BITS = {
    **{"p2888": 256, "p3668": 128, "p3701": 256},
    **{"p3767-0004": 64, "p3767": 128, "p3834": 256},
}


class Architecture(NamedTuple):
    threads_per_sm: int
    shared_bytes_per_block: int
    l2_bytes: int
    cuda_cores: dict
    """Operations per clock per SM, by dtype."""
    tensor_cores: dict
    mma_share: float = 1.0
    """How much of the tensor cores' rate the mma and wmma instructions can use."""


# From Orin on, the caches are smaller than the real ones, since buffers are sized from them.
ARCHITECTURES = {
    (7, 2): Architecture(
        *(2048, 96 << 10, 512 << 10),
        {"fp64": 4, "fp32": 128, "fp16": 256, "int8": 512},
        {"fp16": 1024, "int8": 2048},
    ),
    (8, 7): Architecture(
        *(1536, 163 << 10, 1 << 20),
        {"fp64": 4, "fp32": 256, "fp16": 512, "int8": 512},
        {"tf32": 1024, "fp16": 2048, "bf16": 2048, "int8": 4096, "int4": 8192},
    ),
    (9, 0): Architecture(
        *(2048, 227 << 10, 1 << 20),
        {"fp64": 128, "fp32": 256, "fp16": 512, "int8": 512},
        {"tf32": 2048, "fp16": 4096, "bf16": 4096, "fp8": 8192, "int8": 8192, "int4": 1024},
        mma_share=0.5,
    ),
    (11, 0): Architecture(
        *(1536, 227 << 10, 1 << 20),
        {"fp64": 4, "fp32": 256, "fp16": 256, "int8": 512},
        {"tf32": 4096, "fp16": 8192, "bf16": 8192, "fp8": 16384, "fp4": 32768, "int8": 16384},
        mma_share=0.25,
    ),
}

SHARES = {
    **dict.fromkeys(("ffma", "wmma", "mma", "wgmma"), 0.96),
    **{"gemm": 0.85, "cublas": 0.75, "dram": 0.90},
    **{"cudnn": 1.0, "cufft": 1.0},
}


@dataclass(frozen=True)
class Behaviour:
    """What a test can set. It is stored on the board, so that every process of a run reads it."""

    shares: dict = field(default_factory=dict)
    """Of peak, in place of those in SHARES. A key may name a dtype too, as in "ffma-fp16"."""
    efficiency: float = 1.0
    """Scales the speed of every kernel and copy, at unchanged clocks."""
    cpu_bytes_per_second: float = 1e9
    """Of the CPU's reads from pinned and managed memory."""
    core_read_rate: float = 8e9
    """The bytes per second of its reads from ordinary memory."""
    core_steps_per_second: float = 3e8
    allocation_seconds: dict = field(default_factory=lambda: {"device": 100e-6, "pinned": 1e-3})
    """None makes an allocation fail."""
    start_up: dict = field(default_factory=dict)
    """What differs from the DEFAULTS in start_up.py."""
    launch_seconds: float = 6e-6
    """The host's time per launch."""
    pageable_copy_seconds: float = 0.01
    """Far more than on a board. The timer makes one such copy after each batch, so its minimum
    times pass in few batches, and the tests are quick."""
    fast_tiling: dict = field(default_factory=lambda: {"tile_m": 128, "k_tile_bytes": 64})
    """GEMM builds with other constants than these run at half the speed."""
    idle_tiling: dict | None = None
    """GEMM builds with these constants write nothing."""
    wrong: tuple = ()
    """The kernels whose output is damaged, by their names in the launch log."""
    missing: tuple = ()
    """The libraries that fail to load, of "nvrtc", "cublas", "cudnn", "cufft" and "cupti"."""
    cudnn: dict = field(default_factory=dict)
    """What differs from the fake cuDNN's DEFAULTS."""
    cupti: dict = field(default_factory=dict)
    """The fake CUPTI's `version` and `errors`."""
    busy_watts: float = 0.0
    """What a kernel or copy adds to the idle power."""
    full_size: tuple = ()
    """The names in contract.SMALLER_PROBLEMS that keep the product's own values."""
    other_load: float = 0.0
    """The share of time for which another process keeps a card busy."""
    devices: int = 1
    current_device: int = 0

    @classmethod
    def of(cls, root):
        path = root / BEHAVIOUR_FILE
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def share(self, kind, dtype=None):
        return self.shares.get(f"{kind}-{dtype}", self.shares.get(kind, SHARES[kind]))


class Hardware:
    """The GPU of the simulated board at `root`."""

    def __init__(self, root):
        self._root = root
        self.behaviour = Behaviour.of(root)
        fields = json.loads((root / "sim/cuda").read_text())
        self.name, _, capability, self.sms, self.memory_bytes = fields[:5]
        self._card_clock_hz, self._card_bytes_per_second, version, self.integrated = fields[5:]
        self.capability, self.cuda_version = tuple(capability), tuple(version)
        self.architecture = ARCHITECTURES[self.capability]
        if not self.integrated:
            return
        compatible = (root / "proc/device-tree/compatible").read_text()
        self._bus_bits = next(bits for part, bits in BUS_BITS.items() if part in compatible)
        # The memory can have a devfreq entry too, but only the GPU's has a load.
        (load,) = root.glob("sys/class/devfreq/*/device/load")
        self._devfreq = load.parents[1]

    def clock_hz(self):
        if not self.integrated:
            return self._card_clock_hz
        return min(int((self._devfreq / name).read_text()) for name in ("cur_freq", "max_freq"))

    def dram_bytes_per_second(self, clock_hz):
        peak = self._card_bytes_per_second
        if self.integrated:
            clocks = (self._root / name for name in ("sim/emc_cap", MEMORY_CLOCK_FILE))
            memory_hz = min(int(path.read_text()) for path in clocks if path.exists())
            peak = 2 * memory_hz * self._bus_bits / 8
        by_the_sms = DRAM_BYTES_PER_SM_CLOCK * self.sms * clock_hz
        return min(self.behaviour.share("dram") * peak, by_the_sms)

    def ops_per_sm_clock(self, instruction, dtype, sparse=False):
        if instruction == "ffma":
            return self.architecture.cuda_cores[dtype]
        share = 1 if instruction == "wgmma" else self.architecture.mma_share
        return self.architecture.tensor_cores[dtype] * share * (1 + sparse)
