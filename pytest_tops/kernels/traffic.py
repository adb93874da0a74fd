"""A model of a GEMM's DRAM traffic and time. It chooses the tile order and the default shape.

The tiles that run at once make a wave. They move through K together, so each row of A and of B
that a wave needs is read once, unless an earlier wave left it in L2.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from pytest_tops.kernels.gemm import MAX_LAUNCH_SECONDS, Gemm

USABLE_SHARE_OF_L2 = 0.5  # Sets fill unevenly, and large GPUs hold a line in both their halves.
START_SECONDS = 4e-6  # The time to launch, and to fill the pipeline.
MAX_DEFAULT_BYTES = 256 << 20
DEFAULT_SIDES = (256, 512, 768, 1024, 1536, 2048, 3072, 4096)
DEFAULT_DEPTHS = (1024, 2048, 4096, 8192)
MIN_SHARE_OF_BEST_RATE = 0.95


@dataclass(frozen=True)
class Machine:
    sms: int
    l2_bytes: int
    ops_per_second: float
    bytes_per_second: float


class Order(NamedTuple):
    tile_m: int
    tile_n: int
    tiles_per_wave: int
    """The number of tiles in a wave."""
    band: int
    """The number of tile rows that are processed together, column by column."""


def bytes_read(gemm: Gemm, order: Order, l2_bytes: int) -> int:
    rows, columns = math.ceil(gemm.m / order.tile_m), math.ceil(gemm.n / order.tile_n)
    tiles = [
        (row, column)
        for top in range(0, rows, order.band)
        for column in range(columns)
        for row in range(top, min(top + order.band, rows))
    ]
    a_bytes, b_bytes = order.tile_m * gemm.a_row_bytes, order.tile_n * gemm.b_row_bytes
    capacity, read = USABLE_SHARE_OF_L2 * l2_bytes, 0
    cache: OrderedDict[tuple[str, int], int] = OrderedDict()
    for first in range(0, len(tiles), order.tiles_per_wave):
        wave = tiles[first : first + order.tiles_per_wave]
        needed = {("a", row): a_bytes for row, _ in wave}
        needed.update({("b", column): b_bytes for _, column in wave})
        # A wave that overflows L2 evicts the data that it could have reused.
        if sum(needed.values()) > capacity:
            cache.clear()
        read += sum(size for panel, size in needed.items() if cache.pop(panel, None) is None)
        cache.update(needed)
        held = sum(cache.values())
        while held > capacity:
            held -= cache.popitem(last=False)[1]
    return read


def best_orders(
    gemm: Gemm, tile_m: int, tile_n: int, tiles_per_wave: int, l2_bytes: int
) -> list[Order]:
    """Tries each power of two as the band. Sorts by traffic, and then by the squarest wave."""
    rows, square = math.ceil(gemm.m / tile_m), math.sqrt(tiles_per_wave * tile_n / tile_m)
    bands = {min(1 << power, rows) for power in range(6)}
    orders = (Order(tile_m, tile_n, tiles_per_wave, band) for band in bands)
    return sorted(
        orders, key=lambda o: (bytes_read(gemm, o, l2_bytes), abs(math.log(o.band / square)))
    )


def min_seconds(gemm: Gemm, order: Order, machine: Machine) -> float:
    """Reads overlap the arithmetic. Writes come after it, so their time is added."""
    tiles = math.ceil(gemm.m / order.tile_m) * math.ceil(gemm.n / order.tile_n)
    padded_outputs = (
        math.ceil(tiles / order.tiles_per_wave) * order.tiles_per_wave * order.tile_m * order.tile_n
    )
    computing = 2 * padded_outputs * gemm.k / machine.ops_per_second
    reading = bytes_read(gemm, order, machine.l2_bytes) / machine.bytes_per_second
    return START_SECONDS + max(computing, reading) + gemm.output_bytes / machine.bytes_per_second


def default_gemm(dtype: str, sparse: bool, machine: Machine) -> Gemm:
    """Returns the smallest shape whose modelled rate is nearly the best of all shapes."""

    def rate(gemm: Gemm) -> float:
        order = best_orders(gemm, 256, 128, machine.sms, machine.l2_bytes)[0]
        return gemm.ops / min_seconds(gemm, order, machine)

    shapes = [Gemm(dtype, side, side, k, sparse) for side in DEFAULT_SIDES for k in DEFAULT_DEPTHS]
    max_ops = max(MAX_LAUNCH_SECONDS * machine.ops_per_second, shapes[0].ops)
    rates = {g: rate(g) for g in shapes if g.ops <= max_ops and g.bytes <= MAX_DEFAULT_BYTES}
    good = (gemm for gemm in rates if rates[gemm] >= MIN_SHARE_OF_BEST_RATE * max(rates.values()))
    return min(good, key=lambda gemm: gemm.ops)
