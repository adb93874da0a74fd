// This file wraps Hopper's Tensor Memory Accelerator (TMA), with its barriers and clusters. An
// address of type unsigned is in shared memory.
#pragma once

// The host builds these in own_gemm.py. Each one describes a matrix of bytes.
struct __align__(64) TensorMap {
    unsigned long long opaque[16];
};

__device__ __forceinline__ void prefetch(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory");
}

__device__ __forceinline__ unsigned cluster_rank() {
    unsigned rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

__device__ __forceinline__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" : : : "memory");
}

__device__ __forceinline__ void init_barrier(unsigned barrier, unsigned arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void fence_barrier_init() {
    asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
}

__device__ __forceinline__ void arrive(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(barrier) : "memory");
}

__device__ __forceinline__ void arrive_expect_bytes(unsigned barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(barrier), "r"(bytes)
                 : "memory");
}

// Arrives at the same barrier in one block of the cluster.
__device__ __forceinline__ void arrive_remote(unsigned rank, unsigned barrier) {
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
                 :
                 : "r"(barrier), "r"(rank)
                 : "memory");
}

__device__ __forceinline__ void wait_for_phase(unsigned barrier, unsigned parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                 "  @!done bra again; }"
                 :
                 : "r"(barrier), "r"(parity)
                 : "memory");
}

#define LOAD_BOX "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"

// Loads a box. If BLOCKS is above 1, the box is multicast to the same address in each block of the
// cluster.
template <int BLOCKS>
__device__ __forceinline__ void load_box(unsigned dst, const TensorMap& map, int byte, int row,
                                         unsigned barrier) {
    if (BLOCKS == 1)
        asm volatile(LOAD_BOX " [%0], [%1, {%2, %3}], [%4];"
                     :
                     : "r"(dst), "l"(&map), "r"(byte), "r"(row), "r"(barrier)
                     : "memory");
    else
        asm volatile(LOAD_BOX ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                     :
                     : "r"(dst), "l"(&map), "r"(byte), "r"(row), "r"(barrier),
                       "h"(static_cast<unsigned short>((1 << BLOCKS) - 1))
                     : "memory");
}

__device__ __forceinline__ void load_bytes(unsigned dst, const void* src, unsigned bytes,
                                           unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];"
                 :
                 : "r"(dst), "l"(src), "r"(bytes), "r"(barrier)
                 : "memory");
}

__device__ __forceinline__ void store_box(const TensorMap& map, int byte, int row, unsigned src) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 "cp.async.bulk.commit_group;"
                 :
                 : "l"(&map), "r"(byte), "r"(row), "r"(src)
                 : "memory");
}

// Waits until at most MAX_PENDING stores still have to read shared memory.
template <int MAX_PENDING>
__device__ __forceinline__ void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(MAX_PENDING) : "memory");
}
