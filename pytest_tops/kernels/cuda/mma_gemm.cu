// This kernel computes C = A times B transposed, on sm_80 and later. A and B are K-major and padded
// to whole tiles. cp.async fills a ring buffer of STAGES k-tiles in shared memory, and each warp
// computes WARP_M x WARP_N elements of C. Blocks are persistent, so the copies for the next tile
// start while this tile is stored. A sparse A holds only its kept half, and its metadata is in the
// order of Operand.metadata().
#include "mma.cuh"
#include "outputs.cuh"
#include "shared_memory.cuh"
#include "split_k.cuh"

constexpr int WARPS = THREADS / 32, WARP_ROWS = TILE_M / WARP_M, WARP_N = TILE_N * WARP_ROWS / WARPS;
// One instruction computes a block of 16 x 8.
constexpr int BLOCKS_M = WARP_M / 16, BLOCKS_N = WARP_N / 8;
constexpr int STEPS = K_TILE_BYTES / B_STEP_BYTES;
constexpr int A_ROW = STEPS * A_STEP_BYTES, B_ROW = K_TILE_BYTES;
// A metadata slab covers 64 rows of one k-tile.
constexpr int METADATA_SLAB = STEPS / STEPS_PER_WORD * METADATA_BLOCK_BYTES;
constexpr int METADATA_CHUNKS = SPARSE ? (TILE_M + 63) / 64 * METADATA_SLAB / 16 : 0;
// A chunk has a word for each 16 rows. A thinner tile copies only its own words, to the front.
constexpr int METADATA_COPY_BYTES = TILE_M < 64 ? TILE_M / 4 : 16;
constexpr int B_OFFSET = TILE_M * A_ROW;
constexpr int METADATA_OFFSET = B_OFFSET + TILE_N * B_ROW;
constexpr int STAGE_BYTES = METADATA_OFFSET + 16 * METADATA_CHUNKS;
static_assert(BLOCKS_M <= 4 && (WARP_N == 32 || WARP_N == 64), "a warp takes up to 64 x 64");
static_assert(STAGES >= 2 && STEPS % 2 == 0, "k-tiles and steps must be double-buffered");
static_assert(METADATA_CHUNKS <= THREADS, "a thread copies at most one metadata chunk");
static_assert(STAGES * STAGE_BYTES == SHARED_BYTES, "SHARED_BYTES must match the ring buffer");

// Each SCHEDULE orders the same instructions differently. The autotuner chooses one, because the
// fastest order depends on the compiler. A part is one eighth of a step.
constexpr int PARTS_BEFORE_BARRIER = 8 * STEPS - 4;
constexpr int PARTS_WITH_COPIES = SCHEDULE == 1 ? 4 * STEPS : PARTS_BEFORE_BARRIER;
constexpr bool REUSE_A = SCHEDULE == 2;

// A lane's accumulators are pairs of columns, 8 columns apart. B's rows are permuted on their way
// to shared memory to make these pairs adjacent in C, so that each lane can store 16 bytes at once.
constexpr int BLOCKS_PER_CHUNK = OUTPUTS_PER_CHUNK / 2;
__device__ constexpr int column_of(int row) {
    return row / (8 * BLOCKS_PER_CHUNK) * (8 * BLOCKS_PER_CHUNK) + row % 8 / 2 * OUTPUTS_PER_CHUNK +
           row / 8 % BLOCKS_PER_CHUNK * 2 + row % 2;
}

// Hides how a thread's offset was computed, or the compiler computes it again in the main loop.
__device__ __forceinline__ unsigned opaque(unsigned offset) {
    if (SPLIT_K) asm("mov.b32 %0, %0;" : "+r"(offset));
    return offset;
}

// A Copier does this thread's share of the copies for one operand's k-tiles.
template <int ROWS, int ROW_BYTES, bool PERMUTED>
struct Copier {
    static constexpr int CHUNKS = ROW_BYTES / 16, ROWS_PER_PASS = THREADS / CHUNKS;
    static constexpr int PASSES = ROWS / ROWS_PER_PASS, PITCH = K_TILES * ROW_BYTES;
    static_assert(ROWS % ROWS_PER_PASS == 0, "every thread copies the same number of chunks");
    const char* src;

    __device__ static constexpr int source(int row) { return PERMUTED ? column_of(row) : row; }

    __device__ void seek(const char* matrix, int tile, int k_tile) {
        const size_t row = tile * ROWS + source(threadIdx.x / CHUNKS);
        src = matrix + row * PITCH + threadIdx.x % CHUNKS * 16 + k_tile * ROW_BYTES;
    }

    __device__ void copy(int pass, unsigned k_tile) const {
        const unsigned offset =
            opaque(swizzled<ROW_BYTES>(threadIdx.x / CHUNKS, threadIdx.x % CHUNKS));
        copy_async(k_tile + offset + pass * ROWS_PER_PASS * ROW_BYTES,
                   src + source(pass * ROWS_PER_PASS) * PITCH);
    }
};

// The Producer copies the k-tiles of this block's units, one after another.
struct Producer {
    const char *a_matrix, *b_matrix, *metadata_matrix;
    const Tiles& tiles;
    Copier<TILE_M, A_ROW, false> a;
    Copier<TILE_N, B_ROW, true> b;
    const char* metadata;
    int next_unit, k_tiles_left;
    bool finished;

    static constexpr int A_COPIES = decltype(a)::PASSES, B_COPIES = decltype(b)::PASSES;
    static constexpr int COPIES = A_COPIES + B_COPIES + SPARSE;

    // After the last unit, a build without split-K reads that unit again. It saves a predicate, but
    // only a long K makes up for the extra reads.
    __device__ void begin_k_tile() {
        // The pointers advance here, far from the copies, because a write to a register stalls
        // while a copy still has to read it.
        a.src += A_ROW, b.src += B_ROW, metadata += METADATA_SLAB;
        if (k_tiles_left-- == 0) {
            finished = next_unit >= tiles.units();
            const Unit unit = tiles.unit(min(next_unit, tiles.units() - 1));
            const Tile tile = tiles.at(unit.tile);
            a.seek(a_matrix, tile.row, unit.first_k_tile);
            b.seek(b_matrix, tile.column, unit.first_k_tile);
            const int top_slab = TILE_M < 64 ? tile.row * TILE_M / 64 : tile.row * (TILE_M / 64);
            const size_t slab = top_slab + threadIdx.x * 16 / METADATA_SLAB;
            metadata = metadata_matrix + (slab * K_TILES + unit.first_k_tile) * METADATA_SLAB +
                       threadIdx.x * 16 % METADATA_SLAB;
            if (TILE_M < 64) metadata += tile.row * METADATA_COPY_BYTES % 16;
            next_unit += gridDim.x;
            k_tiles_left = (SPLIT_K ? unit.k_tiles : K_TILES) - 1;
        }
    }

    // Issues one of `parts` shares of the k-tile's copies. The last share commits them.
    __device__ void copy(unsigned stage, int part, int parts) {
#pragma unroll
        for (int index = 0; index < COPIES; ++index) {
            if (index * parts / COPIES != part || (SPLIT_K && finished)) continue;
            if (index < A_COPIES)
                a.copy(index, stage);
            else if (index < A_COPIES + B_COPIES)
                b.copy(index - A_COPIES, stage + B_OFFSET);
            else if (METADATA_CHUNKS == THREADS || threadIdx.x < METADATA_CHUNKS)
                copy_async<METADATA_COPY_BYTES>(stage + METADATA_OFFSET + threadIdx.x * 16,
                                                metadata);
        }
        if (part == parts - 1) commit_copies();
    }
};

typedef unsigned Accumulators[BLOCKS_M][BLOCKS_N][4];

// These are a warp's operands. Half of B's columns load while the other half is multiplied. A is
// double-buffered.
struct Fragments {
    int warp_m, warp_n;
    unsigned a[2][BLOCKS_M][4], metadata[2][BLOCKS_M], b[BLOCKS_N * B_REGISTERS];

    // The step changes address bits that the swizzle also flips, so it is applied with XOR.
    __device__ void load_a(unsigned stage, int step) {
        const int lane = threadIdx.x % 32;
        const unsigned rows = stage + opaque(swizzled<A_ROW>(warp_m * WARP_M + lane % 16, lane / 16));
#pragma unroll
        for (int i = 0; i < BLOCKS_M; ++i)
            load_matrices(a[step % 2][i], (rows ^ step * A_STEP_BYTES) + i * 16 * A_ROW);
        if (!SPARSE) return;
        constexpr int WARPS_PER_SLAB = 64 / WARP_M;
        if (step % STEPS_PER_WORD == 0)
            load_words(metadata[step % 2],
                       stage + METADATA_OFFSET + warp_m / WARPS_PER_SLAB * METADATA_SLAB +
                           step / STEPS_PER_WORD * METADATA_BLOCK_BYTES + lane * 16 +
                           warp_m % WARPS_PER_SLAB * BLOCKS_M * 4);
        else
            for (int i = 0; i < BLOCKS_M; ++i) metadata[1][i] = metadata[0][i];
    }

    __device__ void load_b(unsigned stage, int step, int half) {
        const int lane = threadIdx.x % 32, matrix = lane / 8;
        const unsigned rows =
            stage + B_OFFSET +
            opaque(swizzled<B_ROW>(warp_n * WARP_N + matrix / B_REGISTERS * 8 + lane % 8,
                                   matrix % B_REGISTERS));
#pragma unroll
        for (int j = BLOCKS_N / 2 * half; j < BLOCKS_N / 2 * (half + 1); j += 4 / B_REGISTERS)
            load_matrices(b + j * B_REGISTERS, (rows ^ step * B_STEP_BYTES) + j * 8 * B_ROW);
    }

    // Multiplies one eighth of a step. The serpentine order lets each instruction reuse an operand
    // of the previous one.
    __device__ void multiply(Accumulators& acc, int step, int eighth) const {
        constexpr int COUNT = BLOCKS_M * BLOCKS_N / 2, INNER = REUSE_A ? BLOCKS_N / 2 : BLOCKS_M;
#pragma unroll
        for (int n = 0; n < 4; ++n) {
            const int index = eighth % 4 * COUNT / 4 + n, outer = index / INNER;
            if (index >= (eighth % 4 + 1) * COUNT / 4) continue;
            const int inner = outer % 2 ? INNER - 1 - index % INNER : index % INNER;
            const int i = REUSE_A ? outer : inner;
            const int j = eighth / 4 * (BLOCKS_N / 2) + (REUSE_A ? inner : outer);
            const unsigned sparsity = SPARSE ? metadata[step % 2][i] : 0;
            if (step % STEPS_PER_WORD == 0)
                mma<0>(acc[i][j], a[step % 2][i], b + j * B_REGISTERS, sparsity);
            else
                mma<STEPS_PER_WORD - 1>(acc[i][j], a[step % 2][i], b + j * B_REGISTERS, sparsity);
        }
    }
};

__device__ void store_warp_tile(Output* origin, size_t pitch, const Accumulators& acc) {
    const int lane = threadIdx.x % 32;
    Output* lane_start = origin + lane / 4 * pitch + lane % 4 * OUTPUTS_PER_CHUNK;
#pragma unroll
    for (int rows = 0; rows < WARP_M / 8; ++rows)
#pragma unroll
        for (int j = 0; j < BLOCKS_N; j += BLOCKS_PER_CHUNK) {
            unsigned chunk[OUTPUTS_PER_CHUNK];
#pragma unroll
            for (int e = 0; e < OUTPUTS_PER_CHUNK; ++e)
                chunk[e] = acc[rows / 2][j + e / 2][rows % 2 * 2 + e % 2];
            store_chunk(lane_start + rows * 8 * pitch + j * 8, chunk);
        }
}

extern "C" __global__ void LAUNCH_BOUNDS
mma_gemm(const char* a, const char* b, const char* metadata, Output* c, const Tiles tiles) {
    extern __shared__ __align__(128) char ring[];
    const unsigned first_stage = shared_address(ring);
    const unsigned last_stage = first_stage + (STAGES - 1) * STAGE_BYTES;

    // Fill all stages of the ring buffer except one.
    Producer producer{a, b, metadata, tiles};
    producer.next_unit = blockIdx.x;
#pragma unroll 1
    for (unsigned stage = first_stage; stage != last_stage; stage += STAGE_BYTES) {
        producer.begin_k_tile();
        producer.copy(stage, 0, 1);
    }
    wait_for_copies<STAGES - 2>();
    __syncthreads();

    const int warp = threadIdx.x / 32;
    Fragments fragments{warp % WARP_ROWS, warp / WARP_ROWS};
    unsigned read_stage = first_stage, write_stage = last_stage;
    fragments.load_a(read_stage, 0);
    fragments.load_b(read_stage, 0, 0);

#pragma unroll 1
    for (int index = blockIdx.x; index < tiles.units(); index += gridDim.x) {
        // In this form, the builds without split-K compile to the code that their baselines timed.
        const Unit unit = SPLIT_K ? tiles.unit(index) : Unit{index, 0, K_TILES};
        Accumulators acc = {};
#pragma unroll 1
        for (int k_tile = 0; k_tile < (SPLIT_K ? unit.k_tiles : K_TILES); ++k_tile) {
            producer.begin_k_tile();
#pragma unroll
            for (int part = 0; part < 8 * STEPS; ++part) {
                const int step = part / 8, eighth = part % 8;
                // The whole k-tile is in registers now, so its stage is free for the next copies.
                if (part == PARTS_BEFORE_BARRIER) {
                    wait_for_copies<STAGES - 2>();
                    __syncthreads();
                    write_stage = read_stage;
                    read_stage = read_stage == last_stage ? first_stage : read_stage + STAGE_BYTES;
                }
                if (eighth == 0) fragments.load_b(read_stage, step, 1);
                if (eighth == 4) {
                    fragments.load_a(read_stage, (step + 1) % STEPS);
                    fragments.load_b(read_stage, (step + 1) % STEPS, 0);
                }
                fragments.multiply(acc, step, eighth);
                if (part < PARTS_WITH_COPIES) producer.copy(write_stage, part, PARTS_WITH_COPIES);
            }
        }
        if (!SPLIT_K || finish_sums<WARP_M * WARP_N / 32, WARPS>(acc[0][0], tiles, index, warp)) {
            const Tile tile = tiles.at(unit.tile);
            const size_t top = tile.row * TILE_M + fragments.warp_m * WARP_M;
            Output* row = c + top * tiles.c_pitch + tile.column * TILE_N;
            store_warp_tile(row + fragments.warp_n * WARP_N, tiles.c_pitch, acc);
        }
    }
    wait_for_copies<0>();
}
