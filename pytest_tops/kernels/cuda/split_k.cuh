// This file adds up the units of a tile that is split along K.
#pragma once
#include "tiles.cuh"

// The bound of one block per SM lets the compiler use every register. Without it, the compiler
// loads the partial sums one at a time.
#if SPLIT_K
#define LAUNCH_BOUNDS __launch_bounds__(THREADS, 1)
#else
#define LAUNCH_BOUNDS __launch_bounds__(THREADS)
#endif

__device__ __forceinline__ void accumulate(unsigned& sum, unsigned term) {
#if defined(DTYPE_INT8) || defined(DTYPE_INT4)
    sum += term;
#else
    sum = __float_as_uint(__uint_as_float(sum) + __uint_as_float(term));
#endif
}

// CUDA 10.2 has no __stcg.
__device__ __forceinline__ void store_to_l2(uint4* dst, const unsigned* words) {
    asm volatile("st.global.cg.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(dst), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

// Returns whether the counter reached `count` in time. The wait has a limit, because the blocks
// that it waits for may be unable to start until this one ends.
__device__ __forceinline__ bool wait_for_count(const unsigned* counter, unsigned count) {
    constexpr int MAX_POLLS = 256;
    unsigned seen;
#pragma unroll 1
    for (int poll = 0; poll < MAX_POLLS; ++poll) {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
        if (__all_sync(~0u, seen == count)) return true;
    }
    return false;
}

// Counts this warp, after its stores. The last arrival wraps the counter to 0 for the next launch.
__device__ __forceinline__ bool arrive_last(unsigned* counter, unsigned others) {
    unsigned previous_count = 0;
    __syncwarp();
    if (threadIdx.x % 32 == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(previous_count)
                     : "l"(counter), "r"(others)
                     : "memory");
    __syncwarp();
    return __shfl_sync(~0u, previous_count, 0) == others;
}

// Each warp saves its COUNT accumulators, and the last to finish adds those of the others. Returns
// whether this warp now has the whole sums. `warp` is one of the WARPS that share the tile.
template <int COUNT, int WARPS>
__device__ __forceinline__ bool finish_sums(unsigned* acc, const Tiles& tiles, int unit, int warp) {
#if SPLIT_K
    if (unit < tiles.whole) return true;
    constexpr int CHUNKS = COUNT / 4;
    // The shuffle tells the compiler that all lanes take the same branches.
    warp = __shfl_sync(~0u, warp, 0);
    const unsigned splits = tiles.splits.value, own = tiles.splits.remainder(unit - tiles.whole);
    const unsigned slot = tiles.splits.quotient(unit - tiles.whole) * WARPS + warp;
    uint4* parts = tiles.partial_sums + slot * splits * CHUNKS * 32 + threadIdx.x % 32;
    unsigned* counter = tiles.arrivals + slot;

    // In each block some warps wait to be last, so that all of the tile's blocks share the adding.
    if (own == tiles.splits.remainder(warp) && wait_for_count(counter, splits - 1)) {
        if (threadIdx.x % 32 == 0) *counter = 0;
    } else {
#pragma unroll
        for (int i = 0; i < CHUNKS; ++i)
            store_to_l2(parts + own * CHUNKS * 32 + i * 32, acc + 4 * i);
        if (!arrive_last(counter, splits - 1)) return false;
    }

    // A warp with few accumulators loads several parts at once, to hide the latency of L2.
    constexpr int PARTS_AT_ONCE = CHUNKS < 16 ? 16 / CHUNKS : 1;
#pragma unroll 1
    for (unsigned first = 0; first < splits - 1; first += PARTS_AT_ONCE) {
#pragma unroll
        for (int offset = 0; offset < PARTS_AT_ONCE; ++offset) {
            const unsigned part = first + offset;
            const bool exists = offset == 0 || part < splits - 1;
            const uint4* other = parts + (part + (part >= own)) * CHUNKS * 32;
#pragma unroll
            for (int i = 0; i < CHUNKS; ++i) {
                const uint4 terms = exists ? __ldcg(other + i * 32) : uint4{};
                accumulate(acc[4 * i], terms.x), accumulate(acc[4 * i + 1], terms.y);
                accumulate(acc[4 * i + 2], terms.z), accumulate(acc[4 * i + 3], terms.w);
            }
        }
    }
#endif
    return true;
}
