// One CUTLASS GEMM behind a C interface, for gemm_peers.py, which sets the macros.
#include <cutlass/gemm/device/gemm.h>
#include <cutlass/gemm/device/gemm_sparse.h>
#include <cutlass/util/host_reorder.h>

using namespace cutlass;
using gemm::GemmCoord;
using gemm::GemmShape;

// CUTLASS's own swizzle, with its width chosen at run time so that one build serves for all.
static int log_width;
struct Swizzle : gemm::threadblock::GemmIdentityThreadblockSwizzle<> {
    CUTLASS_HOST_DEVICE static int get_log_tile(GemmCoord) {
#ifdef __CUDA_ARCH__
        return 0;
#else
        return log_width;
#endif
    }
    static dim3 get_grid_shape(GemmCoord tiles) {
        const int width = 1 << log_width;
        return dim3(tiles.m() * width, (tiles.n() + width - 1) / width, tiles.k());
    }
};

using In = std::conditional_t<INTEGERS, int8_t, half_t>;
using Sum = std::conditional_t<INTEGERS, int32_t, float>;
using Out = std::conditional_t<INTEGERS, int32_t, half_t>;
// Split-K adds each part to the output, which the cheapest epilogue cannot do.
using Scale = epilogue::thread::ScaleType;
using Epilogue = epilogue::thread::LinearCombination<Out, 16 / sizeof(Out), Sum, Sum,
                                                     SPLIT_K ? Scale::Default : Scale::Nothing>;
constexpr int TILE_K = K_TILE_BYTES / sizeof(In);

#if WMMA
#define UNIT arch::OpClassWmmaTensorOp, arch::Sm75
using Instruction = GemmShape<16, 16, 16>;
#else
#define UNIT arch::OpClassTensorOp, arch::Sm80
using Instruction = GemmShape<16, 8, (SPARSE ? 64 : 32) / sizeof(In)>;
#endif
#define PARAMETERS                                                                          \
    In, layout::RowMajor, In, layout::ColumnMajor, Out, layout::RowMajor, Sum, UNIT,        \
        GemmShape<TILE_M, TILE_N, TILE_K>, GemmShape<WARP_M, WARP_N, TILE_K>, Instruction,  \
        Epilogue, Swizzle, STAGES, 16 / sizeof(In), 16 / sizeof(In), SPLIT_K

#if SPARSE
using Gemm = gemm::device::SparseGemm<PARAMETERS>;
using Metadata = Gemm::ElementE;
constexpr int K_PER_WORD = Gemm::kSparse * Gemm::kElementsPerElementE;

extern "C" void reorder(Metadata* to, Metadata* from, int m, int k) {
    const MatrixCoord extent(m, k / K_PER_WORD);
    reorder_meta(TensorRef<Metadata, Gemm::LayoutE>(to, Gemm::LayoutE::packed(extent)),
                 TensorRef<Metadata, layout::RowMajor>(from, extent.column()),
                 {m, 1, extent.column()});
}
#else
using Gemm = gemm::device::Gemm<PARAMETERS>;
#endif

struct Prepared {
    Gemm gemm;
    int swizzle;
};

// Returns null if CUTLASS refuses the problem. `locks` holds a zero for each tile.
extern "C" Prepared* prepare(In* a, In* b, void* metadata, Out* c, void* locks, int m, int n, int k,
                             int k_pitch, int c_pitch, int swizzle, int splits) {
    log_width = swizzle;
#if SPARSE
    const auto order = Gemm::LayoutE::packed({m, k / K_PER_WORD});
    const Gemm::Arguments arguments({m, n, k}, {a, k_pitch / 2}, {b, k_pitch}, {c, c_pitch},
                                    {c, c_pitch}, {(Metadata*)metadata, order}, {}, splits);
#else
    const Gemm::Arguments arguments({m, n, k}, {a, k_pitch}, {b, k_pitch}, {c, c_pitch},
                                    {c, c_pitch}, {}, splits);
#endif
    Prepared prepared{{}, swizzle};
    const bool usable = Gemm::can_implement(arguments) == Status::kSuccess &&
                        prepared.gemm.initialize(arguments, locks) == Status::kSuccess;
    return usable ? new Prepared(prepared) : nullptr;
}

extern "C" int launch(Prepared* prepared, cudaStream_t stream) {
    log_width = prepared->swizzle;
    return int(prepared->gemm.run(stream));
}
