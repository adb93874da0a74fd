"""All the names that the fake knows from the product. A rename there needs an edit only here.

On the left of each table is the fake's own name, and on the right the product's.
"""

ENTRY_POINTS = {
    "blocking": "blocking_kernel",
    "stamp": "stamp",
    "stream": "stream",
    "counter": "launch_counter",
    "ffma-ceiling": "ffma_ceiling",
    "wmma-ceiling": "wmma_ceiling",
    "mma-ceiling": "mma_ceiling",
    "wgmma-ceiling": "wgmma_ceiling",
    "ffma-gemm": "ffma_gemm",
    "wmma-gemm": "wmma_gemm",
    "mma-gemm": "mma_gemm",
    "wgmma-gemm": "wgmma_gemm",
}

# NVRTC's -D options.
DTYPE_PREFIX = "DTYPE_"
DEFINES = {
    "sparse": "SPARSE",
    "threads": "THREADS",
    "unroll": "UNROLL",
    "tile_m": "TILE_M",
    "tile_n": "TILE_N",
    "k_tile_bytes": "K_TILE_BYTES",
    "k_bytes": "K_BYTES",
    "stages": "STAGES",
    "schedule": "SCHEDULE",
    "warp_m": "WARP_M",
    "split_k": "SPLIT_K",
    "shared_bytes": "SHARED_BYTES",
    "reads": "READS",
    "writes": "WRITES",
    "chunks_per_thread": "CHUNKS_PER_THREAD",
    "scrambler": "SCRAMBLER",
}

# The order of each kind of kernel's arguments, and a GEMM's `tiles` by `split_k`.
ARGUMENTS = {
    "blocking": ("nanoseconds",),
    "stamp": ("slots", "slot_count"),
    "counter": ("launches",),
    "stream": ("source", "target", "sums", "blocks_per_pass"),
    "ceiling": ("a", "b", "third", "output", "rounds"),
    "gemm": ("a", "b", "metadata", "c", "tiles"),
}
DIVISOR = [("multiplier", "u8"), ("value", "i8")]
TILES = {
    0: [(name, "i4") for name in ("rows", "columns", "band", "c_pitch")],
    1: [
        *((name, "i4") for name in ("units", "c_pitch", "whole", "full_bands")),
        *((name, DIVISOR) for name in ("splits", "tiles_per_band", "band", "last_band")),
        *((name, "u8") for name in ("partial_sums", "arrivals")),
    ],
}

# Constants of the product, in whichever module, that are made smaller to keep the tests quick.
SMALLER_PROBLEMS = {
    "MIN_DRAM_BYTES": 4 << 20,
    "HOST_BUFFER_BYTES": 2 << 20,
    "DEFAULT_SIDES": (256, 512),
    "DEFAULT_DEPTHS": (1024,),
    "IMAGE_SIDE": 32,
    "FFT_SIDE": 64,
    "GEMM_SHAPES": {
        **{"decode": (1, 1024, 1024), "decode-batch": (8, 1024, 1024)},
        **{"attention": (769, 769, 64), "im2col": (4096, 64, 147)},
    },
    "DRIVER_BUFFER_BYTES": 256 << 10,
    "CORE_READ_BYTES": 4 << 20,
    "PART_BYTES": 1 << 20,
    "FASTEST_SECONDS": 1e-3,
    "MAX_CALLS": 40,
    "PROBE_BATCHES": 2,
    "AUTOTUNE_ROUNDS": 2,
    "MEMORY_CALLS": 2,
    "TRACED_CALLS": 3,
    "SLOW_START_SECONDS": 1e-3,
    "MIN_TAIL_SECONDS": 0.0,
    "USUAL_TAIL_SECONDS": 0.0,
    "ENERGY_SECONDS": 0.06,
    "JetsonSensors.response_seconds": 0.05,
}
