// This kernel computes C = A times B transposed on Xavier, which has neither cp.async nor ldmatrix.
// A and B are K-major and padded to whole tiles. Each warp computes WARP_M x WARP_N elements of C.
// While one k-tile is multiplied, the next is copied to the other half of shared memory.
#include "outputs.cuh"
#include "shared_memory.cuh"
#include "split_k.cuh"
#include "staging.cuh"
#include "wmma.cuh"

constexpr int WARPS = THREADS / 32, WARP_ROWS = TILE_M / WARP_M, WARP_N = TILE_N * WARP_ROWS / WARPS;
// One instruction computes a block of 16 x 16.
constexpr int BLOCKS_M = WARP_M / 16, BLOCKS_N = WARP_N / 16;
typedef WmmaAccumulator Accumulators[BLOCKS_M][BLOCKS_N];

// wmma needs fragments aligned to 32 bytes, and the rows must be skewed to avoid bank conflicts. So
// 16-bit rows are padded. A step of an 8-bit row has only 16 bytes, so there each step has its own
// padded block.
constexpr int ROWS = TILE_M + TILE_N, STEP_BYTES = 16 * sizeof(Element);
constexpr int STEPS = K_TILE_BYTES / STEP_BYTES;
constexpr int ROW_PITCH = sizeof(Element) == 1 ? 16 : K_TILE_BYTES + 16;
constexpr int CHUNK_PITCH = sizeof(Element) == 1 ? ROWS * 16 + 32 : 16;
constexpr int STAGE_BYTES = SHARED_BYTES / 2;
constexpr int SCRATCH_PITCH = WARP_N + 8;
static_assert(BLOCKS_N % 2 == 0, "B's blocks are double-buffered");
static_assert((ROWS - 1) * ROW_PITCH + (K_TILE_BYTES / 16 - 1) * CHUNK_PITCH + 16 <= STAGE_BYTES &&
                  WARPS * 16 * SCRATCH_PITCH * 4 <= SHARED_BYTES,
              "SHARED_BYTES must hold the k-tiles and the output");

template <typename KTile>
__device__ void store_k_tile(char* rows, const KTile& k_tile) {
#pragma unroll
    for (int pass = 0; pass < KTile::PASSES; ++pass)
        *reinterpret_cast<uint4*>(rows + k_tile.row(pass) * ROW_PITCH +
                                  k_tile.chunk() * CHUNK_PITCH) = k_tile.chunks[pass];
}

// During a step, A stays in registers and B is loaded in blocks of 16 columns.
struct Fragments {
    static constexpr int STRIDE = ROW_PITCH / sizeof(Element);
    unsigned a_rows, b_rows;
    WmmaOperand a[BLOCKS_M], b[2];

    __device__ static unsigned offset(int block, int step) {
        return block * 16 * ROW_PITCH + step * sizeof(Element) * CHUNK_PITCH;
    }
    __device__ void load_a(unsigned stage, int step, int i) {
        wmma_load_a<STRIDE>(a[i], stage + a_rows + offset(i, step));
    }
    __device__ void load_b(unsigned stage, int step, int j) {
        wmma_load_b<STRIDE>(b[j % 2], stage + b_rows + offset(j, step));
    }
};

// The layout of wmma's accumulators is unspecified, so they go through shared memory to form rows.
__device__ void store_warp_tile(Output* origin, size_t pitch, const Accumulators& acc,
                                unsigned* scratch) {
    constexpr int CHUNKS = WARP_N / OUTPUTS_PER_CHUNK;
    const int lane = threadIdx.x % 32, column = lane % CHUNKS * OUTPUTS_PER_CHUNK;
#pragma unroll
    for (int i = 0; i < BLOCKS_M; ++i) {
#pragma unroll
        for (int j = 0; j < BLOCKS_N; ++j) wmma_store(scratch + j * 16, acc[i][j], SCRATCH_PITCH);
        __syncwarp();
#pragma unroll
        for (int pass = 0; pass < 16 * CHUNKS / 32; ++pass) {
            const int row = pass * 32 / CHUNKS + lane / CHUNKS;
            unsigned chunk[OUTPUTS_PER_CHUNK];
#pragma unroll
            for (int e = 0; e < OUTPUTS_PER_CHUNK; ++e)
                chunk[e] = scratch[row * SCRATCH_PITCH + column + e];
            store_chunk(origin + (i * 16 + row) * pitch + column, chunk);
        }
        __syncwarp();
    }
}

extern "C" __global__ void LAUNCH_BOUNDS
wmma_gemm(const char* a, const char* b, const char*, Output* c, const Tiles tiles) {
    extern __shared__ __align__(128) char stages[];
    const Unit unit = tiles.unit(blockIdx.x);
    const Tile tile = tiles.at(unit.tile);
    const int warp = threadIdx.x / 32, warp_m = warp % WARP_ROWS, warp_n = warp / WARP_ROWS;
    StagedKTile<TILE_M> next_a(a + unit.first_k_tile * K_TILE_BYTES, tile.row);
    StagedKTile<TILE_N> next_b(b + unit.first_k_tile * K_TILE_BYTES, tile.column);

    // After the last k-tile, this fetches that k-tile again, so the main loop needs no branch.
    auto fetch = [&](int k_tile) {
        next_a.fetch(min(k_tile, unit.k_tiles - 1));
        next_b.fetch(min(k_tile, unit.k_tiles - 1));
    };
    auto store_to_shared = [&](unsigned stage) {
        store_k_tile(stages + stage, next_a);
        store_k_tile(stages + stage + TILE_M * ROW_PITCH, next_b);
    };

    const unsigned base = shared_address(stages);
    Fragments fragments{base + warp_m * WARP_M * ROW_PITCH,
                        base + (TILE_M + warp_n * WARP_N) * ROW_PITCH};
    unsigned stage = 0;
    fetch(0);
    store_to_shared(stage);
    fetch(1);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < BLOCKS_M; ++i) fragments.load_a(stage, 0, i);
    fragments.load_b(stage, 0, 0);

    Accumulators acc = {};
#pragma unroll 1
    for (int k_tile = 0; k_tile < unit.k_tiles; ++k_tile) {
#pragma unroll
        for (int block = 0; block < BLOCKS_N * STEPS; ++block) {
            const int j = block % BLOCKS_N, next_step = (block + 1) / BLOCKS_N % STEPS;
            if (block == BLOCKS_N * STEPS - 3) store_to_shared(STAGE_BYTES - stage);
            if (block == BLOCKS_N * STEPS - 1) {
                __syncthreads();
                stage = STAGE_BYTES - stage;
                fetch(k_tile + 2);
            }
            fragments.load_b(stage, next_step, (j + 1) % BLOCKS_N);
            // NVRTC 11 does not unroll the outer loop if this one has a single pass.
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                if (i >= BLOCKS_M) continue;
                wmma(acc[i][j], fragments.a[i], fragments.b[j % 2]);
                if (j == BLOCKS_N - 1) fragments.load_a(stage, next_step, i);
            }
        }
    }

    __syncthreads();
    if (SPLIT_K && !finish_sums<WARP_M * WARP_N / 32, WARPS>(acc[0][0].r, tiles, blockIdx.x, warp))
        return;
    const size_t top = tile.row * TILE_M + warp_m * WARP_M;
    store_warp_tile(c + top * tiles.c_pitch + tile.column * TILE_N + warp_n * WARP_N, tiles.c_pitch,
                    acc, reinterpret_cast<unsigned*>(stages) + warp * 16 * SCRATCH_PITCH);
}
