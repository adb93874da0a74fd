// This kernel computes C = A times B transposed on Hopper. A and B are K-major, and TMA clips the
// tiles at their edges. Blocks are persistent. In each, one producer thread fills a ring buffer of
// k-tiles with TMA, and each consumer warpgroup computes 64 x TILE_N elements of C. A tile of 256
// rows belongs to a cluster of two blocks, which share each k-tile of B. A sparse A holds only its
// kept half.
//
// SCHEDULE 0 waits for each k-tile's result, and reads Matrices.metadata with bank conflicts.
// SCHEDULE 1, for a sparse A, reads Matrices.metadata_by_thread instead. SCHEDULE 2, for a dense A,
// overlaps consecutive k-tiles.
#include "outputs.cuh"
#include "shared_memory.cuh"
#include "split_k.cuh"
#include "tma.cuh"
#include "wgmma.cuh"

constexpr int CONSUMERS = (THREADS - 1) / 128, CONSUMER_WARPS = 4 * CONSUMERS;
constexpr int CLUSTER = TILE_M == 256 ? 2 : 1, STEPS = K_TILE_BYTES / B_STEP_BYTES;
// An instruction covers 64 rows. In a thinner tile, the rows past its end are never stored.
constexpr int BLOCK_M = TILE_M / CLUSTER;
constexpr int A_ROW = STEPS * A_STEP_BYTES, B_ROW = K_TILE_BYTES;
// A metadata slab covers 64 rows of one k-tile.
constexpr int METADATA_SLAB = STEPS / STEPS_PER_WORD * METADATA_BLOCK_BYTES;
constexpr int METADATA_SLABS = SPARSE ? CONSUMERS : 0;
constexpr int A_OFFSET = TILE_N * B_ROW, METADATA_OFFSET = A_OFFSET + BLOCK_M * A_ROW;
constexpr int LOADED_BYTES = METADATA_OFFSET + METADATA_SLABS * METADATA_SLAB;
// The swizzle repeats every 1024 bytes.
constexpr int STAGE_BYTES = (LOADED_BYTES + 1023) / 1024 * 1024;
constexpr int BOX_ROW = TILE_N * sizeof(Output) % 128 ? 64 : 128, BOX_BYTES = 16 * 128;
// Each warp has this many output buffers. Sparse work gains more from an extra stage instead.
constexpr int BOXES = SPARSE ? 1 : 2;
// In sparse work every lane reads metadata, so every lane must arrive at the empty barrier.
constexpr int READERS_PER_WARP = SPARSE ? 32 : 1;
constexpr int BOXES_OFFSET = STAGES * STAGE_BYTES;
constexpr int BARRIERS_OFFSET = BOXES_OFFSET + CONSUMER_WARPS * BOXES * BOX_BYTES;
constexpr int PRODUCER_REGISTERS = SPLIT_K ? 56 : 40;
#if defined(DTYPE_FP8)
constexpr bool OVERLAP = false;
#else
constexpr bool OVERLAP = SCHEDULE == 2;
#endif
static_assert(BLOCK_M <= 64 * CONSUMERS, "each warpgroup takes at most 64 rows");
static_assert(!SPLIT_K || CLUSTER == 1, "builds with split-K start sooner, with no cluster");
static_assert(K_TILE_BYTES == 128 && !(OVERLAP && SPARSE), "metadata is not double-buffered");
static_assert(BARRIERS_OFFSET + STAGES * 16 == SHARED_BYTES, "SHARED_BYTES must match the layout");

typedef unsigned Accumulators[TILE_N / 2];

// A PipelineState is a position in the ring buffer. The phase flips each time the index wraps.
struct PipelineState {
    unsigned base, index, phase;

    __device__ unsigned stage() const { return base + index * STAGE_BYTES; }
    __device__ unsigned full_barrier() const { return base + BARRIERS_OFFSET + index * 16; }
    __device__ unsigned empty_barrier() const { return full_barrier() + 8; }
    __device__ void advance() {
        if (++index == STAGES) index = 0, phase ^= 1;
    }
};

__device__ int block_rank() { return SPLIT_K ? 0 : cluster_rank(); }

__device__ void produce(PipelineState pipeline, const TensorMap& a, const TensorMap& b,
                        const char* metadata, const Tiles& tiles) {
    const int rank = block_rank(), b_share = rank * (TILE_N / CLUSTER);
    for (int index = blockIdx.x / CLUSTER; index < tiles.units(); index += gridDim.x / CLUSTER) {
        const Unit unit = tiles.unit(index);
        const Tile tile = tiles.at(unit.tile);
        const int top = tile.row * TILE_M + rank * BLOCK_M, end = unit.first_k_tile + unit.k_tiles;
#if SPLIT_K
#pragma unroll 1
#endif
        for (int k_tile = unit.first_k_tile; k_tile < end; ++k_tile, pipeline.advance()) {
            wait_for_phase(pipeline.empty_barrier(), pipeline.phase ^ 1);
            arrive_expect_bytes(pipeline.full_barrier(), LOADED_BYTES);
            load_box<1>(pipeline.stage() + A_OFFSET, a, k_tile * A_ROW, top,
                        pipeline.full_barrier());
            load_box<CLUSTER>(pipeline.stage() + b_share * B_ROW, b, k_tile * B_ROW,
                              tile.column * TILE_N + b_share, pipeline.full_barrier());
            for (int slab = 0; slab < METADATA_SLABS; ++slab) {
                const size_t slab_index = static_cast<size_t>(top / 64 + slab) * K_TILES + k_tile;
                load_bytes(pipeline.stage() + METADATA_OFFSET + slab * METADATA_SLAB,
                           metadata + slab_index * METADATA_SLAB, METADATA_SLAB,
                           pipeline.full_barrier());
            }
        }
    }
}

__device__ void multiply_k_tile(Accumulators& acc, unsigned stage, int warp) {
    const Descriptor a = tile_descriptor<A_ROW>(stage + A_OFFSET + warp / 4 * 64 * A_ROW);
    const Descriptor b = tile_descriptor<B_ROW>(stage);
    constexpr int A_STEP = A_STEP_BYTES / 16;
#if defined(DTYPE_FP8)
    // Hopper accumulates FP8 with only about 14 bits, so the k-tiles are summed on the CUDA cores.
    constexpr int WIDTH = TILE_N > 160 ? TILE_N / 2 : TILE_N;
#pragma unroll
    for (int half = 0; half < TILE_N / WIDTH; ++half) {
        unsigned partial[WIDTH / 2];
        const Descriptor columns = b + half * WIDTH * B_ROW / 16;
        wgmma_begin();
        wgmma<0, 0>(partial, a, columns, 0);
#pragma unroll
        for (int step = 1; step < STEPS; ++step)
            wgmma<0, 1>(partial, a + step * A_STEP, columns + step * B_STEP_BYTES / 16, 0);
        wgmma_finish(partial);
#pragma unroll
        for (int i = 0; i < WIDTH / 2; ++i) accumulate(acc[half * WIDTH / 2 + i], partial[i]);
    }
#else
    const unsigned slab = stage + METADATA_OFFSET + warp / 4 * METADATA_SLAB;
    const unsigned address =
        SCHEDULE ? slab + threadIdx.x % 128 * 4 : slab + threadIdx.x % 32 * 16 + warp % 4 * 4;
    unsigned metadata[STEPS];
#pragma unroll
    for (int word = 0; word < STEPS / STEPS_PER_WORD; ++word)
        metadata[word] = SPARSE ? load_word(address + word * METADATA_BLOCK_BYTES) : 0;
    wgmma_begin();
#pragma unroll
    for (int step = 0; step < STEPS; ++step) wgmma_step(acc, a + step * A_STEP, b, metadata, step);
    wgmma_commit();
    // Without overlap, the other warpgroup keeps the tensor cores busy during this wait.
    wgmma_wait<OVERLAP>();
#endif
}

// Stores a warp's 16 x TILE_N accumulators, in TMA boxes.
__device__ void store_rows(const TensorMap& c, int top, int column, const Accumulators& acc,
                           unsigned boxes, int first_box) {
    constexpr int BLOCKS_PER_BOX = BOX_ROW / (8 * sizeof(Output));
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int box = 0; box < TILE_N / 8 / BLOCKS_PER_BOX; ++box) {
        const unsigned buffer = boxes + (first_box + box) % BOXES * BOX_BYTES;
        if (lane == 0) wait_for_stores<BOXES - 1>();
        __syncwarp();
#pragma unroll
        for (int pair = 0; pair < 2 * BLOCKS_PER_BOX; ++pair) {
            const int byte = (pair / 2 * 8 + lane % 4 * 2) * sizeof(Output);
            const unsigned dst =
                buffer + swizzled<BOX_ROW>(pair % 2 * 8 + lane / 4, byte / 16) + byte % 16;
            const unsigned* values = acc + box * BLOCKS_PER_BOX * 4 + pair * 2;
            if (sizeof(Output) == 2)
                store_word(dst, rounded_pair(values[0], values[1]));
            else
                store_words(dst, values[0], values[1]);
        }
        fence_shared_stores();
        __syncwarp();
        if (lane == 0) store_box(c, column * sizeof(Output) + box * BOX_ROW, top, buffer);
    }
}

__device__ void release(unsigned empty_barrier, int lane) {
    if (lane < READERS_PER_WARP) arrive(empty_barrier);
    if (lane == 0 && CLUSTER == 2) arrive_remote(cluster_rank() ^ 1, empty_barrier);
}

__device__ void consume(PipelineState pipeline, const TensorMap& c, const Tiles& tiles, int warp) {
    const int lane = threadIdx.x % 32;
    // With an odd number of boxes per tile, the buffer to use next alternates.
    int first_box = 0;
    for (int index = blockIdx.x / CLUSTER; index < tiles.units(); index += gridDim.x / CLUSTER) {
        const Unit unit = tiles.unit(index);
        Accumulators acc = {};
        unsigned last_barrier = 0;
#pragma unroll 1
        for (int k_tile = 0; k_tile < unit.k_tiles; ++k_tile, pipeline.advance()) {
            wait_for_phase(pipeline.full_barrier(), pipeline.phase);
            multiply_k_tile(acc, pipeline.stage(), warp);
            if (!OVERLAP) release(pipeline.empty_barrier(), lane);
            if (OVERLAP && k_tile > 0) release(last_barrier, lane);
            last_barrier = pipeline.empty_barrier();
        }
        if (OVERLAP) wgmma_wait<0>(), release(last_barrier, lane);
        fence_accumulators(acc);

        if (BLOCK_M < 64 && warp * 16 >= BLOCK_M) continue;
        if (SPLIT_K && !finish_sums<TILE_N / 2, CONSUMER_WARPS>(acc, tiles, index, warp)) continue;
        const Tile tile = tiles.at(unit.tile);
        store_rows(c, tile.row * TILE_M + block_rank() * BLOCK_M + warp * 16, tile.column * TILE_N,
                   acc, pipeline.base + BOXES_OFFSET + warp * BOXES * BOX_BYTES, first_box);
        first_box ^= TILE_N * sizeof(Output) / BOX_ROW % 2;
    }
    if (lane == 0) wait_for_stores<0>();
}

// Two blocks fit on an SM if each needs under half of its shared memory.
#if SPLIT_K
#define LAUNCH_ATTRIBUTES __launch_bounds__(THREADS, SHARED_BYTES < 113 << 10 ? 2 : 1)
#else
#define LAUNCH_ATTRIBUTES __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS, 1)
#endif

extern "C" __global__ void LAUNCH_ATTRIBUTES
wgmma_gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
           const char* metadata, const __grid_constant__ TensorMap c, const Tiles tiles) {
    extern __shared__ __align__(1024) char memory[];
    const PipelineState pipeline{shared_address(memory)};
    if (SPLIT_K && threadIdx.x == 32 * CONSUMER_WARPS) prefetch(a), prefetch(b), prefetch(c);
    constexpr int EMPTY_ARRIVALS = CONSUMER_WARPS * (READERS_PER_WARP + CLUSTER - 1);
    // Lanes initialise barriers one after another, so one unrolled thread is faster.
    if (SPLIT_K && threadIdx.x == 0) {
#pragma unroll
        for (unsigned stage = 0; stage < STAGES; ++stage) {
            const PipelineState slot{pipeline.base, stage};
            init_barrier(slot.full_barrier(), 1);
            init_barrier(slot.empty_barrier(), EMPTY_ARRIVALS);
        }
        fence_barrier_init();
    } else if (!SPLIT_K && threadIdx.x < STAGES) {
        const PipelineState slot{pipeline.base, threadIdx.x};
        init_barrier(slot.full_barrier(), 1), fence_barrier_init();
        init_barrier(slot.empty_barrier(), EMPTY_ARRIVALS), fence_barrier_init();
    }
    SPLIT_K ? __syncthreads() : sync_cluster();

    // The shuffle tells the compiler that all lanes agree, which wgmma's descriptors require.
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    if (warp < CONSUMER_WARPS) {
        // A lone consumer has enough registers, and its producer is only one warp.
        if (CONSUMERS > 1) acquire_registers<(504 - PRODUCER_REGISTERS) / 2>();
        consume(pipeline, c, tiles, warp);
    } else {
        if (CONSUMERS > 1) release_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x == 32 * CONSUMER_WARPS) produce(pipeline, a, b, metadata, tiles);
    }
    // A block must not exit while its partner can still arrive at its barriers.
    if (!SPLIT_K) sync_cluster();
}
