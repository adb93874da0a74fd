// This file divides a GEMM into tiles, and sets the order in which blocks take them.
#pragma once

// K is a compile-time constant, so the offsets between rows become immediate operands.
constexpr int K_TILES = K_BYTES / K_TILE_BYTES;

struct Tile {
    int row, column;
};

// A block's unit of work is a whole tile, or with split-K some of a tile's k-tiles.
struct Unit {
    int tile, first_k_tile, k_tiles;
};

#if SPLIT_K

// A division takes about a hundred cycles, which a small GEMM notices. This takes two multiplies.
struct Divisor {
    // It is 2^63 / value, rounded up, which is exact for any two ints.
    unsigned long long multiplier;
    long long value;

    __device__ int quotient(unsigned dividend) const { return __umul64hi(2 * dividend, multiplier); }
    __device__ int remainder(unsigned dividend) const {
        return dividend - quotient(dividend) * static_cast<int>(value);
    }
};

// The host fills either form of this struct in own_gemm.py.
struct Tiles {
    int unit_count, c_pitch;
    // The tiles after the first `whole` would not fill a wave, so each is split into several units.
    int whole, full_bands;
    Divisor splits;
    // Blocks go down a band of tile rows first, so that a wave shares A and B in L2.
    Divisor tiles_per_band, band, last_band;
    uint4* partial_sums;
    unsigned* arrivals;

    __device__ int units() const { return unit_count; }

    __device__ Unit unit(int index) const {
        if (index < whole) return {index, 0, K_TILES};
        const int part = splits.remainder(index - whole), first = splits.quotient(part * K_TILES);
        const int end = splits.quotient((part + 1) * K_TILES);
        return {whole + splits.quotient(index - whole), first, end - first};
    }

    __device__ Tile at(int index) const {
        const int above = tiles_per_band.quotient(index), in_band = tiles_per_band.remainder(index);
        const Divisor height = above < full_bands ? band : last_band;
        const int top = above * static_cast<int>(band.value);
        return {top + height.remainder(in_band), height.quotient(in_band)};
    }
};

#else

struct Tiles {
    int rows, columns;
    // Blocks go down a band of this many tile rows first, so that a wave shares A and B in L2.
    int band;
    // The pitch of C counts elements, not bytes.
    int c_pitch;

    __device__ int units() const { return rows * columns; }
    __device__ static Unit unit(int index) { return {index, 0, K_TILES}; }

    __device__ Tile at(int index) const {
        const int top = index / (band * columns) * band, in_band = index % (band * columns);
        const int height = min(band, rows - top);
        return {top + in_band % height, in_band / height};
    }
};

#endif
