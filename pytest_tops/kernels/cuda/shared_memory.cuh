// These functions move K-major tiles through shared memory in 16-byte chunks. The asynchronous
// copies need sm_80.
#pragma once

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
    unsigned long long address;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return address;
}

// Returns the offset of a row's chunk in its tile. The XOR spreads the same chunk of eight adjacent
// rows over all 32 banks. wgmma uses the same swizzle.
template <int ROW_BYTES>
__device__ constexpr unsigned swizzled(int row, int chunk) {
    static_assert(ROW_BYTES == 64 || ROW_BYTES == 128, "rows hold 64 or 128 bytes");
    constexpr int CHUNKS = ROW_BYTES / 16;
    return row * ROW_BYTES + (chunk ^ (row / (8 / CHUNKS) % CHUNKS)) * 16;
}

// Only a copy of 16 bytes can bypass L1.
template <int BYTES = 16>
__device__ __forceinline__ void copy_async(unsigned dst, const void* src) {
    if (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(dst), "l"(src) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                     :
                     : "r"(dst), "l"(src), "n"(BYTES)
                     : "memory");
}

__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;" : : : "memory");
}

template <int MAX_PENDING>
__device__ __forceinline__ void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" : : "n"(MAX_PENDING) : "memory");
}

// Loads four matrices of 8 rows x 16 bytes. Each lane gives the address of one row.
__device__ __forceinline__ void load_matrices(unsigned* dst, unsigned row_address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(dst[0]), "=r"(dst[1]), "=r"(dst[2]), "=r"(dst[3])
                 : "r"(row_address)
                 : "memory");
}

__device__ __forceinline__ void load_words(unsigned (&dst)[4], unsigned address) {
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(dst[0]), "=r"(dst[1]), "=r"(dst[2]), "=r"(dst[3])
                 : "r"(address)
                 : "memory");
}

__device__ __forceinline__ void load_words(unsigned (&dst)[2], unsigned address) {
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                 : "=r"(dst[0]), "=r"(dst[1])
                 : "r"(address)
                 : "memory");
}

__device__ __forceinline__ unsigned load_word(unsigned address) {
    unsigned word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
    return word;
}

__device__ __forceinline__ void load_words(unsigned (&dst)[1], unsigned address) {
    dst[0] = load_word(address);
}

__device__ __forceinline__ void store_word(unsigned address, unsigned word) {
    asm volatile("st.shared.b32 [%0], %1;" : : "r"(address), "r"(word) : "memory");
}

__device__ __forceinline__ void store_words(unsigned address, unsigned first, unsigned second) {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};"
                 :
                 : "r"(address), "r"(first), "r"(second)
                 : "memory");
}
