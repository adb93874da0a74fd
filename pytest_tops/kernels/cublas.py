"""The GEMM through cuBLAS, which most users' own work calls in the end.

FP8 and FP4 are only in cuBLASLt. CuPy does not bind that library, so it is called through ctypes.
"""

from __future__ import annotations

import ctypes
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_tops.errors import TopsError
from pytest_tops.kernels.formats import CUDA_TYPES, STORAGE, sum_type
from pytest_tops.kernels.gemm import Gemm, Matrices
from pytest_tops.kernels.gpu import Choices, Gpu, Launch, PreparedKernel

LT_DTYPES = ("fp8", "fp4")
COMPUTE_32F, COMPUTE_32F_FAST_TF32 = 68, 77
# Before CUDA 11, tensor cores need DEFAULT_TENSOR_ALGORITHM. From CUDA 11 on, that algorithm
# rounds FP32 to FP16, so only FP16 and INT8 use it.
DEFAULT_ALGORITHM, DEFAULT_TENSOR_ALGORITHM = -1, 99
NOT_TRANSPOSED, TRANSPOSED = 0, 1
PACKED_FP16_ONLY = ((5, 3), (6, 0), (6, 2))
# In elements. At other pitches, cuBLAS refuses INT8 or does not use the tensor cores.
ALIGNMENT = 16
# cublasLtMatmulDescAttributes_t
TRANSPOSE_A, SCALE_POINTERS, SCALE_MODES = 3, (17, 18), (31, 32)
SCALE_PER_16_VALUES, ONE_IN_E4M3 = 1, 0x38
WORKSPACE_BYTES = 32 << 20


def cublas_gemm_kernel(
    gpu: Gpu, gemm: Gemm, ops_per_second: float, stored_tuning: Choices
) -> PreparedKernel:
    if gemm.sparse or gemm.dtype not in CUDA_TYPES:
        raise TopsError(f'cuBLAS has no {gemm}: use impl="tops"')
    padded = gemm.padded_to(ALIGNMENT, ALIGNMENT, ALIGNMENT * (2 if gemm.dtype == "fp4" else 1))
    panel = padded.panel_rows(min(padded.m, 128), ops_per_second, stored_tuning)
    return _kernel(gpu, Matrices(gpu, gemm, padded), panel)


def unpadded_cublas_kernel(gpu: Gpu, gemm: Gemm) -> PreparedKernel:
    """One launch in exactly this shape, which cuBLAS allows for floats of 16 bits or more."""
    kernel = _kernel(gpu, Matrices(gpu, gemm, gemm), gemm.m)
    return replace(kernel, parameters={**kernel.parameters, "padding": "none"}, tuning={})


def _kernel(gpu: Gpu, matrices: Matrices, panel: int) -> PreparedKernel:
    gemm = matrices.gemm
    # With no tensor cores, FP32 sums come from FFMA, at half the rate of packed FP16.
    by_ffma = gemm.dtype == "fp16" and gpu.compute_capability in PACKED_FP16_ONLY
    return PreparedKernel(
        launch=cublas_launcher(gpu, matrices, panel),
        verify=lambda: matrices.verify("cuBLAS's"),
        ops=gemm.ops,
        bytes=gemm.bytes,
        parameters={**gemm.parameters, "impl": "cublas", **({"path": "ffma"} if by_ffma else {})},
        tuning={"panel": panel},
        method="eager",
        reach=0.5 if by_ffma else None,
    )


def cublas_launcher(gpu: Gpu, matrices: Matrices, panel: int) -> Launch:
    """cuBLAS is column-major, so it computes C transposed as B times A transposed."""
    prepare = _lt_matmul if matrices.gemm.dtype in LT_DTYPES else _gemm_ex
    rows = [slice(top, top + panel) for top in range(0, matrices.padded.m, panel)]
    calls = [prepare(gpu, matrices.gemm, matrices.a[r], matrices.b, matrices.c[r]) for r in rows]
    return lambda: [call() for call in calls]


def _gemm_ex(gpu: Gpu, gemm: Gemm, a: Any, b: Any, c: Any) -> Launch:
    (m, k), n, sums = a.shape, len(b), sum_type(gemm.dtype)
    one, zero = np.ones(1, STORAGE[sums]), np.zeros(1, STORAGE[sums])
    operand_type, output_type = CUDA_TYPES[gemm.dtype], CUDA_TYPES[gemm.output_dtype]
    # cuBLAS takes a data type as the compute type, which is all that CUDA 10.2 has.
    compute_type = COMPUTE_32F_FAST_TF32 if gemm.dtype == "tf32" else CUDA_TYPES[sums]
    algorithm = DEFAULT_TENSOR_ALGORITHM if gemm.dtype in ("fp16", "int8") else DEFAULT_ALGORITHM
    gemm_ex, handle = gpu.cupy.cuda.cublas.gemmEx, gpu.cublas_handle
    return lambda: gemm_ex(
        *(handle, TRANSPOSED, NOT_TRANSPOSED, n, m, k, one.ctypes.data),
        *(b.data.ptr, operand_type, k, a.data.ptr, operand_type, k, zero.ctypes.data),
        *(c.data.ptr, output_type, n, compute_type, algorithm),
    )


def _lt_matmul(gpu: Gpu, gemm: Gemm, a: Any, b: Any, c: Any) -> Launch:
    # Asking for the version loads cuBLAS, and that loads this library.
    library = ctypes.CDLL(f"libcublasLt.so.{gpu.cublas_version[0]}")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t

    def call(function: str, *arguments: object) -> None:
        status = getattr(library, f"cublasLt{function}")(*arguments)
        if status:
            raise TopsError(f"cuBLASLt fails in {function} for a {gemm} (status {status})")

    def create(what: str, *arguments: object) -> ctypes.c_void_p:
        handle = pointer()
        call(f"{what}Create", ctypes.byref(handle), *arguments)
        return handle

    def with_layout(matrix: Any, dtype: str) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
        columns, rows = size(matrix.shape[0]), size(matrix.shape[1] * (2 if dtype == "fp4" else 1))
        layout = create("MatrixLayout", CUDA_TYPES[dtype], rows, columns, rows)
        return pointer(matrix.data.ptr), layout

    def set_attribute(attribute: int, value: ctypes.c_int | ctypes.c_void_p) -> None:
        length = size(ctypes.sizeof(value))
        call("MatmulDescSetAttribute", product, attribute, ctypes.byref(value), length)

    product = create("MatmulDesc", COMPUTE_32F, CUDA_TYPES["fp32"])
    set_attribute(TRANSPOSE_A, ctypes.c_int(TRANSPOSED))
    scales = None
    if gemm.dtype == "fp4":
        # FP4 needs block scales, in tiles of 128 rows by 64 of K. All are 1, so A and B share them.
        tiles = -(-max(a.shape[0], b.shape[0]) // 128) * -(-gemm.k // 64)
        scales = gpu.upload(np.full(tiles * 128 * 4, ONE_IN_E4M3, np.uint8))
        for mode, address in zip(SCALE_MODES, SCALE_POINTERS):
            set_attribute(mode, ctypes.c_int(SCALE_PER_16_VALUES))
            set_attribute(address, pointer(scales.data.ptr))
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    workspace, output = gpu.poisoned((WORKSPACE_BYTES,), np.uint8), with_layout(c, "bf16")
    inputs = (*with_layout(b, gemm.dtype), *with_layout(a, gemm.dtype))

    def launch(_keep_alive: object = scales) -> None:
        # A cuBLAS handle contains a cuBLASLt handle, and may be passed in its place.
        call(
            *("Matmul", pointer(gpu.cublas_handle), product, one, *inputs, zero, *output, *output),
            *(None, pointer(workspace.data.ptr), size(WORKSPACE_BYTES), None),
        )

    return launch
