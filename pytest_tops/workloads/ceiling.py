"""`tops.ffma` and `tops.mma`: the highest rate that one instruction can reach."""

from __future__ import annotations

from pytest_tops.devices import DTYPES, peak_of
from pytest_tops.errors import one_of
from pytest_tops.kernels.ceilings import Ceiling, ceiling_kernel
from pytest_tops.kernels.families import FFMA, TENSOR_PATHS
from pytest_tops.workloads.job import Job, JobContext, family_for, kernel_job


def prepare(context: JobContext, kind: str, dtype: str, sparse: bool, path: str | None) -> Job:
    """`kind` is "ffma" for the CUDA cores, or "mma" for the tensor cores."""
    device, dtype, sparse = context.device, one_of("dtype", dtype, DTYPES), bool(sparse)
    path = None if path is None else one_of("path", path, TENSOR_PATHS)
    peak = peak_of(device, dtype, sparse=sparse, unit="cuda" if kind == "ffma" else "tensor")
    backend = context.cuda_backend("CUDA or tensor cores")
    family = FFMA
    if kind != "ffma":
        family = family_for(backend.gpu.compute_capability, dtype, sparse, path, context.stored)
    kernel = ceiling_kernel(backend.gpu, Ceiling.of(family, dtype, sparse), device.sms, peak)
    return kernel_job(kind, kernel, backend, device, dtype=dtype, sparse=sparse, peak=peak)
