"""`tops.gemm`: a verified matrix product, by our kernels, by cuBLAS, or by NumPy on the CPU."""

from __future__ import annotations

import numbers
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_tops.devices import DTYPES, Device, Peak, peak_of
from pytest_tops.errors import NotApplicable, TopsError, one_of
from pytest_tops.kernels.ceilings import ops_per_clock
from pytest_tops.kernels.cublas import cublas_gemm_kernel
from pytest_tops.kernels.families import FAMILIES, families_for
from pytest_tops.kernels.formats import STORAGE
from pytest_tops.kernels.gemm import Gemm
from pytest_tops.kernels.gpu import Choices, Gpu, PreparedKernel
from pytest_tops.kernels.own_gemm import own_gemm_kernel
from pytest_tops.kernels.traffic import Machine, default_gemm
from pytest_tops.results.measurement import Workload
from pytest_tops.workloads.backends import Backend, CudaBackend
from pytest_tops.workloads.job import Job, JobContext, family_for, kernel_job

DEFAULT_SIDE_ON_CPU = 1024
# Work is sized from the peaks. Where those are unknown, these low figures keep launches short.
FALLBACK_CLOCK_HZ = 1e9
FALLBACK_BYTES_PER_SECOND = 25e9


def prepare(
    context: JobContext,
    dtype: str,
    *,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    sparse: bool = False,
    impl: str | None = None,
    path: str | None = None,
) -> Job:
    device, dtype, sparse = context.device, one_of("dtype", dtype, DTYPES), bool(sparse)
    path = None if path is None else one_of("path", path, FAMILIES)
    peak = peak_of(device, dtype, sparse=sparse)
    backend = context.open_backend()

    # A value that the test does not give comes from the baseline, or else from the device.
    given = {"m": m, "n": n, "k": k, "impl": "tops" if path and impl is None else impl}
    not_given = [key for key in given if given[key] is None]
    defaults = context.stored.workload.tuning if context.stored else {}
    if any(key not in defaults for key in not_given):
        defaults = {**_defaults(backend, device, dtype, sparse, peak), **defaults}
    choices = {key: defaults[key] for key in not_given}
    chosen = {**given, **choices}
    impl = one_of("impl", chosen["impl"], ("tops", "cublas"))
    if path and impl == "cublas":
        raise TopsError('path chooses among our own kernels, and cannot go with impl="cublas"')
    rows, columns, depth = (_side(key, chosen[key]) for key in "mnk")
    gemm = Gemm(dtype, rows, columns, depth, sparse)

    if isinstance(backend, CudaBackend):
        kernel = _on_the_gpu(context, backend, gemm, impl, path, peak)
    elif impl == "cublas" or path:
        raise NotApplicable(f"the cpu device has no {path or 'cuBLAS'}")
    else:
        kernel = numpy_gemm_kernel(gemm)
    kernel = replace(kernel, tuning={**choices, **kernel.tuning})
    return kernel_job("gemm", kernel, backend, device, dtype=dtype, sparse=sparse, peak=peak)


def numpy_gemm_kernel(gemm: Gemm) -> PreparedKernel:
    gemm.require_memory(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    a, b, check = gemm.draw_operands()
    output = np.full((gemm.m, gemm.n), np.nan, STORAGE[gemm.dtype])
    return PreparedKernel(
        launch=lambda: np.matmul(a.stored, b.stored.T, out=output),
        verify=lambda: check.verify(f"NumPy's {gemm}", output.__getitem__),
        ops=gemm.ops,
        bytes=gemm.bytes,
        parameters={**gemm.parameters, "impl": "numpy"},
        method="host",
    )


def _on_the_gpu(
    context: JobContext,
    backend: CudaBackend,
    gemm: Gemm,
    impl: str,
    path: str | None,
    peak: Peak | None,
) -> PreparedKernel:
    gpu, stored = backend.gpu, context.stored and context.stored.workload
    # A build that suits one problem can be several times slower on another.
    stored_tuning = stored.tuning if stored and _is_same_problem(stored, gemm) else {}
    rate = _rate(gpu, gemm.dtype, peak)
    if impl == "cublas":
        with context.progress("preparing"):
            return cublas_gemm_kernel(gpu, gemm, rate, stored_tuning)
    family = family_for(gpu.compute_capability, gemm.dtype, gemm.sparse, path, context.stored)
    autotune = None if context.once else backend.timers.fastest_of
    with context.progress("tuning" if autotune and "tiling" not in stored_tuning else "preparing"):
        return own_gemm_kernel(gpu, gemm, family, rate, stored_tuning, autotune)


def _is_same_problem(stored: Workload, gemm: Gemm) -> bool:
    same_shape = gemm.parameters.items() <= stored.parameters.items()
    return same_shape and (stored.dtype, stored.sparse) == (gemm.dtype, gemm.sparse)


def _defaults(
    backend: Backend, device: Device, dtype: str, sparse: bool, peak: Peak | None
) -> Choices:
    if not isinstance(backend, CudaBackend):
        return {**dict.fromkeys("mnk", DEFAULT_SIDE_ON_CPU), "impl": "tops"}
    gpu, bandwidth = backend.gpu, device.bytes_per_second or FALLBACK_BYTES_PER_SECOND
    machine = Machine(device.sms, gpu.l2_bytes, _rate(gpu, dtype, peak), bandwidth)
    gemm = default_gemm(dtype, sparse, machine)
    has_our_kernel = sparse or families_for(gpu.compute_capability, dtype, sparse)
    return {"m": gemm.m, "n": gemm.n, "k": gemm.k, "impl": "tops" if has_our_kernel else "cublas"}


def _rate(gpu: Gpu, dtype: str, peak: Peak | None) -> float:
    return peak.ops_per_second if peak else gpu.sms * ops_per_clock(dtype, None) * FALLBACK_CLOCK_HZ


def _side(what: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise TopsError(f"{what} must be a whole number above 0, not {value!r}")
    return int(value)
