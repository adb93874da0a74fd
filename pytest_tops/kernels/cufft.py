"""A two-dimensional complex FFT through cuFFT."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pytest_tops.errors import NotApplicable, WrongAnswer
from pytest_tops.kernels.formats import Array, random_values
from pytest_tops.kernels.gpu import Gpu, PreparedKernel

# As a share of a typical output. It is about a hundred times the usual rounding error in FP32.
FFT_ERROR = 2.0**-15


def load_cufft() -> Any:
    try:
        from cupy.cuda import cufft
    except ImportError as error:
        raise NotApplicable(f"cuFFT is not installed ({error})") from None
    return cufft


def cufft_version(cufft: Any) -> str:
    major, rest = divmod(cufft.getVersion(), 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def cufft_kernel(gpu: Gpu, cufft: Any, side: int) -> PreparedKernel:
    shape, values = (side, side), random_values("fp32", (side, 2 * side)).view(np.complex64)
    image, output = gpu.upload(values), gpu.poisoned(shape, np.complex64)
    # The arguments are those that cupy.fft.fft2 passes. That call would allocate each time.
    plan = cufft.PlanNd(shape, shape, 1, 1, shape, 1, 1, cufft.CUFFT_C2C, 1, "C", 1, None)
    return PreparedKernel(
        launch=lambda: plan.fft(image, output, cufft.CUFFT_FORWARD),
        verify=lambda: check_fft(f"cuFFT's {side}x{side} FFT", values, output.get()),
        ops=round(5 * values.size * math.log2(values.size)),  # This is the usual count.
        bytes=2 * values.nbytes,
        parameters={"side": side, "impl": "cufft"},
    )


def check_fft(what: str, values: Array, output: Array) -> None:
    expected = np.fft.fft2(values.astype(np.complex128))
    typical = np.sqrt(np.sum(np.abs(values) ** 2, dtype=np.float64))
    with np.errstate(all="ignore"):  # A wrong output can hold any bits.
        wrong = ~(np.abs(output - expected) <= FFT_ERROR * typical)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise WrongAnswer(
            f"{what} gave a wrong answer in {wrong.sum()} of {wrong.size} outputs: the first is "
            f"{output[row, column]:.7g} where {expected[row, column]:.7g} is right"
        )
