"""The most GPU memory that the built-in suite allocates, at full size on a simulated Orin Nano.

    python -m pytest -s benchmarks/suite_memory.py

It needs no GPU. It counts our own buffers, and not what CUDA and its libraries take.
"""

from tests.simulated_gpu.conftest import simulate  # noqa: F401
from tests.simulated_gpu.memory import AddressSpace

SIZES = [
    *("MIN_DRAM_BYTES", "HOST_BUFFER_BYTES", "DRIVER_BUFFER_BYTES", "DEFAULT_SIDES"),
    *("DEFAULT_DEPTHS", "IMAGE_SIDE", "FFT_SIDE", "GEMM_SHAPES"),
]


def test_peak(simulate, monkeypatch):  # noqa: F811
    allocate, levels = AddressSpace.allocate, []

    def counted(memory, size):
        allocated = allocate(memory, size)
        levels.append(memory.used_bytes + memory.pooled_bytes)
        return allocated

    monkeypatch.setattr(AddressSpace, "allocate", counted)
    board = simulate("orin-nano")
    board.behave(full_size=SIZES)
    assert board.suite().status == 0
    print(f"The peak is {max(levels) >> 20} MiB.")
