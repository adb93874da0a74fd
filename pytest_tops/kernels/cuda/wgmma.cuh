// This file wraps a warpgroup's tensor-core steps on sm_90a. A has 64 rows, and B is in shared
// memory.
#pragma once
#include "fragments.cuh"

// These macros list a thread's accumulators, as PTX operand names and as asm operands.
#define NAMES_2(t) "%" #t "0, %" #t "1"
#define NAMES_4(t) NAMES_2(t) ", %" #t "2, %" #t "3"
#define NAMES_6(t) NAMES_4(t) ", %" #t "4, %" #t "5"
#define NAMES_8(t) NAMES_6(t) ", %" #t "6, %" #t "7"
#define NAMES_10(t) NAMES_8(t) ", %" #t "8, %" #t "9"
#define NAMES_30 NAMES_10() ", " NAMES_10(1) ", " NAMES_10(2) ", "
#define NAMES_60 NAMES_30 NAMES_10(3) ", " NAMES_10(4) ", " NAMES_10(5) ", "
#define NAMES_90 NAMES_60 NAMES_10(6) ", " NAMES_10(7) ", " NAMES_10(8) ", "
#define NAMES_16 NAMES_10() ", " NAMES_6(1)
#define NAMES_32 NAMES_30 NAMES_2(3)
#define NAMES_48 NAMES_30 NAMES_10(3) ", " NAMES_8(4)
#define NAMES_64 NAMES_60 NAMES_4(6)
#define NAMES_80 NAMES_60 NAMES_10(6) ", " NAMES_10(7)
#define NAMES_96 NAMES_90 NAMES_6(9)
#define NAMES_128 NAMES_90 NAMES_10(9) ", " NAMES_10(10) ", " NAMES_10(11) ", " NAMES_8(12)
#define ACC_4(i) "+r"(acc[i]), "+r"(acc[i + 1]), "+r"(acc[i + 2]), "+r"(acc[i + 3])
#define ACC_16(i) ACC_4(i), ACC_4(i + 4), ACC_4(i + 8), ACC_4(i + 12)
#define ACC_32(i) ACC_16(i), ACC_16(i + 16)
#define ACC_48(i) ACC_32(i), ACC_16(i + 32)
#define ACC_64(i) ACC_32(i), ACC_32(i + 32)
#define ACC_80(i) ACC_64(i), ACC_16(i + 64)
#define ACC_96(i) ACC_64(i), ACC_32(i + 64)
#define ACC_128(i) ACC_64(i), ACC_64(i + 64)

// Float instructions take the signs of A and B. 16-bit ones also take a transpose flag for each
// operand in shared memory.
#if defined(DTYPE_INT8)
#define SIGNS ""
#else
#define SIGNS ", 1, 1"
#endif
#if defined(DTYPE_FP16) || defined(DTYPE_BF16)
#define NO_TRANSPOSE ", 0"
#else
#define NO_TRANSPOSE ""
#endif

#if SPARSE
#define WGMMA(n) "wgmma.mma_async.sp.sync.aligned.m64n" #n "k" SPARSE_K "." OPERAND_TYPES
#define METADATA(word, selector) ", %" #word ", %" #selector
#else
#define WGMMA(n) "wgmma.mma_async.sync.aligned.m64n" #n "k" DENSE_K "." OPERAND_TYPES
#define METADATA(word, selector) ""
#endif

typedef unsigned long long Descriptor;

// Adds to 64 x 256 accumulators, with A in registers. SELECTOR chooses the step within the metadata
// word.
template <int SELECTOR, int ADD>
__device__ __forceinline__ void wgmma(unsigned (&acc)[128], const unsigned (&a)[4], Descriptor b,
                                      unsigned metadata) {
    asm volatile(WGMMA(256) " {" NAMES_128 "}, {%128, %129, %130, %131}, %132" METADATA(133, 134)
                 ", %135" SIGNS NO_TRANSPOSE ";"
                 : ACC_128(0)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(metadata),
                   "n"(SELECTOR), "n"(ADD));
}

// These overloads read A from shared memory, for each width of B. They overwrite the accumulators
// if ADD is 0. The last five arguments are the operand numbers that follow the accumulators.
#define DEFINE_WGMMA(n, count, a_at, b_at, word_at, selector_at, add_at)                      \
    template <int SELECTOR, int ADD>                                                          \
    __device__ __forceinline__ void wgmma(unsigned (&acc)[count], Descriptor a, Descriptor b, \
                                          unsigned metadata) {                                \
        asm volatile(WGMMA(n) " {" NAMES_##count "}, %" #a_at ", %" #b_at                     \
                     METADATA(word_at, selector_at) ", %" #add_at SIGNS NO_TRANSPOSE          \
                     NO_TRANSPOSE ";"                                                         \
                     : ACC_##count(0)                                                         \
                     : "l"(a), "l"(b), "r"(metadata), "n"(SELECTOR), "n"(ADD));               \
    }
DEFINE_WGMMA(32, 16, 16, 17, 18, 19, 20)
DEFINE_WGMMA(64, 32, 32, 33, 34, 35, 36)
DEFINE_WGMMA(96, 48, 48, 49, 50, 51, 52)
DEFINE_WGMMA(128, 64, 64, 65, 66, 67, 68)
DEFINE_WGMMA(160, 80, 80, 81, 82, 83, 84)
DEFINE_WGMMA(192, 96, 96, 97, 98, 99, 100)
DEFINE_WGMMA(256, 128, 128, 129, 130, 131, 132)

// Runs one step of a k-tile, given all of its metadata. `step` must be known at compile time.
template <int COUNT, typename A>
__device__ __forceinline__ void wgmma_step(unsigned (&acc)[COUNT], const A& a, Descriptor b,
                                           const unsigned* metadata, int step) {
    const Descriptor columns = b + step * B_STEP_BYTES / 16;
    if (step % STEPS_PER_WORD == 0)
        wgmma<0, 1>(acc, a, columns, metadata[step / STEPS_PER_WORD]);
    else
        wgmma<STEPS_PER_WORD - 1, 1>(acc, a, columns, metadata[step / STEPS_PER_WORD]);
}

// Describes a K-major tile of swizzled rows.
template <int ROW_BYTES>
__device__ __forceinline__ Descriptor tile_descriptor(unsigned address) {
    constexpr Descriptor GROUP_PITCH = 8 * ROW_BYTES / 16, SWIZZLE = ROW_BYTES == 128 ? 1 : 2;
    return (address & 0x3FFFF) / 16 | GROUP_PITCH << 32 | SWIZZLE << 62;
}

// Makes ordinary stores to shared memory visible to the tensor cores and to TMA.
__device__ __forceinline__ void fence_shared_stores() {
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

__device__ __forceinline__ void wgmma_begin() {
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}

__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

template <int MAX_PENDING>
__device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(MAX_PENDING) : "memory");
}

// Follows the last wait, so that the compiler cannot read the accumulators before it.
template <int COUNT>
__device__ __forceinline__ void fence_accumulators(unsigned (&acc)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+r"(acc[i]) : : "memory");
}

template <int COUNT>
__device__ __forceinline__ void wgmma_finish(unsigned (&acc)[COUNT]) {
    wgmma_commit();
    wgmma_wait<0>();
    fence_accumulators(acc);
}

// The producer warpgroup releases registers, so that the consumer warpgroups can acquire them.
template <int COUNT>
__device__ __forceinline__ void release_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT));
}

template <int COUNT>
__device__ __forceinline__ void acquire_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT));
}
