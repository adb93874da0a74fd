"""The twin in NumPy of our GEMM kernels. Like the others, it sees only what the real ones see."""

import collections

import numpy as np

from tests.simulated_gpu import contract
from tests.simulated_gpu.errors import illegal_address
from tests.simulated_gpu.formats import BITS, STORED_AS, accumulator_of, decode, encode, with_zeros
from tests.simulated_gpu.libraries import TensorMap
from tests.simulated_gpu.memory import Work

WARP = 32


def gemm(machine, build, blocks, a, b, metadata, c, tiles):
    span, hardware = machine.memory.span, machine.hardware
    grid = np.frombuffer(tiles, contract.TILES[build.split_k])[0]
    dtype, tile_m, tile_n, pitch = build.dtype, build.tile_m, build.tile_n, int(grid["c_pitch"])
    units = _split_units(machine, build, grid) if build.split_k else _whole_units(grid)
    rows, columns = (1 + max(place[side] for place, _ in units) for side in (0, 1))
    m, n, k = rows * tile_m, columns * tile_n, build.k_bytes * 8 // BITS[dtype]
    a_row_bytes = build.k_bytes // (1 + build.sparse)
    output_type = {"fp16": "fp16", "bf16": "bf16", "fp8": "bf16"}.get(dtype, accumulator_of(dtype))
    output_size = np.dtype(STORED_AS[output_type]).itemsize
    cluster = 2 if build.instruction == "wgmma" and tile_m == 256 else 1
    if blocks % cluster:
        raise illegal_address(f"{blocks} blocks of {build.name} are not whole clusters")
    if build.instruction == "wgmma":
        depth, c_box = build.k_tile_bytes, 64 if tile_n * output_size % 128 else 128
        a = _checked_map(a, a_row_bytes, (tile_m // cluster, depth // (1 + build.sparse)))
        b = _checked_map(b, build.k_bytes, (tile_n // cluster, depth))
        c = _checked_map(c, pitch * output_size, (16, c_box))
        if min(a.width - a_row_bytes, b.width - build.k_bytes) < 0:
            raise illegal_address(f"the tensor maps of {build.name} cut K short")
        if not build.split_k and (min(a.rows, c.rows) < m or b.rows < n or c.width < c.pitch):
            raise illegal_address(f"the tensor maps of {build.name} must include the padding")
        # TMA neither loads nor stores what is outside a map.
        m, n = min(m, a.rows, c.rows), min(n, b.rows, c.width // output_size)
        a, b, c = a.address, b.address, c.address
    if n > pitch or build.k_bytes % build.k_tile_bytes:
        raise illegal_address(f"{build.name} does not fit {grid}")
    # An mma or wgmma block goes on to further units. The others compute one each.
    if build.instruction not in ("mma", "wgmma"):
        if blocks > len(units):
            raise illegal_address(f"{blocks} blocks of {build.name} do not fit {grid}")
        units = units[:blocks]
    done = [place for (place, parts), count in collections.Counter(units).items() if count == parts]
    slab_rows = -(-rows * tile_m // 64) * 64
    reads = [span(a, m * a_row_bytes), span(b, n * build.k_bytes)]
    reads += [span(metadata, slab_rows * k // 8)] if build.sparse else []
    output = span(c, m * pitch * output_size)
    behaviour = hardware.behaviour

    def answer():
        if behaviour.idle_tiling and _has(build, behaviour.idle_tiling):
            return []
        left = decode(reads[0].view().reshape(m, -1), dtype)
        if build.sparse:
            words = reads[2].view("u4")
            if build.instruction == "wgmma" and build.schedule == 1:  # They are by warp and lane.
                words = words.reshape(-1, 4, WARP).swapaxes(1, 2).ravel()
            left = with_zeros(np.pad(left, ((0, slab_rows - m), (0, 0))), words, dtype)[:m]
        product = encode(left @ decode(reads[1].view().reshape(n, -1), dtype).T, output_type)
        target = output.view(product.dtype).reshape(m, pitch)[:, :n]
        places = [
            np.s_[row * tile_m : (row + 1) * tile_m, column * tile_n : (column + 1) * tile_n]
            for row, column in done
        ]
        return [(target[place], product[place]) for place in places]

    per_wave = min(blocks, hardware.sms) // cluster
    waves = [units[first : first + per_wave] for first in range(0, len(units), per_wave)]
    traffic = len(units) * tile_m * tile_n * output_size
    for wave in waves:
        traffic += len({row for (row, _), _ in wave}) * tile_m * a_row_bytes
        traffic += len({column for (_, column), _ in wave}) * tile_n * build.k_bytes
    rate = hardware.ops_per_sm_clock(build.instruction, dtype, build.sparse)
    depth = sum(k / min(parts for _, parts in wave) for wave in waves)
    cycles = 2 * tile_m * tile_n * depth / (cluster * rate * behaviour.share("gemm", dtype))
    slowness = 1 if _has(build, behaviour.fast_tiling) else 2
    cycles, traffic = slowness * cycles, slowness * traffic
    return Work(build.name, reads, output, answer, cycles=cycles, traffic=traffic)


def _whole_units(grid):
    """Returns each unit's tile as (row, column), with the number of units that share the tile."""
    rows, columns, band = (int(grid[key]) for key in ("rows", "columns", "band"))
    if band < 1:
        raise illegal_address(f"the band of {grid} is empty")
    return [
        ((row, column), 1)
        for top in range(0, rows, band)
        for column in range(columns)
        for row in range(top, min(top + band, rows))
    ]


def _split_units(machine, build, grid):
    def divide(dividend, name):
        multiplier, value = grid[name].tolist()
        quotient = 2 * dividend * multiplier >> 64
        return quotient, dividend - quotient * value

    def place_of(tile):
        above, in_band = divide(tile, "tiles_per_band")
        column, row = divide(in_band, "band" if above < grid["full_bands"] else "last_band")
        return above * int(grid["band"]["value"]) + row, column

    whole, splits = int(grid["whole"]), int(grid["splits"]["value"])
    parts = int(grid["units"]) - whole
    if splits > build.k_bytes // build.k_tile_bytes:
        raise illegal_address(f"a unit of {build.name} has no k-tile, and would never end")
    if parts:
        sums = 4 * max(build.tile_m, build.warp_m) * build.tile_n
        machine.memory.span(int(grid["partial_sums"]), parts * sums)
        machine.memory.span(int(grid["arrivals"]), 4 * parts // splits * (build.threads // WARP))
    split = [(place_of(whole + divide(part, "splits")[0]), splits) for part in range(parts)]
    return [(place_of(tile), 1) for tile in range(whole)] + split


def _checked_map(raw, pitch, box):
    """Returns a tensor map, if it has the pitch and box that the kernel needs."""
    found = TensorMap.of(raw)
    if (found.pitch, found.box_rows, found.box_width) != (pitch, *box) or found.width > pitch:
        raise illegal_address(f"{found} does not fit rows of {pitch} bytes, box {box}")
    return found


def _has(build, constants):
    return all(getattr(build, name) == value for name, value in constants.items())
