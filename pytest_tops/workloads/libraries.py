"""The built-in suite's work for cuDNN, cuBLAS and cuFFT, in the shapes that models have.

Baselines store these shapes, so a change to one makes its entries `changed`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pytest_tops.devices import peak_of
from pytest_tops.devices.device import lowest_usual_clock_hz
from pytest_tops.errors import NotApplicable, TopsError
from pytest_tops.kernels.convolution import Convolution
from pytest_tops.kernels.cublas import unpadded_cublas_kernel
from pytest_tops.kernels.cudnn import cudnn_kernel
from pytest_tops.kernels.cufft import cufft_kernel, cufft_version, load_cufft
from pytest_tops.kernels.gemm import Gemm
from pytest_tops.timing.sampling import Stopping
from pytest_tops.workloads.job import Job, JobContext, kernel_job

IMAGE_SIDE = 640
# Each layer of a detector, with the factor by which earlier layers have reduced the image.
LAYERS: dict[str, tuple[int, dict[str, Any]]] = {
    "7x7": (1, {"in_channels": 3, "out_channels": 64, "window": 7, "stride": 2}),
    "3x3": (8, {"in_channels": 256, "out_channels": 256, "window": 3}),
    "1x1": (4, {"in_channels": 256, "out_channels": 128, "window": 1}),
    "depthwise": (4, {"in_channels": 144, "out_channels": 144, "window": 3, "depthwise": True}),
    "transposed": (
        8,
        {"in_channels": 256, "out_channels": 128, "window": 4, "stride": 2, "transposed": True},
    ),
}
# The m, n and k of each GEMM, in FP16.
GEMM_SHAPES = {
    "decode": (1, 8192, 2048),  # One token in the MLP of a small LLM.
    "decode-batch": (8, 8192, 2048),
    "attention": (4097, 4097, 64),  # One head's scores, for 64 x 64 patches and a class token.
    "im2col": (102400, 64, 147),  # The 7x7 layer above.
}
FFT_SIDE = 1024


def layer_of(name: str, dtype: str) -> Convolution:
    reduction, shape = LAYERS[name]
    return Convolution(dtype, IMAGE_SIDE // reduction, **shape)


def prepare_convolution(context: JobContext, name: str, dtype: str) -> Job:
    backend = context.cuda_backend("cuDNN")
    with context.progress("preparing"):
        try:
            kernel = cudnn_kernel(backend.cudnn, layer_of(name, dtype))
            backend.run_and_wait(kernel.launch)  # cuDNN loads some of its parts only now.
        except TopsError as error:
            if context.stored:
                raise
            # A user who never needed cuDNN must not get a red run from it.
            raise NotApplicable(str(error)) from None
    # It has no peak, since Winograd and FFT algorithms do fewer operations than are counted.
    job = kernel_job("convolution", kernel, backend, context.device, dtype=dtype)
    # On a Jetson, the name "cudnn" already holds the version of the installed package.
    return replace(job, stopping=_stopping(context), stack={"cudnn_library": backend.cudnn.version})


def prepare_gemm(context: JobContext, name: str) -> Job:
    backend, peak = context.cuda_backend("cuBLAS"), peak_of(context.device, "fp16")
    with context.progress("preparing"):
        kernel = unpadded_cublas_kernel(backend.gpu, Gemm("fp16", *GEMM_SHAPES[name]))
    job = kernel_job("gemm", kernel, backend, context.device, dtype="fp16", peak=peak)
    return replace(job, stopping=_stopping(context))


def prepare_fft(context: JobContext) -> Job:
    backend, cufft = context.cuda_backend("cuFFT"), load_cufft()
    with context.progress("preparing"):
        kernel = cufft_kernel(backend.gpu, cufft, FFT_SIDE)
    job = kernel_job("fft", kernel, backend, context.device, dtype="fp32")
    return replace(job, stack={"cufft": cufft_version(cufft)})


def _stopping(context: JobContext) -> Stopping:
    """Busy tensor cores lower the clock. That is not a power limit, so sampling can stop early."""
    return Stopping(lowest_usual_clock_hz(context.device))
